from .method import FedSage

__all__ = ["FedSage"]
