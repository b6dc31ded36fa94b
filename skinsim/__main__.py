"""`skinsim` and `python -m skinsim`."""

import gc
import os
import signal
import sys

from skinsim.cli import main


def _unwind_when_told_to_stop() -> None:
    """By default these signals end Python on the spot, and would leave half-written files behind."""
    for stop in signal.Signals:
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) == signal.SIG_DFL:  # nohup ignores SIGHUP
            signal.signal(stop, lambda number, _: sys.exit(128 + number))


def run() -> int:
    # Most of a short run is importing, and collecting garbage during it and at exit finds next to nothing.
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # a pipe on Windows is not UTF-8
    _unwind_when_told_to_stop()
    try:
        status = main()
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; Python would flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    gc.freeze()
    return status


if __name__ == "__main__":
    raise SystemExit(run())
