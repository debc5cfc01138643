"""The item grammar, parameters and the plug-in registry. Nothing here imports torch."""
