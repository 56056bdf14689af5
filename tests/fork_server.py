"""A process that has imported the libraries, and runs each program in a fork of itself.

    python fork_server.py LISTENING_SOCKET_FD

`forks.py` is its client. A request is a line of JSON, sent with the program's three standard
streams. There are two lines in reply: the program's process id at once, and later its exit code.

A fork cannot use threads that were started before it. So this process only ever imports the
product, and never runs it. When its standard input closes, it removes its socket's folder and ends.
"""

import contextlib
import gc
import importlib
import json
import os
import runpy
import select
import shutil
import socket
import sys

import forks
import numpy as np

LOCAL_HOST = "hetero_pipelines.hosting.local_main"
# What a command imports only once it runs, beyond its own module.
LATE_IMPORTS = {
    "report": ["hetero_pipelines.report.page"],
    "serve_scores": ["uvicorn", "hetero_pipelines.scoring.app"],
}


def serve(listener):
    """Fork for each request. This returns only in a fork, with the request and its streams."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        reap_watchers()
        connection, _ = listener.accept()
        _, streams, _, _ = socket.recv_fds(connection, 1, 3)
        with connection.makefile() as lines:
            request = json.loads(lines.readline())
        preload(request["module"], request["argv"])
        gc.freeze()  # or a collection in the fork would copy every page
        if os.fork() == 0:
            listener.close()
            fork_and_watch(connection, streams)
            return request, streams
        connection.close()
        for stream in streams:
            os.close(stream)
    reap_watchers()
    shutil.rmtree(os.path.dirname(listener.getsockname()))
    os._exit(0)


def reap_watchers():
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def preload(module, argv):
    """Import what this program will need. Should that fail, the program itself will say so."""
    if module == LOCAL_HOST:
        names = ["hetero_pipelines.hosting.local_host"]
    elif module.startswith("distributed."):
        names = ["distributed", "distributed.cli.utils", "pandas", "pydantic.main"]
    else:
        command = "".join(argv[1:2]).replace("-", "_")
        names = ["hetero_pipelines.cli.main", "hetero_pipelines.cli.failures"]
        names += [f"hetero_pipelines.commands.{command}", *LATE_IMPORTS.get(command, [])]
    with contextlib.suppress(Exception):
        for name in names:
            importlib.import_module(name)


def fork_and_watch(connection, streams):
    """Return in a new process. This one stays to report that process's id and exit code."""
    pid = os.fork()
    if pid == 0:
        connection.close()
        return
    for stream in streams:
        os.close(stream)
    with contextlib.suppress(OSError):  # the client may be gone
        connection.sendall(b"%d\n" % pid)
    _, status = os.waitpid(pid, 0)
    with contextlib.suppress(OSError):
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
    os._exit(0)


def run(request, streams):
    """Take on what a new process would have inherited from the client, and run the program."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if request["new_session"]:
        os.setsid()
    os.chdir(request["cwd"])
    os.umask(request["umask"])
    os.environ.clear()
    os.environ.update(request["env"])
    np.random.seed()
    if request["forks_local_hosts"]:
        forks.fork_local_hosts(request["address"])
    sys.argv = request["argv"]
    gc.enable()
    runpy.run_module(request["module"], run_name="__main__")


if __name__ == "__main__":
    gc.disable()
    del sys.path[0]  # our programs do not see the tests' modules
    run(*serve(socket.socket(fileno=int(sys.argv[1]))))
