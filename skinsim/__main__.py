"""`skinsim` and `python -m skinsim`."""

import gc
import sys

from skinsim.cli import main


def run() -> int:
    # Most of a short run is importing, and collecting garbage during it and at exit finds next to nothing.
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # a pipe on Windows is not UTF-8
    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    raise SystemExit(run())
