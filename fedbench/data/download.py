"""One download under a hard deadline."""

import io
import time
from concurrent.futures import Future
from threading import Thread
from typing import Any

LARGEST = 2**30
SILENCE = 15
"""Seconds without an answer after which a server counts as gone."""


class DownloadError(Exception):
    pass


class _Sink(io.BytesIO):
    """Ends a download that is late or endless."""

    def __init__(self, deadline: float) -> None:
        super().__init__()
        self.deadline = deadline

    def write(self, chunk: Any) -> int:
        if time.monotonic() > self.deadline:
            raise TimeoutError
        if self.tell() > LARGEST:
            raise OverflowError("over 1 GB")
        return super().write(chunk)


def download(url: str, deadline: float) -> bytes:
    """The content at `url`. `deadline` is a value of `time.monotonic()`."""
    import pooch

    outcome: Future[bytes] = Future()

    def fetch() -> None:
        try:
            sink = _Sink(deadline)
            pooch.HTTPDownloader(timeout=SILENCE, chunk_size=2**16)(url, sink, None)
            outcome.set_result(sink.getvalue())
        except Exception as error:
            outcome.set_exception(error)

    # Socket time-outs bound neither a name look-up nor a server that drips bytes.
    Thread(target=fetch, daemon=True).start()
    try:
        return outcome.result(max(0, deadline - time.monotonic()))
    except TimeoutError:
        raise DownloadError(f"{url} did not arrive in time") from None
    except Exception as error:
        response = getattr(error, "response", None)
        cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        raise DownloadError(f"{url} could not be downloaded whole ({cause})") from None
