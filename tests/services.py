"""Real host services on loopback, and a relay whose link can be cut."""

import contextlib
import http.client
import json
import shutil
import signal
import socket
import subprocess
import threading
import time

import forks
from parties import COMMAND, SHORT_KEY_FLAGS, params, people, shape
from prometheus_client.parser import text_string_to_metric_families

from hetero_boost import Callback, Guest
from hetero_pipelines.jobs.history import History
from hetero_transfer.certificates import Certificates

OPEN_POLICY = 'tasks = ["train", "predict"]\nmin_key_bits = 512\nmin_rows = 10\n'
# Trains with the settings of `params`, in the working directory that the fixture `serve` makes.
TRAIN = ["train", "--data", "guest.csv", "--id", "id", "--label", "y", "--model", "model"]
TRAIN += ["--depth", 3, "--bins", 12, "--certs", "certs", *SHORT_KEY_FLAGS]


def until(condition, seconds=60):
    """A deadline against hanging, not a measure of speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def introduce(folder, guest, host):
    """Each has FOLDER/NAME/certs, and trusts the other."""
    for name in (guest, host):
        if not (folder / name / "certs").exists():
            Certificates(folder / name / "certs").create(name, 365)
    for name, other in ((guest, host), (host, guest)):
        shutil.copy(folder / other / "certs/cert.pem", folder / name / f"certs/trusted/{other}.pem")


class Service:
    """A `serve-host` process. It keeps its port when it is started again."""

    def __init__(self, folder, settings, address="127.0.0.1", prefix=(), flags=()):
        self.flags = flags
        self.log = "log"
        self.replicas = []
        self.folder = folder
        self.settings = settings
        self.address = address
        self.prefix = prefix  # words to put before the command
        self.file = folder / "host.toml"
        self.port = 0
        self.process = None

    def start(self):
        self._listen = f'listen = "{self.address}:{self.port}"'
        self.file.write_text(f"{self._listen}\n{self.settings}")
        return self.launch()

    def launch(self):
        before = len(self.events("listening"))
        with (self.folder / self.log).open("a") as log:
            self.process = forks.popen(
                [*self.prefix, *COMMAND, "serve-host", self.file, *self.flags], stderr=log
            )
        until(lambda: len(self.events("listening")) > before or self.process.poll() is not None)
        assert self.process.poll() is None, (self.folder / self.log).read_text()
        self.port = self.events("listening")[-1]["port"]
        return self

    def replica(self, name):
        """Start a look-up replica, which stops when this service is cleaned up."""
        flags = ["--replica", name, "--listen", f"{self.address}:0", *self.flags]
        replica = Service(self.folder, self.settings, self.address, flags=flags)
        replica.log = f"log-{name}"
        self.replicas.append(replica)
        return replica.launch()

    def reload(self, settings=None):
        """Send SIGHUP, with other settings if any are given. Return the log's entry for it."""
        if settings is not None:
            self.file.write_text(f"{self._listen}\n{settings}")
        return hang_up(self.process, lambda: self._lines(self.log))

    @property
    def admin(self):
        return Admin(self.events("admin")[-1]["port"])

    def stop(self):
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()

    def url(self, dataset="people", port=None):
        return f"grpcs://{self.address}:{port or self.port}/{dataset}"

    def events(self, name):
        return [entry for entry in self._lines(self.log) if entry["event"] == name]

    def audit(self):
        return self._lines("state/audit.jsonl")

    def _lines(self, name):
        path = self.folder / name
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        assert all(line.startswith("{") for line in lines), lines
        return [json.loads(line) for line in lines]


def hang_up(process, entries):
    """Send SIGHUP, and return the entry that says how the reload went."""

    def verdicts():
        return [
            entry
            for entry in entries()
            if entry["event"] == "reloaded" or "not reloaded" in entry.get("message", "")
        ]

    before = len(verdicts())
    process.send_signal(signal.SIGHUP)
    return until(lambda: verdicts()[before:])[0]


def serve_table(folder, name, table, extra="", policy="", **options):
    """A service with one dataset, `people`, that the guest `lender` may use."""
    introduce(folder, "lender", name)
    table.to_csv(folder / name / "people.csv")
    settings = f'{extra}\n[datasets.people]\npath = "people.csv"\nid = "id"\n'
    settings += f'[guests.lender]\ndatasets = ["people"]\n{OPEN_POLICY}{policy}'
    return Service(folder / name, settings, **options)


class Relay:
    """Carries connections from its own port to another on loopback, until they are cut."""

    def __init__(self, port):
        self._target = port
        self._links = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, silently=False):
        """Reset the open connections or, silently, let them swallow everything from now on."""
        links = self._links
        self._links = []
        for ends, dead in links:
            dead.set()
            if silently:
                continue
            for end in ends:
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._link, args=(near,), daemon=True).start()

    def _link(self, near):
        """Carry one connection both ways, and close it when both ways have ended."""
        target = ("127.0.0.1", self._target)
        with near, contextlib.suppress(OSError), socket.create_connection(target) as far:
            dead = threading.Event()
            self._links.append(((near, far), dead))
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(target=self._carry, args=(far, near, dead), daemon=True)
            replies.start()
            self._carry(near, far, dead)
            replies.join()

    def _carry(self, source, target, dead):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if not dead.is_set():
                    target.sendall(data)
        with contextlib.suppress(OSError):
            if not dead.is_set():
                target.shutdown(socket.SHUT_RDWR)


def launch(*arguments, **options):
    """Start a command, with its standard error to read."""
    return forks.popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, **options)


class ScoringService:
    """A `serve-scores` process. Calling it makes one request, and gives the status and the JSON."""

    def __init__(self, *flags, context=None):
        self._context = context
        self.process = launch("serve-scores", "--port", 0, *flags)
        for line in self.process.stderr:
            if '"event": "admin"' in line:
                self.admin = Admin(json.loads(line)["port"])
            if '"listening"' in line:
                self.port = json.loads(line)["port"]
                return
        raise AssertionError(f"it did not start: {line}")

    def follow_log(self):
        """From now on, read the log into a list, and return that."""
        entries = []

        def read():
            for line in self.process.stderr:
                entries.append(json.loads(line))

        threading.Thread(target=read, daemon=True).start()
        return entries

    def __call__(self, body=None, path="/v1/score", **headers):
        if self._context:
            line = http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=60, context=self._context
            )
        else:
            line = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        data = json.dumps(body) if isinstance(body, dict | list) else body
        headers = {"Content-Type": "application/json"} | headers
        line.request("POST" if body else "GET", path, data, headers)
        reply = line.getresponse()
        return reply.status, json.loads(reply.read())

    def close(self):
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()


def training_under_way(*flags):
    """Launch `TRAIN` with these flags, and return its process once it has trained a round."""
    guest = launch(*TRAIN, *flags)
    until(
        lambda: any(job["state"] == "running" and job.get("round") for job in History().entries())
    )
    return guest


def joined_model(columns="abcd", **settings):
    """Return the shape of the model that one party trains on these columns of `people`."""
    X, y = people()
    return shape(Guest().fit(X[list(columns)], y, params(**settings)))


class At(Callback):
    """Does something, once, as this round starts."""

    def __init__(self, round, action):
        self._round = round
        self._action = action
        self._is_done = False

    def on_round_start(self, progress):
        if progress.round == self._round and not self._is_done:
            self._is_done = True
            self._action()


class Admin:
    """A service's admin port."""

    def __init__(self, port):
        self.port = port

    def __call__(self, path, method="GET"):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        ) as line:
            line.request(method, path)
            reply = line.getresponse()
            return reply.status, reply.read().decode()

    def is_ready(self):
        return self("/readyz")[0] == 200

    def metric(self, name, **labels):
        """Return the sum of the samples that have these labels."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self("/metrics")[1])
            for sample in family.samples
            if sample.name == f"hetero_boost_{name}" and labels.items() <= sample.labels.items()
        )
