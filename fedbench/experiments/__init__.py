"""Protocols, grids, and the processes that run them."""
