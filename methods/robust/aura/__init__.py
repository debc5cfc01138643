from .method import Aura

__all__ = ["Aura"]
