"""A host service admits guests by their certificates and policies, and lasts."""

import datetime
import re
import shlex
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import forks
import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from grpc_health.v1 import health_pb2, health_pb2_grpc
from manual import console_session, lines_not_printed, page_named
from parties import cli, params, people, shape
from services import OPEN_POLICY, Service, introduce, until

from hetero_boost import Guest
from hetero_boost.guest import admin
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Open
from hetero_pipelines import connect, load
from hetero_transfer import PeerError
from hetero_transfer.certificates import Certificates
from hetero_transfer.tls import GuestTls

X, y = people()
OWN = X[["a", "b"]]


def issue(folder, name, authority=None, days=1, ca=False):
    """Write a key and a certificate, as a company's authority would. Returns both."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    signer, issuer = (authority[0], authority[1].subject) if authority else (key, subject)
    certificate = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(days=9))
        .not_valid_after(now + datetime.timedelta(days=days))
        .add_extension(x509.BasicConstraints(ca, None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(signer, hashes.SHA256())
    )
    (folder / "trusted").mkdir(parents=True, exist_ok=True)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / "key.pem").write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    return key, certificate


def problem(url, certs="certs", task="train", **settings):
    with connect({"telco": url}, certs=certs) as hosts:
        found = admin.check(hosts, task, params(**settings))["telco"]
    return f"{type(found).__name__}: {found.problem}" if isinstance(found, Exception) else None


def test_the_two_company_page_works_as_written(tmp_path):
    page = page_named("two-companies")
    folders = {party: tmp_path / party for party in ("host", "guest")}
    for folder in folders.values():
        folder.mkdir()
    X[["c", "d"]].to_csv(folders["host"] / "customers.csv")
    for name in ("guest.csv", "new.csv"):
        OWN.assign(y=y).to_csv(folders["guest"] / name)
    settings = re.search(r"```toml\nlisten = .*?\n(.*?)```", page.read_text("utf-8"), re.DOTALL)[1]
    service = Service(folders["host"], settings)
    try:
        for party, line, shown in console_session(page):
            words = shlex.split(line.replace("telco.example:7443", f"127.0.0.1:{service.port}"))
            if words[0] == "serve-host":
                with forks.new_interpreters():
                    service.start()
                continue
            result = cli(*words, *["--rounds", 2] * (words[0] == "train"), cwd=folders[party])
            assert lines_not_printed(shown, result["log"]) == [], result["log"]
            assert ("which rows share a tree node" in result["log"]) == (words[0] == "train")
            if "--name" in words:  # the parties swap certificates
                other = folders["guest" if party == "host" else "host"]
                shutil.copy(folders[party] / "certs/cert.pem", other / f"{words[-1]}.pem")
                assert (folders[party] / "certs/key.pem").stat().st_mode & 0o777 == 0o600
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(30) == 0
    finally:
        service.stop()
    expected = Guest().fit(X[list("abcd")], y, params(rounds=2, depth=5, bins=32))
    assert shape(load(folders["guest"] / "model")) == shape(expected)
    assert (folders["guest"] / "scores.csv").read_text().count(",true,") == 300
    records = [(r["guest"], r["task"], r["outcome"], r["rows"]) for r in service.audit()]
    assert records == [
        ("lender", t, "success", n) for t, n in (("check", None), ("train", 300), ("predict", 300))
    ]
    assert service.events("stopped")


def test_check_tells_what_is_wrong_with_each_host(serve, tmp_path):
    telco, stranger = serve(), serve("stranger")
    Certificates(tmp_path / "someone").create("stranger", 1)
    shutil.copy(tmp_path / "someone/cert.pem", "certs/trusted/stranger.pem")
    for alias in ("typo", "gone"):
        shutil.copy("certs/trusted/telco.pem", f"certs/trusted/{alias}.pem")
    issue(tmp_path / "old", "old", days=-1)
    shutil.copy(tmp_path / "old/cert.pem", "certs/trusted/old.pem")
    gone = serve("other")
    gone.stop()
    urls = {"telco": telco.url(), "stranger": stranger.url(), "typo": telco.url("peeple")}
    urls |= {"gone": gone.url(), "old": stranger.url()}
    flags = [word for name, url in urls.items() for word in ("--host", f"{name}={url}")]
    found = cli("check", "--certs", "certs", *flags, code=4)["hosts"]
    assert found["telco"] == "is ready to train"
    assert found["stranger"].startswith("has a certificate that we do not trust")
    assert "no dataset 'peeple'" in found["typo"]
    assert found["gone"].startswith("cannot be reached")
    assert found["old"].startswith("has a certificate that expired on")
    cli("check", "--certs", "certs", "--host", f"gone={gone.url()}", code=5)


def test_only_a_guest_with_a_trusted_valid_certificate_gets_in(serve, tmp_path):
    telco = serve()
    Certificates(tmp_path / "namesake").create("lender", 1)
    shutil.copy("certs/trusted/telco.pem", tmp_path / "namesake/trusted")
    assert (
        problem(telco.url(), tmp_path / "namesake") == "PeerError: does not trust our certificate"
    )

    def health(connection):
        with connection:
            return health_pb2_grpc.HealthStub(connection).Check(
                health_pb2.HealthCheckRequest(), timeout=20
            )

    address = f"127.0.0.1:{telco.port}"
    options = [("grpc.ssl_target_name_override", "telco"), ("grpc.enable_http_proxy", 0)]
    mutual = GuestTls(Certificates(Path("certs")), "telco").credentials
    assert (
        health(grpc.secure_channel(address, mutual, options)).status
        == health_pb2.HealthCheckResponse.SERVING
    )
    anonymous = grpc.ssl_channel_credentials(Path("certs/trusted/telco.pem").read_bytes())
    for connection in (
        grpc.secure_channel(address, anonymous, options),
        grpc.insecure_channel(address, options),
    ):
        with pytest.raises(grpc.RpcError):
            health(connection)
    issue(Path("certs"), "lender", days=-1)
    result = cli("check", "--certs", "certs", "--host", f"telco={telco.url()}", code=2)
    assert "our certificate certs/cert.pem expired on" in result["message"]


def test_a_company_authority_works_and_vouches_only_for_the_named_guest(serve, tmp_path):
    telco = serve(start=False, policy='certificate_name = "lender.example"')
    authority = issue(tmp_path / "ca", "Company CA", ca=True)
    for party, name, peer in (
        ("telco", "localhost", "lender"),
        ("lender", "lender.example", "telco"),
        ("intern", "intern.example", "telco"),
    ):
        issue(tmp_path / party / "certs", name, authority)
        cli(
            "certs",
            "--certs",
            tmp_path / party / "certs",
            "--trust",
            f"{peer}={tmp_path}/ca/cert.pem",
        )
    url = f"grpcs://localhost:{telco.start().port}/people"
    assert problem(url) is None
    assert "no policy for the guest with this certificate" in problem(
        url, tmp_path / "intern/certs"
    )
    assert "that we do not trust" in problem(telco.url())  # it names localhost, not this address


def test_a_guest_may_do_only_what_its_policy_lists(serve, tmp_path, monkeypatch):
    telco = serve(start=False)
    introduce(tmp_path, "idle", "telco")
    telco.settings = telco.settings.replace(
        OPEN_POLICY,
        'tasks = ["train"]\nmax_bins = 16\nmax_depth = 3\nmax_rounds = 5\nmax_ids = 200\n',
    )
    telco.settings += '[guests.idle]\n[datasets.private]\npath = "people.csv"\nid = "id"\n'
    url, allowed = telco.start().url(), {"key_bits": 2048}
    assert problem(url, **allowed) is None
    assert "2,048 to 4,096 key bits, not 512" in problem(url)
    for setting, word in (
        ({"bins": 17}, "bins"),
        ({"depth": 4}, "depth"),
        ({"rounds": 6}, "rounds"),
    ):
        assert word in problem(url, **allowed | setting)
    assert "not allow this guest to predict" in problem(url, task="predict")
    assert "not allow this guest to train" in problem(url, tmp_path / "idle/certs", **allowed)
    hidden, absent = (
        problem(telco.url(name), **allowed).replace(name, "") for name in ("private", "absent")
    )
    assert hidden == absent
    with connect({"telco": url}, certs="certs") as hosts:
        for rows, reason in ((201, "at most 200 ids"), (99, "needs 100 matched rows")):
            with pytest.raises(PeerError, match=reason):
                Guest(hosts).fit(OWN[:rows], y[:rows], params(**allowed))
    monkeypatch.setattr(variables, "VERSION", 99)
    assert "speaks protocol version 2, not 99" in problem(url)
    # The refused jobs have stored nothing, but the ids that they matched are counted.
    assert [path.name for path in (telco.folder / "state").glob("*/*")] == ["people.spent"]


def test_one_guest_cannot_use_or_disturb_anothers_models_and_jobs(serve, tmp_path):
    telco = serve(start=False)
    introduce(tmp_path, "rival", "telco")
    telco.settings += f'[guests.rival]\ndatasets = ["people"]\n{OPEN_POLICY}'
    url = {"telco": telco.start().url()}
    with (
        connect(url, certs="certs") as ours,
        connect(url, certs=tmp_path / "rival/certs") as theirs,
    ):
        model = Guest(ours).fit(OWN, y, params())
        with pytest.raises(PeerError, match="no share of this version"):
            Guest(theirs).predict(model, OWN)

        def request(**fields):
            known = {"job_id": "a" * 32, "task": "predict", "dataset": "people"}
            known["protocol"] = variables.VERSION
            return Open(
                **known | {"model_id": model.model_id, "share_id": model.version_id} | fields
            )

        running = ours["telco"].endpoint.open("telco")
        running.send(variables.OPEN, request())
        running.receive(variables.CONSENT)
        for fields in (
            {},
            {"model_id": f"../lender/{model.model_id}"},
            {"dataset": "../telco/people.csv"},
        ):
            channel = theirs["telco"].endpoint.open("telco")
            channel.send(variables.OPEN, request(**fields))
            with pytest.raises(PeerError):
                channel.receive(variables.CONSENT)
            channel.close()
        until(lambda: Guest(theirs).release() == {"telco": 0})
        running.check()
        assert Guest(ours).release() == {"telco": 1}
        with pytest.raises(PeerError, match="released its handles"):
            running.receive(variables.ID_REPLY)


def test_after_200_short_jobs_the_service_is_as_it_was(serve, new_interpreters):
    telco = serve(policy="max_jobs = 8")

    def job(n):
        with connect({"telco": telco.url()}, certs="certs") as hosts:
            return Guest(hosts).fit(OWN[:40], y[:40], params(rounds=1, depth=1, seed=n)).rounds

    def after(jobs):
        done = len(telco.audit())
        with ThreadPoolExecutor(4) as threads:
            assert sum(threads.map(job, range(jobs))) == jobs
        until(
            lambda: len(telco.audit()) == done + jobs and len(telco.process.net_connections()) == 1
        )

    def usage():
        # Python's threads bear the program's name. gRPC's own pool grows and shrinks by itself.
        names = [
            Path(f"/proc/{telco.process.pid}/task/{t.id}/comm") for t in telco.process.threads()
        ]
        threads = sum(
            path.exists() and path.read_text().strip() == "hetero-boost" for path in names
        )
        return threads, telco.process.num_fds(), telco.process.memory_info().rss / 1e6

    after(24)
    threads, files, megabytes = usage()
    after(200)
    until(lambda: usage()[0] <= threads and usage()[1] <= files)
    print("before", (threads, files, megabytes), "after", usage())
    assert usage()[2] < megabytes + 10


def test_a_second_service_cannot_use_the_same_state(serve):
    telco = serve()
    assert "another service is using" in cli("serve-host", telco.file, code=2)["message"]
