"""`fedbench.list`, in a file of its own since it hides the built-in `list`."""

from ..arguments import checked
from .catalogue import catalogue


@checked
def list(kind: str | None = None, name: str | None = None) -> str:
    """What is installed: all names, those of one kind, or one plug-in in full."""
    return catalogue(kind, name)
