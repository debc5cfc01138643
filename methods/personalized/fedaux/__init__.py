from .method import FedAux

__all__ = ["FedAux"]
