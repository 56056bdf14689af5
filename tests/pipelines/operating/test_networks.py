"""A guest reaches a host through a proxy and a load balancer, and both renew certificates."""

import datetime
import ipaddress
import shutil
from pathlib import Path

import pandas as pd
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from deployments import ROWS, Deployment, renew_certificate
from gateways import ConnectProxy, NameRouter
from parties import cli, params
from services import ScoringService

from hetero_boost import Guest, InvalidArgument
from hetero_pipelines import connect

FAR = "telco.example:7443"  # which only the proxy can resolve
CHECK = ["check", "--certs", "certs", "--key-bits", 512, "--insecure-key"]
SECRET = "p@ss:w/ord"
CREDENTIALS = {"HETERO_BOOST_PROXY_USER": "bank", "HETERO_BOOST_PROXY_PASSWORD": SECRET}


def test_jobs_and_look_ups_go_through_a_proxy_whatever_no_proxy_says(serve, monkeypatch):
    deployed = Deployment(serve)
    expected = deployed.probabilities()
    for name, value in (CREDENTIALS | {"no_proxy": "*,telco.example,127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    url = f"grpcs://{FAR}/people"
    with ConnectProxy({FAR: deployed.host.port}, f"bank:{SECRET}") as proxy:
        Path("job.toml").write_text(
            f'proxy = "{proxy.url}"\ncerts = "certs"\nmodel = "model"\nhost = "telco={url}"\n'
        )
        cli("predict", "--config", "job.toml", "--data", "guest.csv", "--out", "far.csv")
        assert Path("far.csv").read_text() == Path("scores.csv").read_text()

        service = ScoringService("--config", "job.toml")
        try:
            [row] = service({"rows": ROWS[:1]})[1]["rows"]
        finally:
            service.close()
        assert row["probability"] == pytest.approx(expected[row["id"]])

        X = pd.read_csv("guest.csv", index_col="id")
        with connect({"telco": url}, certs="certs", proxy=proxy.url) as hosts:
            model = Guest(hosts).fit(X[["a"]], X.y, params(protocol="lattice", rounds=1))
        assert model.summary["rows"] == len(X)
    assert set(proxy.asked) == {FAR}
    assert len(proxy.carried) > 10_000 and b"people" not in proxy.carried


def test_only_the_flag_names_a_proxy_and_a_local_host_never_uses_it(serve):
    host = serve()
    with ConnectProxy({}) as proxy:
        variables = dict.fromkeys(("https_proxy", "http_proxy", "grpc_proxy"), proxy.url)
        cli(*CHECK, "--host", f"telco={host.url()}", env=variables | {"no_proxy": ""})
        local = ["--host", f"telco={host.folder / 'people.csv'}", "--id", "id"]
        cli(*CHECK, *local, "--proxy", proxy.url)
    assert proxy.asked == []


def test_check_tells_the_proxys_refusal_from_the_hosts(serve):
    host = serve()

    def message(proxy, code, *flags, target=FAR, env=CREDENTIALS):
        far = ["--host", f"telco=grpcs://{target}/people", "--proxy", proxy.url]
        result = cli(*CHECK, *far, "--retry-seconds", 0, *flags, code=code, env=env)
        assert SECRET not in result["log"]
        return result["message"]

    with ConnectProxy({FAR: host.port}, f"bank:{SECRET}") as proxy:
        assert "needs credentials (407" in message(proxy, 4, env={})
        wrong = CREDENTIALS | {"HETERO_BOOST_PROXY_USER": "other"}
        assert "refused our credentials" in message(proxy, 4, env=wrong)
        assert "refused the connection (403" in message(proxy, 4, target="other.example:1")
        of_host = message(proxy, 4, "--depth", 9)
        assert "refused the job" in of_host and "proxy" not in of_host
        renew_certificate("certs", "lender")
        assert "does not trust our certificate" in message(proxy, 4)
        host.stop()
        assert "cannot be reached from the proxy" in message(proxy, 5)
    assert "was not asked, since the proxy" in message(proxy, 5)


@pytest.mark.parametrize(
    "url", [f"http://bank:{SECRET}@proxy:1", "https://proxy:1", "proxy:1", "http://proxy:0", 5]
)
def test_a_malformed_proxy_is_refused_without_being_quoted(url):
    with pytest.raises(InvalidArgument, match=r"^proxy: ") as refusal, connect({}, proxy=url):
        pass
    assert SECRET not in str(refusal.value)


def test_a_balancer_routes_by_the_name_that_was_dialled(serve):
    host = serve(start=False)
    names = ["--dns", "inside.example", "--dns", "*.Telco.example", "--dns", "localhost"]
    issued = renew_certificate(host.folder / "certs", "telco", *names, "--ip", "::1")
    cli("certs", "--certs", "certs", "--trust", f"telco={issued}")
    host.start()
    wanted = ["localhost", "boost.telco.example", "inside.example"]
    with NameRouter(dict.fromkeys(wanted, host.port)) as router:
        cli(*CHECK, "--host", f"telco=grpcs://localhost:{router.port}/people")
        with ConnectProxy({"boost.telco.example:443": router.port}) as proxy:
            far = ["--host", "telco=grpcs://boost.telco.example:443/people"]
            cli(*CHECK, *far, "--proxy", proxy.url)
        cli(*CHECK, "--host", f"telco={host.url(port=router.port)}")
    assert list(dict.fromkeys(router.asked)) == wanted


def issue(request_file, days):
    """Act as a company's CA. Return its own certificate and the one that it issues, as PEM."""
    request = x509.load_pem_x509_csr(Path(request_file).read_bytes())
    assert request.is_signature_valid
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=Company CA")
    now = datetime.datetime.now(datetime.UTC)

    def sign(subject, public_key, extensions, days):
        start, end = now - datetime.timedelta(1), now + datetime.timedelta(days)
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(name, subject, public_key, serial, start, end, extensions)
        return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    is_ca = x509.BasicConstraints(True, None)
    return (
        sign(name, key.public_key(), [x509.Extension(is_ca.oid, True, is_ca)], 900),
        sign(request.subject, request.public_key(), list(request.extensions), days),
    )


def test_a_host_moves_to_a_companys_ca_with_no_restart_and_check_warns_of_its_end(serve):
    host = serve()
    new = host.folder / "new"
    names = ["--dns", "telco.example", "--ip", "127.0.0.1"]
    cli("certs", "--certs", new, "--name", "telco", *names, "--csr", "telco.csr")
    assert not (new / "cert.pem").exists()
    authority, issued = issue("telco.csr", days=10)
    extensions = x509.load_pem_x509_certificate(issued).extensions
    assert list(extensions.get_extension_for_class(x509.SubjectAlternativeName).value) == [
        x509.DNSName("telco.example"),
        x509.IPAddress(ipaddress.ip_address("127.0.0.1")),
    ]
    Path("ca.pem").write_bytes(authority)
    cli("certs", "--certs", "certs", "--also-trust", "telco=ca.pem")
    direct = [*CHECK, "--host", f"telco={host.url()}"]
    assert "warning" not in cli(*direct)["log"]

    shutil.copy(new / "key.pem", host.folder / "certs")
    (host.folder / "certs/cert.pem").write_bytes(issued)
    assert host.reload()["event"] == "reloaded"
    assert "the certificate of host telco" in cli(*direct)["log"]
    assert "within 30 days; renew it" in host.events("warning")[-1]["message"]
    with ConnectProxy({FAR: host.port, "other.example:1": host.port}) as proxy:
        through = [*CHECK, "--proxy", proxy.url, "--host"]
        cli(*through, f"telco=grpcs://{FAR}/people")
        misnamed = cli(*through, "telco=grpcs://other.example:1/people", code=4)
    assert "a certificate that we do not trust" in misnamed["message"]


def test_a_guests_old_and_new_certificates_are_trusted_at_once(serve):
    host = serve()
    shutil.copytree("certs", "old")
    issued = renew_certificate("certs", "lender", "--days", 29)
    cli("certs", "--certs", host.folder / "certs", "--also-trust", f"lender={issued}")
    host.reload()
    check = [*CHECK, "--host", f"telco={host.url()}"]
    assert "certs/cert.pem" in cli(*check)["log"]
    assert "warning" not in cli(*check, "--certs", "old")["log"]
    assert "have lender renew it" in host.events("warning")[-1]["message"]

    cli("certs", "--certs", host.folder / "certs", "--trust", f"lender={issued}")
    host.reload()
    cli(*check)
    assert "does not trust" in cli(*check, "--certs", "old", code=4)["message"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--dns", "telco.example"],
        ["--name", "telco", "--dns", "10.0.0.1"],
        ["--name", "telco", "--dns", "telco.example:7443"],
        ["--name", "telco", "--dns", "tëlco.example"],
        ["--name", "telco", "--ip", "telco.example"],
    ],
)
def test_a_name_that_no_certificate_can_bear_is_refused_before_a_key_is_made(folder, flags):
    cli("certs", "--certs", "new", *flags, code=2)
    assert not Path("new").exists()
