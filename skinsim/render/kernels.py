"""A few Jupyter kernels, in which papermill executes one notebook after another.

Starting a kernel and importing the libraries costs more than most chapters do with checkpoints.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from jupyter_client import AsyncKernelClient, KernelManager
from jupyter_client.kernelspec import KernelSpec

from skinsim.render.tether import TETHERED

MOST_KERNELS = 3  # each holds its own copy of the data
LONGEST_SOCKET_FOLDER = 60  # bytes; a socket's whole path may have 103
# Collecting garbage at the default rate slows imports and drawing, and frees next to nothing.
_LAUNCHER = "import gc; gc.set_threshold(100_000); import skinsim.render.cells, ipykernel.kernelapp as app; app.main()"
# This very Python, blind to the user's kernels, IPython profile and local modules.
_COMMAND = [*TETHERED, sys.executable, "-P", "-c", _LAUNCHER, "-f", "{connection_file}"]
_COMMAND += ["--InteractiveShellApp.ignore_cwd=True", "--HistoryManager.enabled=False"]
# One thread each: the notebooks already fill the cores, and sums come out the same on any size of machine.
_ENVIRONMENT = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")}
_ENVIRONMENT |= {"VECLIB_MAXIMUM_THREADS": "1"}  # Apple's Accelerate
_ENVIRONMENT |= {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}  # ipykernel would set it too late


class _Client(AsyncKernelClient):
    """Connects once. Each handshake would leave the kernel idle for a fifth of a second."""

    connected = False

    def start_channels(self, *channels: bool, **named: bool) -> None:
        if not self.connected:
            super().start_channels(hb=False)

    async def wait_for_ready(self, timeout: float | None = None) -> None:  # type: ignore[override]
        if not self.connected:
            await super().wait_for_ready(timeout)
            self.connected = True


class Kernel(KernelManager):
    """What papermill takes as `km`."""

    _client: Any = None

    @property
    def kernel_spec(self) -> KernelSpec:
        return KernelSpec(argv=_COMMAND, language="python")

    def client(self, **options: Any) -> Any:
        self._client = self._client or _Client(parent=self, **self.get_connection_info(session=True))
        return self._client

    def release(self) -> None:
        """Wait for the kernel, whose tether has been let go, and free its sockets."""
        self.provisioner.process.wait()  # type: ignore[union-attr]
        if self._client:
            self._client.stop_channels()
        self.cleanup_resources()


class Kernels:
    """They start at once, so that they import while the caller gets ready, and end with the `with` block."""

    def __init__(self, most: int, environment: Mapping[str, str]) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._count, self._environment = max(min(most, cores, MOST_KERNELS), 1), environment
        self._kernels: list[Kernel] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            home = Path(stack.enter_context(_folder_for_sockets()))
            environment = {**os.environ, **_ENVIRONMENT, **self._environment, "IPYTHONDIR": str(home)}
            tether, held = os.pipe()
            stack.callback(os.close, tether)
            started = stack.enter_context(ExitStack())
            self._threads = stack.enter_context(ThreadPoolExecutor(self._count))
            stack.callback(os.close, held)  # done first, since the threads wait for the kernels
            quiet = subprocess.DEVNULL
            for number in range(self._count):
                # Other users can listen to a TCP port, and two runs can pick the same. Windows has no socket files.
                sockets = {"transport": "ipc", "ip": str(home / str(number))} if os.name == "posix" else {}
                kernel = Kernel(connection_file=str(home / f"{number}.json"), **sockets)
                kernel.start_kernel(env=environment, stdin=tether, stdout=quiet, stderr=quiet, independent=True)
                started.callback(kernel.release)
                self._kernels.append(kernel)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, job: Callable[[str, Kernel], None], names: list[str]) -> None:
        """Give each name in turn to the first free kernel, then stop them all. The first failure stops the rest."""
        waiting = iter(names)  # shared by the threads

        def work(kernel: Kernel) -> None:
            for name in waiting:
                job(name, kernel)

        with self._stack:
            for worker in as_completed([self._threads.submit(work, kernel) for kernel in self._kernels]):
                worker.result()


def _folder_for_sockets() -> tempfile.TemporaryDirectory[str]:
    too_long = os.name == "posix" and len(os.fsencode(tempfile.gettempdir())) > LONGEST_SOCKET_FOLDER
    return tempfile.TemporaryDirectory(prefix="skinsim-", dir="/tmp" if too_long else None, ignore_cleanup_errors=True)
