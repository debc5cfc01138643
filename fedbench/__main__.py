"""The `fedbench` program, and `python -m fedbench`."""

import atexit
import gc
import sys

from .cli import app


def skip_last_collection() -> None:
    # Triton, which CUDA builds of torch load, would report each uncollected object as a leak.
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    # Torch brings many lasting objects. Searching them for cycles, over and over during its import
    # and once more on the way out, would take about a second.
    gc.set_threshold(50_000)
    atexit.register(skip_last_collection)
    app(prog_name="fedbench")


if __name__ == "__main__":
    main()
