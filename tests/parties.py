"""Tables, and parties on threads of one process, for the tests."""

import json
import logging.handlers
import multiprocessing
import os
import re
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import forks
import numpy as np
import pandas as pd
import pytest

from hetero_boost import Guest, Host, Params
from hetero_transfer import memory_pair

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("HETERO_BOOST_DATA", ROOT.parent / "shared" / "data"))
needs_data = pytest.mark.skipif(not DATA.exists(), reason="HETERO_BOOST_DATA has no public tables")

# Real encryption with a short key, for tests that are not about its length.
SHORT_KEY = {"key_bits": 512, "insecure_key": True}
SHORT_KEY_FLAGS = ["--key-bits", "512", "--insecure-key"]
COMMAND = forks.COMMAND
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["pytest", "hetero_pipelines.commands.update"])


def params(**settings):
    return Params(**{"rounds": 4, "depth": 3, "bins": 12, **SHORT_KEY, **settings})


def people(rows=300, seed=0, objective="binary", missing=0.1):
    """Columns a to f, where d is a text column, and labels that depend on most of them."""
    draw = np.random.default_rng(seed)
    index = pd.Index([f"p{seed}-{n}" for n in range(rows)], name="id")
    X = pd.DataFrame(draw.normal(size=(rows, 6)), index, list("abcdef"))
    town = draw.integers(6, size=rows)
    signal = X.a + 1.5 * X.c - X.e * (X.b > 0) + 1.2 * (town % 2) + X.f + draw.normal(0, 0.5, rows)
    X["d"] = np.array(["Avon", "Bree", "Cair", "Dale", "Esk", "Fenn"])[town]
    labels = {
        "binary": (signal > 0.5).astype(int),
        "multiclass": pd.cut(signal, [-99, -0.5, 1.5, 99], labels=["low", "mid", "top"]).astype(
            str
        ),
        "poisson": pd.Series(draw.poisson(np.exp(signal / 3)), index),
        "tweedie": np.exp(signal / 2) * (draw.random(rows) < 0.6),
    }
    return X.mask(draw.random(X.shape) < missing), labels.get(objective, signal).rename("y")


def shuffled(table, seed=1):
    return table.sample(frac=1, random_state=seed)


class Federation:
    """A guest whose hosts each serve the table in `tables`, over in-memory channels."""

    def __init__(self, rules=None, **tables):
        self.tables, self.validation, self.callbacks = tables, {}, {}
        self.ends = {name: memory_pair(patience=60) for name in tables}
        self.hosts = {n: Host(ends[1], **(rules or {}).get(n, {})) for n, ends in self.ends.items()}
        self.guest = Guest({name: ends[0] for name, ends in self.ends.items()})

    def fit(self, *args, **options):
        def serve(name):
            extras = {
                "validation": self.validation.get(name),
                "callbacks": self.callbacks.get(name, ()),
            }
            return self.hosts[name].fit(self.tables[name], **extras)

        return self._run(self.tables, serve, lambda: self.guest.fit(*args, **options))

    def screen(self, *args, **options):
        """A host's table for the second period is the one in `validation`, if it has one there."""
        return self._run(
            self.tables,
            lambda name: self.hosts[name].screen(self.tables[name], self.validation.get(name)),
            lambda: self.guest.screen(*args, **options),
        )

    def predict(self, model, *args, method="predict", **options):
        owners = [host.name for host in model.owners(options.get("rounds") or model.rounds)]
        return self._run(
            owners,
            lambda name: self.hosts[name].predict(self.tables[name]),
            lambda: getattr(self.guest, method)(model, *args, **options),
        )

    def evaluate(self, *args, **options):
        return self.predict(*args, method="evaluate", **options)

    def share(self, name, model):
        return self.hosts[name]._shares.load(model.model_id, model.version_id)

    def _run(self, names, serve, ask):
        with ThreadPoolExecutor(len(names) + 1) as threads:
            self.served = {name: threads.submit(serve, name) for name in names}
            before = self.guest._tracker  # a resumed job has the same id, but not the same tracker
            try:
                result = ask()
            finally:  # a host that was never called would go on waiting
                status = self.guest.status
                began = self.guest._tracker is not before
                for name in set(names) - set(status.hosts if began else ()):
                    self.ends[name][0].open(name).close()
        self.results = {name: served.result() for name, served in self.served.items()}
        return result


def two_hosts(X, **options):
    """The guest's columns, and a federation that has the rest."""
    return X[["a", "b"]], Federation(
        one=shuffled(X[["c", "d"]]), two=shuffled(X[["e", "f"]], 2), **options
    )


@contextmanager
def logs(pattern):
    """Like `pytest.warns`, for an event that the product logs."""
    handler = logging.handlers.BufferingHandler(capacity=10_000)
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
    messages = [record.getMessage() for record in handler.buffer]
    assert any(re.search(pattern, message) for message in messages), messages


def raw(scores):
    return scores.filter(like="raw_score").to_numpy()


def shape(model):
    """Everything about the trees but who holds their columns."""
    return [(tree.left, tree.value, tree.gain, tree.cover) for tree in model.trees]


def cli(*arguments, cwd=None, code=0, env=None):
    """Run the command in a process of its own. Returns its JSON, with standard error under "log".

    The process and its local hosts are forks: see `forks.py`.
    """
    with tempfile.TemporaryDirectory() as name:
        out, log = Path(name, "out"), Path(name, "log")
        with out.open("w") as stdout, log.open("w") as stderr:
            process = forks.popen(
                [*COMMAND, *arguments, "--json"],
                stdout=stdout,
                stderr=stderr,
                cwd=cwd,
                env=os.environ | (env or {}),
                forks_local_hosts=True,
            )
        try:
            exit_code = process.wait(150)
        finally:
            if process.poll() is None:
                process.kill()
        assert exit_code in (code if isinstance(code, tuple) else (code,)), log.read_text()
        assert "Traceback" not in log.read_text()
        return json.loads(out.read_text()) | {"log": log.read_text()}


def warnings_of(call, *arguments, **options):
    """The texts of the warnings that a call gives, on any thread, as one text."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(*arguments, **options)
    return "\n".join(str(warning.message) for warning in caught)


def one_host(X, **options):
    """The guest's columns, and a federation whose only host has the rest."""
    return X[["a", "b"]], Federation(one=shuffled(X.drop(columns=["a", "b"])), **options)
