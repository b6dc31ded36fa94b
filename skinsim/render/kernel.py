"""Execute one notebook with papermill, in a process of its own that starts in the staging folder.

python -m skinsim.render.kernel NAME USERS_FOLDER. On failure, the last line printed is the cause.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import papermill
from traitlets.config import Config

from skinsim.render.qmd import KERNELSPEC

# Collecting garbage at the default rate slows the kernel's imports and drawing, and frees next to nothing.
LAUNCHER = "import gc; gc.set_threshold(100_000); from ipykernel.kernelapp import main; main()"


def execute(name: str, cwd: str, home: Path) -> None:
    # A kernel of this very Python, blind to the user's kernels, IPython profile and local modules.
    options = ["--InteractiveShellApp.ignore_cwd=True", "--HistoryManager.enabled=False"]
    command = [sys.executable, "-P", "-c", LAUNCHER, "-f", "{connection_file}", *options]
    (kernel := home / "kernels" / "python3").mkdir(parents=True)
    (kernel / "kernel.json").write_text(json.dumps(KERNELSPEC | {"argv": command}))
    os.environ |= {"JUPYTER_PATH": str(home), "IPYTHONDIR": str(home)}
    # Kernels that start together can pick the same TCP port. Windows has no socket files.
    sockets = {"transport": "ipc", "ip": str(home / "socket")} if os.name == "posix" else {}
    papermill.execute_notebook(
        f"{name}.ipynb",
        f"notebooks/{name}.ipynb",
        json.loads(Path("parameters.json").read_text()),
        cwd=cwd,
        progress_bar=False,
        request_save_on_cell_execute=False,
        shutdown_kernel="immediate",  # everything is saved by then
        config=Config({"KernelManager": sockets}),
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        try:
            execute(sys.argv[1], sys.argv[2], Path(folder))
        except papermill.PapermillExecutionError as error:
            sys.exit(" ".join(f"{error.ename}: {error.evalue}".split()))
