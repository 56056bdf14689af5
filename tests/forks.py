"""Starts the command, local hosts and Dask as forks of a process that has imported the libraries.

A new interpreter spends most of a short test's time on imports. A fork is as real a process, with
its own streams, signals and exit code. But it is not the caller's child, it has another name, and
it cannot show a missing import. A test about any of those uses `new_interpreters`.
"""

import atexit
import contextlib
import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import psutil

COMMAND = [str(Path(sys.executable).with_name("hetero-boost"))]
PYTHON_MODULE = [sys.executable, "-P", "-m"]
SERVER = Path(__file__).with_name("fork_server.py")

_is_enabled = sys.platform == "linux"
_addresses = {}  # of the servers, by the package whose programs each runs
_starting = threading.Lock()


def popen(command, **options):
    """Like `psutil.Popen`, but a fork if the command starts with `COMMAND` or `PYTHON_MODULE`."""
    command = list(map(str, command))
    if _is_enabled and command[:1] == COMMAND:
        return Fork("hetero_pipelines", command, **options)
    if _is_enabled and command[:3] == PYTHON_MODULE:
        return Fork(command[3], command[3:], **options)
    options.pop("forks_local_hosts", None)
    return psutil.Popen(command, **options)


@contextlib.contextmanager
def new_interpreters():
    """Within this block, start every process as a user would, and not as a fork."""
    with mock.patch(f"{__name__}._is_enabled", False):
        yield


def fork_local_hosts(address=None):
    """Have the product start its local hosts with `popen`, from now on.

    A fork passes the address of its own server, so that it does not start another.
    """
    from hetero_pipelines.connecting import local_process

    if address:
        _addresses["hetero_pipelines"] = address
    local_process.subprocess = types.SimpleNamespace(**vars(subprocess) | {"Popen": _start_host})


def _start_host(command, **options):
    return (popen if _is_enabled else subprocess.Popen)(command, **options)


class Fork(psutil.Process):
    """A fork of the server, with the arguments and members of `subprocess.Popen` that we use."""

    def __init__(
        self,
        module,
        argv,
        *,
        stdin=None,
        stdout=None,
        stderr=None,
        bufsize=-1,
        text=False,
        cwd=None,
        env=None,
        start_new_session=False,
        forks_local_hosts=False,
    ):
        self.args = argv
        self.returncode = None
        self.stdin = self.stdout = self.stderr = None
        address = _server_address(module.partition(".")[0])
        request = {
            "module": module,
            "argv": argv,
            "cwd": os.path.abspath(cwd or "."),
            "env": dict(os.environ if env is None else env),
            "umask": _umask(),
            "new_session": start_new_session,
            "forks_local_hosts": forks_local_hosts,
            "address": address,
        }
        with contextlib.ExitStack() as theirs, socket.socket(socket.AF_UNIX) as connection:
            streams = []
            wanted = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            for number, (name, stream) in enumerate(wanted.items()):
                if stream == subprocess.PIPE:
                    reader, writer = os.pipe()
                    ours, far = (writer, reader) if name == "stdin" else (reader, writer)
                    mode = ("w" if name == "stdin" else "r") + ("" if text else "b")
                    setattr(self, name, os.fdopen(ours, mode, bufsize))
                    theirs.callback(os.close, far)
                    streams.append(far)
                else:
                    streams.append(number if stream is None else stream.fileno())
            connection.connect(address)
            socket.send_fds(connection, [b"."], streams)
            connection.sendall(json.dumps(request).encode() + b"\n")
            self._replies = os.fdopen(connection.detach(), "rb", 0)
        with contextlib.suppress(psutil.NoSuchProcess):  # it may have ended already
            super().__init__(int(self._replies.readline()))

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._replies], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._replies:
                self.returncode = int(self._replies.readline())
        return self.returncode

    def communicate(self, timeout=None):
        if self.stdin:
            self.stdin.close()
        threads = ThreadPoolExecutor(2)
        outputs = [threads.submit(_read_to_end, pipe) for pipe in (self.stdout, self.stderr)]
        threads.shutdown(wait=False)
        self.wait(timeout)
        return tuple(output.result(timeout) for output in outputs)

    def kill(self):
        if self.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                super().kill()


def _read_to_end(pipe):
    if pipe is None:
        return None
    with pipe:
        return pipe.read()


def _umask():
    """Read the umask without setting it, which would race with other threads."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("Umask:")[2].split()[0], 8)


def _server_address(package):
    """Start a server at its first use. It ends with this process, which holds its input."""
    with _starting:
        if package not in _addresses:
            folder = tempfile.mkdtemp(prefix="forks-", dir="/tmp")  # short enough for a socket
            with socket.create_server(f"{folder}/socket", family=socket.AF_UNIX) as listener:
                server = subprocess.Popen(
                    [sys.executable, SERVER, str(listener.fileno())],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[listener.fileno()],
                )
            atexit.register(server.communicate)
            _addresses[package] = f"{folder}/socket"
    return _addresses[package]
