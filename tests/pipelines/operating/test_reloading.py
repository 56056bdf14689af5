"""SIGHUP changes settings and certificates under running jobs, and `--check` tries them first."""

import shutil
import ssl
from pathlib import Path

import pandas as pd
import pytest
from deployments import ADMIN, ROWS, Deployment, X, load_on, renew_certificate
from parties import cli, params, shape
from services import At, hang_up, introduce, joined_model, until

from hetero_boost import Guest, PeerError
from hetero_pipelines import connect

CHECK = ["check", "--key-bits", 512, "--insecure-key"]


def train(host, meanwhile):
    table = pd.read_csv("guest.csv", index_col="id")
    with connect({"telco": host.url()}, certs="certs", retry_seconds=0) as hosts:
        callbacks = [At(1, meanwhile)]
        return Guest(hosts).fit(table[["a", "b"]], table.y, params(), callbacks=callbacks)


def test_a_job_goes_on_while_a_guest_and_a_dataset_are_added(serve, tmp_path):
    host = serve()
    introduce(tmp_path, "insurer", "telco")
    X[["e"]].to_csv(host.folder / "more.csv")
    more = '[datasets.more]\npath = "more.csv"\nid = "id"\n'
    more += '[guests.insurer]\ndatasets = ["more"]\ntasks = ["train"]\nmin_key_bits = 512\n'
    model = train(host, lambda: host.reload(host.settings + more))
    assert shape(model) == joined_model()
    cli(*CHECK, "--certs", tmp_path / "insurer/certs", "--host", f"telco={host.url('more')}")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda text: text.partition("[guests")[0], "no policy"),
        (lambda text: text.replace('"train", ', ""), "does not allow this guest to train"),
        (lambda text: text.replace('["people"]', "[]"), "no dataset 'people'"),
        (lambda text: text + "end_date = 2020-01-31", "ended on 2020-01-31"),
    ],
)
def test_a_job_is_aborted_when_its_guest_loses_the_right(serve, change, reason):
    host = serve()
    with pytest.raises(PeerError, match=reason):
        train(host, lambda: host.reload(change(host.settings)))
    assert not list(host.folder.glob("state/lender/*/*.json"))


@pytest.mark.parametrize("protocol", ["lattice", "sealed"])
def test_look_ups_stop_at_once_on_an_open_connection_and_counts_are_kept(serve, protocol):
    deployed = Deployment(serve, "max_scored_rows = 4", protocol)
    host = deployed.host
    with deployed.scoring("--unmatched", "own", "--fallback") as service:
        for without in (host.settings.replace(', "lookup"', ""), host.settings.partition("[gu")[0]):
            assert service({"rows": ROWS[:2]})[0] == 200
            host.reload(without)
            assert service({"rows": ROWS[:1]})[0] == 502
            host.reload(host.settings)
        assert "0 are left" in service({"rows": ROWS[:1]})[1]["message"]
        host.reload(host.settings.replace("max_scored_rows = 4", "max_scored_rows = 5"))
        assert service({"rows": ROWS[:1]})[0] == 200


def test_a_bad_file_is_logged_and_changes_nothing(serve):
    host = serve(flags=ADMIN)
    stricter = host.settings + "max_depth = 1\n"
    for bad, problem in {
        stricter + "[": "host.toml",
        stricter + "max_dept = 1": "max_dept",
        stricter + "[guests.other]": "other.pem",
        stricter.replace('id = "id"', 'id = "phone"'): "datasets.people",
        f'state = "elsewhere"\n{stricter}': "needs a restart",
    }.items():
        assert problem in host.reload(bad)["message"]
    assert host.admin.metric("last_reload_succeeded") == 0
    check = [*CHECK, "--certs", "certs", "--host", f"telco={host.url()}"]
    cli(*check)
    host.reload(stricter)
    assert host.admin.metric("last_reload_succeeded") == 1
    cli(*check, code=4)


def test_check_reads_everything_and_touches_nothing(serve):
    host = serve(start=False)

    def check(settings, code):
        host.file.write_text(f'listen = "127.0.0.1:1"\n{settings}')
        return cli("serve-host", "--check", host.file, code=code)

    result = check(host.settings + "end_date = 2020-01-31", 0)
    assert result["datasets"] == {"people": {"rows": len(X), "columns": 2}}
    assert result["warnings"] == ["guests.lender: its policy ended on 2020-01-31"]
    for line, problem in {
        'id = "phone"': "phone",
        'id = "id"\nignore = "nothing"': "nothing",
        'id = "id"\nmax_age_hours = 1e-9': "max_age_hours",
    }.items():
        assert problem in check(host.settings.replace('id = "id"', line), (2, 3))["message"]
    assert "2027-06-30" in check(host.settings + "end_date = 20270630", 2)["message"]
    (host.folder / "volume").symlink_to("unmounted")
    for state in ("people.csv/x", "volume"):
        assert "cannot write" in check(f'state = "{state}"\n{host.settings}', 2)["message"]
    shutil.copy("certs/key.pem", host.folder / "certs")
    assert "is not the key" in check(host.settings, 2)["message"]
    assert not (host.folder / "state").exists()


def test_the_scoring_service_takes_a_new_token_and_a_new_certificate(serve):
    deployed = Deployment(serve)
    cli("certs", "--certs", "web", "--name", "scores", "--ip", "127.0.0.1")
    context = ssl.create_default_context(cafile="web/cert.pem")
    Path("token").write_text("a" * 16)
    flags = ["--token-file", "token", "--tls-cert", "web/cert.pem", "--tls-key", "web/key.pem"]
    with deployed.scoring(*flags, context=context) as service:
        log = service.follow_log()

        def status(letter):
            return service({"rows": ROWS[:1]}, Authorization=f"Bearer {letter * 16}")[0]

        Path("token").write_text("short")
        renew_certificate("web", "scores", "--ip", "127.0.0.1", "--days", 5)
        assert "--token-file" in hang_up(service.process, log.copy)["message"]
        assert status("a") == 200

        Path("token").write_text("b" * 16)
        assert hang_up(service.process, log.copy)["event"] == "reloaded"
        with pytest.raises(ssl.SSLCertVerificationError):
            status("b")
        context.load_verify_locations("web/cert.pem")
        assert (status("a"), status("b")) == (401, 200)
        until(lambda: any("web/cert.pem" in entry.get("message", "") for entry in log))


@pytest.mark.parametrize("protocol", ["lattice", "sealed"])
def test_both_parties_renew_their_certificates_under_load(serve, protocol):
    deployed = Deployment(serve, "max_scorings_per_id = 1000", protocol)
    host = deployed.host
    theirs = host.folder / "certs"
    with deployed.scoring("--lookup-seconds", 20) as service:
        log = service.follow_log()
        with load_on(service) as (replies, wait_for_more):
            new = {"lender": renew_certificate("certs", "lender")}
            new["telco"] = renew_certificate(theirs, "telco")
            for flag in ("--also-trust", "--trust"):
                cli("certs", "--certs", theirs, flag, f"lender={new['lender']}")
                cli("certs", "--certs", "certs", flag, f"telco={new['telco']}")
                assert host.reload()["event"] == "reloaded"
                assert hang_up(service.process, log.copy)["event"] == "reloaded"
                wait_for_more()
    assert {status for status, _ in replies} == {200}
