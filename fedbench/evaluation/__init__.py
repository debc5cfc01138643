"""Scoring and detection. Within a run, only this package holds hidden labels."""
