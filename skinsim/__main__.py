"""`skinsim` and `python -m skinsim`."""

import gc

from skinsim.cli import main


def run() -> int:
    # Most of a short run is importing, and collecting garbage during it and at exit finds next to nothing.
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    raise SystemExit(run())
