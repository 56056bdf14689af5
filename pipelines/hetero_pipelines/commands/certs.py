"""`hetero-boost certs`: the guest or a host makes its key, and trusts another's certificate."""

import ipaddress
import re
from pathlib import Path
from typing import Any

from cryptography.x509 import Certificate

from hetero_boost.errors import InvalidArgument, quote_first
from hetero_boost.guest.hosts import check_party_name
from hetero_pipelines.cli.arguments import CertsArguments
from hetero_pipelines.cli.options import CertsOptions
from hetero_pipelines.storage.files import atomic
from hetero_transfer import certificates
from hetero_transfer.certificates import Certificates, Trust
from hetero_transfer.issuing import Address
from hetero_transfer.text import printable

_MAX_SUBJECT_CHARACTERS = 200
_MAX_DNS_CHARACTERS = 253
# The last label is not a number, as that of an address is.
_DNS_NAME = re.compile(r"(\*\.)?([a-z0-9_-]{1,63}\.)*(?!\d+$)[a-z0-9_-]{1,63}", re.ASCII | re.I)


def run(arguments: CertsArguments) -> dict[str, Any]:
    """Make and trust what was asked for, and then print and return all our certificates.

    Every name and file is checked before anything is written.
    """
    options = arguments.options
    folder = Certificates(options.certs)
    for name in (*options.trust, *options.also_trust):
        check_party_name(name)
    dns_names, addresses = _read_subject(options)
    to_trust = {name: _read_trustable(name, Path(file)) for name, file in options.trust.items()}
    for name, file in options.also_trust.items():
        earlier = to_trust.get(name) or folder.trust(name).certificates
        to_trust[name] = _joined(earlier, _read_trustable(name, Path(file)))
    # A party may trust others before it has a key. Otherwise, having none is reported as an error.
    own_chain = None
    if not options.name and (folder.own_file.exists() or not to_trust):
        own_chain = folder.own_chain()

    if options.name and options.csr:
        request = folder.signing_request(options.name, dns_names, addresses)
        with atomic(options.csr) as output:
            output.write(request)
        print(f"Send {options.csr} to your CA, and store what it issues as {folder.own_file}.")
    elif options.name:
        folder.create(options.name, options.days, dns_names, addresses)
        print(f"Send {folder.own_file} to the other party. Keep {folder.key_file} to yourself.")
        own_chain = folder.own_chain()
    for name, chain in to_trust.items():
        with atomic(folder.trusted / f"{name}.pem") as output:
            output.write(certificates.as_pem(chain))

    listed = {}
    if own_chain is not None:
        listed["(ours)"] = _show("(ours)", own_chain)
    trusts = {path.stem: Trust.read(path) for path in sorted(folder.trusted.glob("*.pem"))}
    for name, trust in trusts.items():
        listed[name] = _show(name, trust.certificates)
    if not options.name and not to_trust:
        certificates.require_usable(trusts.values())
    return {"certificates": listed}


def _read_subject(options: CertsOptions) -> tuple[list[str], list[Address]]:
    """Check what a new certificate is asked to be. Return its DNS names and its addresses."""
    if not options.name:
        if options.dns or options.ip or options.csr:
            raise InvalidArgument("--dns, --ip and --csr need --name")
        return [], []
    check_party_name(options.name)
    if options.csr and options.csr.exists():
        raise InvalidArgument(f"--csr: {options.csr} exists already")
    for name in options.dns:
        if len(name) > _MAX_DNS_CHARACTERS or not _DNS_NAME.fullmatch(name):
            raise InvalidArgument(
                f"--dns: {quote_first([name])} is no DNS name; give it in ASCII with no port, and "
                "give an address as --ip"
            )
    try:
        addresses = [ipaddress.ip_address(address) for address in options.ip]
    except ValueError as error:
        raise InvalidArgument(f"--ip: {error}") from None
    return [name.lower() for name in options.dns], addresses


def _joined(earlier: list[Certificate], added: list[Certificate]) -> list[Certificate]:
    """Return a trusted file's certificates with some more.

    A file's authorities count only if one stands first. So that is kept, or brought about.
    """
    adds_an_authority = certificates.is_authority(added[0])
    return list(dict.fromkeys([*added, *earlier] if adds_an_authority else [*earlier, *added]))


def _read_trustable(name: str, path: Path) -> list[Certificate]:
    """Read a file to trust. It must begin with a party's self-signed one, or an authority's."""
    trust = Trust.read(path)
    first = trust.certificates[0]
    if trust.is_pinned and first.issuer != first.subject:
        raise InvalidArgument(f"{name}'s certificate is an authority's work; trust the authority")
    certificates.require_usable([trust])
    return trust.certificates


def _show(name: str, chain: list[Certificate]) -> dict[str, Any]:
    """Print a line for each certificate in a file. Return the first's facts, and those of `all`."""
    described = [_describe(certificate) for certificate in chain]
    for facts in described:
        line = f"{name:12} {facts['validity']}  SHA-256 {facts['sha256']}"
        if facts["authority"]:
            line += f"  authority {printable(facts['subject'], _MAX_SUBJECT_CHARACTERS)}"
        if facts["problem"] is not None:
            line += f"  {facts['problem']}"
        print(line)
    first = described[0]
    return {"sha256": first["sha256"], "validity": first["validity"], "all": described}


def _describe(certificate: Certificate) -> dict[str, Any]:
    """Return a certificate's fingerprint, whose it is, and whether it can be used."""
    valid_until = f"valid until {certificate.not_valid_after_utc:%Y-%m-%d}"
    return {
        "sha256": certificates.fingerprint(certificate),
        "validity": certificates.lapse(certificate) or valid_until,
        "subject": certificate.subject.rfc4514_string(),
        "authority": certificates.is_authority(certificate),
        "problem": certificates.trust_problem(certificate),
    }
