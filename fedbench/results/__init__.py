"""Run records and the folder that stores them. Nothing here imports torch."""
