from .method import Ripple

__all__ = ["Ripple"]
