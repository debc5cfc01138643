"""Small federations for testing a method."""

from .federations import Trial, client_data, on_clients, on_synthetic, same_weights
from .toy import toy

__all__ = ["Trial", "client_data", "on_clients", "on_synthetic", "same_weights", "toy"]
