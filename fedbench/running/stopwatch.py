"""Time without imports, which only the first run in a process would pay for."""

import builtins
import time
from typing import Any, Self


class Stopwatch:
    def __enter__(self) -> Self:
        self._import, builtins.__import__ = builtins.__import__, self._untimed_import
        self.seconds = -time.perf_counter()
        self._is_importing = False
        return self

    def __exit__(self, *error: object) -> None:
        self.seconds += time.perf_counter()
        builtins.__import__ = self._import

    def _untimed_import(self, *args: Any, **kwargs: Any) -> Any:
        if self._is_importing:
            return self._import(*args, **kwargs)
        self._is_importing, start = True, time.perf_counter()
        try:
            return self._import(*args, **kwargs)
        finally:
            self._is_importing = False
            self.seconds -= time.perf_counter() - start
