"""Pickles classes from a script or a notebook by value, since a worker cannot import them."""

import io
import linecache
import marshal
import sys
from collections.abc import Callable
from functools import _lru_cache_wrapper, cached_property, lru_cache
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Adds the ordinary things that cloudpickle refuses or strips."""

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, CodeType):  # with its file name and lines, for error messages
            return _code, (marshal.dumps(part), linecache.getlines(part.co_filename))
        # cloudpickle takes along torch.classes for any function that says `labels.classes`.
        if isinstance(part, ModuleType) and sys.modules.get(part.__name__) is part:
            return import_module, (part.__name__,)
        if isinstance(part, cached_property):
            return cached_property, (part.func,), {"attrname": part.attrname}
        if isinstance(part, _lru_cache_wrapper) and part.__module__ == "__main__":
            return _cached, (part.__wrapped__, part.cache_parameters())
        return super().reducer_override(part)


def pack(parcel: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(parcel)
    return buffer.getvalue()


def _code(marshalled: bytes, lines: list[str]) -> CodeType:
    code: CodeType = marshal.loads(marshalled)
    linecache.cache[code.co_filename] = (0, None, lines, code.co_filename)
    return code


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> object:
    return lru_cache(**parameters)(function)
