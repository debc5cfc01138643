"""The built-in label-noise models."""
