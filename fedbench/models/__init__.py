"""Backbones, and the tensors that they run on."""
