"""Refuses input that would exhaust memory, before reading it."""

import psutil

from .errors import InputError

LARGEST_INPUT = 16 * 2**30


def check_size(what: str, size: float, copies: int) -> None:
    """`copies` is how many times its size it takes to read it."""
    limit = min(LARGEST_INPUT, psutil.virtual_memory().available / copies)
    if size > limit:
        raise InputError(
            f"{what} takes {size / 2**30:,.1f} GB, and at most {limit / 2**30:.1f} GB can be read "
            "with the memory that is free here. Use a smaller graph or fewer features."
        )
