"""The pooled graph and how it becomes clients with splits and noisy labels."""
