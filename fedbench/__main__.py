"""The `fedbench` program, and `python -m fedbench`."""

import atexit
import gc

from .cli import app


def main() -> None:
    # Torch brings many lasting objects. Searching them for cycles, over and over during its import
    # and once more on the way out, would take about a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    app(prog_name="fedbench")


if __name__ == "__main__":
    main()
