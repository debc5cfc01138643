"""Standard federated baselines."""
