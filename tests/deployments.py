"""A host service with a trained model, and the scoring services in front of it."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event

import pandas as pd
from parties import cli, people
from services import TRAIN, ScoringService, until

ADMIN = ("--admin", "127.0.0.1:0")
X, _ = people()
ROWS = json.loads(X[["a", "b"]].reset_index().to_json(orient="records"))


class Deployment:
    """Made with the fixture `serve`, in whose working directory it has `model`."""

    def __init__(self, serve, policy="", protocol="lattice", **options):
        policy = f'protocols = ["{protocol}"]\nmin_rounds = 1\n{policy}\n'
        self.host = serve(start=False, policy=policy, **options)
        self.host.settings = self.host.settings.replace('"predict"]', '"predict", "lookup"]')
        self.host.start()
        self.state = self.host.folder / "state"
        self.table = self.host.folder / "people.csv"
        self.flags = ["--host", f"telco={self.host.url()}", "--certs", "certs"]
        self.training = [*TRAIN, *self.flags[:2], "--protocol", protocol]
        self.summary = cli(*self.training, "--rounds", 2)

    def predict(self, *flags, code=0):
        table = ["--data", "guest.csv", "--model", "model", "--out", "scores.csv"]
        return cli("predict", *table, *self.flags, *flags, code=code)

    def probabilities(self):
        self.predict()
        return pd.read_csv("scores.csv", index_col="id").probability

    def scoring(self, *flags, hosts=None, context=None):
        """Return a scoring service for a `with` block. It knows all of these host processes."""
        addresses = ",".join(f"127.0.0.1:{host.port}" for host in hosts or [self.host])
        host = ["--host", f"telco=grpcs://{addresses}/people", "--certs", "certs"]
        return closing(ScoringService("--model", "model", *host, *flags, context=context))

    def operate(self, command, *flags, code=0):
        """Run `models`, `usage` or `verify` on the host's state."""
        return cli(command, "--service", self.host.file, *flags, code=code)

    def replace_table(self, table):
        table.to_csv(self.table.with_suffix(".new"))
        os.replace(self.table.with_suffix(".new"), self.table)

    def stop_in_order(self, *hosts):
        for host in hosts or [self.host]:
            host.process.send_signal(signal.SIGTERM)
            assert host.process.wait(60) == 0


@contextmanager
def load_on(service, callers=3):
    """Yield a list that fills with (status, reply), and a function that waits for more of them."""
    replies = []
    ended = Event()

    def call(first):
        place = first
        while not ended.is_set():
            replies.append(service({"rows": [ROWS[place % len(ROWS)]]}))
            place += callers

    def wait_for_more(count=20):
        wanted = len(replies) + count
        until(lambda: len(replies) >= wanted or any(caller.done() for caller in running))

    with ThreadPoolExecutor(callers) as threads:
        running = [threads.submit(call, first) for first in range(callers)]
        try:
            wait_for_more()
            yield replies, wait_for_more
        finally:
            ended.set()
    for caller in running:
        caller.result()


def renew_certificate(folder, name, *flags):
    """Put a new key and certificate in a party's directory. Return the certificate's path."""
    folder = Path(folder)
    for file in ("key.pem", "cert.pem"):
        (folder / file).unlink()
    cli("certs", "--certs", folder, "--name", name, *flags)
    return folder / "cert.pem"
