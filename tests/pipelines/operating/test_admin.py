"""Both services' probes say whether requests would succeed, and their metrics what happened."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from deployments import ADMIN, ROWS, Deployment, X
from manual import blocks, page_named
from parties import cli
from services import Admin, launch, until

STRANGER = ROWS[0] | {"id": "nobody-1234"}


def test_a_host_is_ready_while_its_datasets_can_be_served(serve):
    host = serve(flags=ADMIN, start=False)
    host.settings = host.settings.replace('id = "id"', 'id = "id"\nmax_age_hours = 2')
    admin = host.start().admin
    until(admin.is_ready)
    assert admin("/livez") == (200, "alive\n")
    assert [admin("/reload")[0], admin("/readyz", "POST")[0]] == [404, 501]

    table = host.folder / "people.csv"
    os.utime(table, (time.time() - 3 * 3600,) * 2)
    until(lambda: admin("/readyz") == (503, "not ready: dataset people is stale\n"))
    assert admin.metric("dataset_age_seconds") == pytest.approx(3 * 3600, abs=100)
    table.write_text("secret-column\n1\n")
    until(lambda: admin("/readyz") == (503, "not ready: dataset people cannot be read\n"))
    assert (admin("/livez")[0], admin.metric("ready")) == (200, 0)
    X[["c"]].to_csv(table)
    until(admin.is_ready)


def test_there_is_no_admin_port_unless_it_is_asked_for(serve):
    host = serve()
    assert host.events("admin") == []
    assert "ADDRESS:PORT" in cli("serve-host", host.file, "--admin", "9100", code=2)["message"]


def test_metrics_count_what_happened_and_name_nobody(serve):
    deployed = Deployment(serve, "max_scored_rows = 5000", flags=ADMIN)
    host = deployed.host.admin
    deployed.predict()
    deployed.predict("--shap", code=4)
    with deployed.scoring(*ADMIN, "--fallback") as service:
        guest = service.admin
        assert service({"rows": [*ROWS[:3], STRANGER]})[0] == 200
        assert service({"rows": []})[0] == 422

        until(lambda: host.metric("jobs_total") == 3)
        assert host.metric("jobs_total", guest="lender", task="predict", outcome="success") == 1
        assert host.metric("job_seconds_count", task="train") == 1
        assert host.metric("matched_ids_total", task="predict") == len(X)
        assert [host.metric(f"{x}_ids_total", task="lookup") for x in ("offered", "matched")] == [
            4,
            3,
        ]
        assert host.metric("lookup_seconds_count") > 0
        assert host.metric("cap_used", cap="max_scored_rows") == len(X) + 3
        assert host.metric("cap_limit", cap="max_scored_rows") == 5000
        texts = host("/metrics")[1]

        deployed.host.stop()
        assert service({"rows": ROWS[:2]})[1]["rows"][0]["fallback"]
        until(lambda: guest.metric("host_up") == 0)
        assert guest.is_ready()
        assert [guest.metric("requests_total", status=x) for x in ("200", "422")] == [2, 1]
        assert guest.metric("request_seconds_count") == 3
        rows = [guest.metric(f"{kind}rows_total") for kind in ("", "matched_", "fallback_")]
        assert (rows, guest.metric("model_version")) == ([6, 3, 2], 1)
        end = guest.metric("certificate_expiry_timestamp_seconds", party="telco")
        assert end == pytest.approx(time.time() + 365 * 86400, abs=3600)
        texts += guest("/metrics")[1]
    assert "nobody" not in texts and f'"{ROWS[0]["id"]}"' not in texts


@pytest.mark.parametrize("protocol", ["lattice", "sealed"])
def test_the_scoring_service_is_ready_only_while_its_host_answers(serve, protocol):
    deployed = Deployment(serve, protocol=protocol)
    with deployed.scoring(*ADMIN) as service:
        admin = service.admin
        until(admin.is_ready)
        deployed.host.stop()
        until(lambda: "telco does not answer" in admin("/readyz")[1])
        deployed.host.start()
        until(admin.is_ready)
        deployed.operate("models", "--suspend", deployed.summary["model_id"])
        until(lambda: "telco refuses" in admin("/readyz")[1])


def test_a_service_that_is_stopping_is_not_ready_and_finishes_its_requests(serve):
    deployed = Deployment(serve)
    with deployed.scoring(*ADMIN, "--lookup-seconds", 60) as service, ThreadPoolExecutor() as pool:
        until(service.admin.is_ready)
        deployed.host.process.send_signal(signal.SIGSTOP)
        reply = pool.submit(service, {"rows": ROWS[:1]})
        time.sleep(1)  # for the request to be read
        service.process.send_signal(signal.SIGTERM)
        until(lambda: service.admin("/readyz") == (503, "not ready: it is stopping\n"))
        deployed.host.process.send_signal(signal.SIGCONT)
        assert reply.result()[0] == 200
        assert service.process.wait(60) == 0


def test_the_manifests_commands_start_and_answer_their_probes(serve):
    deployed = Deployment(serve)
    deployed.stop_in_order()
    cli("certs", "--certs", "web", "--name", "scores")
    Path("token").write_text("a" * 16)
    deployed.host.file.write_text(
        f'listen = "127.0.0.1:{deployed.host.port}"\n{deployed.host.settings}'
    )
    here = {
        "/settings/host.toml": deployed.host.file,
        "/volume/model": "model",
        "/certs": "certs",
        "/web/token": "token",
        "/web/tls.crt": "web/cert.pem",
        "/web/tls.key": "web/key.pem",
        "telco=grpcs://telco.example:7443/customers": deployed.flags[1],
        "0.0.0.0:9100": "127.0.0.1:0",
        "0.0.0.0": "127.0.0.1",
        "8443": 0,
    }
    manifests = [text for language, text in blocks(page_named("installing")) if language == "yaml"]
    assert len(manifests) == 2
    with ExitStack() as stack:
        for manifest in manifests:
            deployment, _ = yaml.safe_load_all(manifest)
            [container] = deployment["spec"]["template"]["spec"]["containers"]
            process = launch(*(here.get(word, word) for word in container["args"]))
            stack.callback(process.kill)
            admin = Admin(next(json.loads(x)["port"] for x in process.stderr if '"admin"' in x))
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                asked = container[probe]["httpGet"]
                assert f"0.0.0.0:{asked['port']}" in container["args"]
                until(lambda admin=admin, asked=asked: admin(asked["path"])[0] == 200)
