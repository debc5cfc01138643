from .method import Hyperion

__all__ = ["Hyperion"]
