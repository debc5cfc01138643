"""Pickles a user's classes by value, so that a worker needs neither their script nor notebook."""

import io
import linecache
import marshal
from types import CodeType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, part: object) -> Any:
        # cloudpickle drops file names, without which an error cannot show the author's line.
        if isinstance(part, CodeType):
            return _restore, (marshal.dumps(part), linecache.getlines(part.co_filename))
        return super().reducer_override(part)


def pack(parcel: object) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer).dump(parcel)
    return buffer.getvalue()


def _restore(marshalled: bytes, lines: list[str]) -> CodeType:
    code: CodeType = marshal.loads(marshalled)
    linecache.cache[code.co_filename] = (0, None, lines, code.co_filename)
    return code
