"""Items, parameters, the registry and fingerprints. Nothing here imports torch."""
