"""Training through a relay that holds every byte back, as a long link would."""

import contextlib
import queue
import socket
import tempfile
import threading
import time
from statistics import median

import pandas as pd
from measure import record
from workloads import BINS, files

from hetero_boost import Guest, Params
from hetero_pipelines import connect
from hetero_transfer.client import Client


def _carry(source: socket.socket, target: socket.socket, seconds: float) -> None:
    held: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with contextlib.suppress(OSError):
            while (item := held.get())[1]:
                time.sleep(max(0, item[0] - time.monotonic()))
                target.sendall(item[1])

    threading.Thread(target=deliver, daemon=True).start()
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 20):
            held.put((time.monotonic() + seconds, data))
    held.put((0, b""))


def _relay(listener: socket.socket, path: str, round_trip: float) -> None:
    near, far = listener.accept()[0], socket.socket(socket.AF_UNIX)
    far.connect(path)
    for ends in ((near, far), (far, near)):
        threading.Thread(target=_carry, args=(*ends, round_trip / 2), daemon=True).start()


def run(trees: int = 5) -> None:
    guest_file, host_file = files("credit")
    X = pd.read_csv(guest_file, index_col="id")
    y, seconds = X.pop("y"), {0.0: [], 0.05: []}
    with (
        tempfile.TemporaryDirectory() as folder,
        connect({"host": host_file}, model_dir=folder) as hosts,
    ):
        Guest(hosts).fit(X, y, Params(rounds=1, depth=1))  # the host is up after this
        process = hosts["host"].endpoint
        for n, round_trip in enumerate([*seconds] * 3):
            listener = socket.create_server(f"{folder}/{n}", family=socket.AF_UNIX)
            relay = (listener, process._socket, round_trip)
            threading.Thread(target=_relay, args=relay, daemon=True).start()
            process._client.close()
            process._client = Client(f"{folder}/{n}")
            model = Guest(hosts).fit(X, y, Params(rounds=trees, bins=BINS))
            seconds[round_trip].append(model.summary["seconds"]["fit"] / trees)
    record("delay", {"near": median(seconds[0]), "far": median(seconds[0.05])})
