"""Run a command until it ends or standard input closes: python tether.py COMMAND...

The runner holds the other end of that pipe, and the system closes it however the runner ends, so no kernel or Quarto
outlives even a killed report. Start this in a session of its own.
"""

import os
import signal
import subprocess
import sys
import threading

TETHERED = (sys.executable, "-I", "-S", __file__)


def _kill_all_when_input_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(os.getpid())], capture_output=True)
    else:
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    os.environ.pop("JPY_INTERRUPT_EVENT", None)  # on Windows it names a handle, which the command does not inherit
    command = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=_kill_all_when_input_closes, daemon=True).start()
    os._exit(1 if command.wait() else 0)
