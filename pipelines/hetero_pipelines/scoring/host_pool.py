"""The scoring service's clients for all of its hosts, which it makes anew with new certificates."""

import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from prometheus_client import Gauge

from hetero_boost.guest.hosts import HostLink
from hetero_pipelines.connecting.services import Dialler, parse_url
from hetero_pipelines.scoring.host_client import HostClient
from hetero_pipelines.scoring.replicas import HostReplicas
from hetero_transfer.certificates import Certificates
from hetero_transfer.expiry import Expiry, expiries

_GRACE_SECONDS = 30  # beyond its deadline, for a large look-up on an old connection


class HostPool:
    """Each host by name, with a client for each of its addresses.

    Attributes:
        expiries: Those of the certificates that the clients have.
    """

    def __init__(
        self,
        sources: Mapping[str, str],
        links: Mapping[str, HostLink],
        dialler: Dialler,
        certs: Path | None,
        lookup_seconds: float,
    ) -> None:
        """`sources` are as the user gave them. Of the `links`, only local hosts' are used."""
        self._urls = {name: parse_url(name, sources[name]) for name in links if links[name].service}
        self._dialler = dialler
        self._certs = certs
        self._seconds = lookup_seconds
        self.hosts = {
            name: HostReplicas([] if link.service else [HostClient(name, link, lookup_seconds)])
            for name, link in links.items()
        }
        self.expiries: list[Expiry] = []
        self.read_certificates()

    @property
    def most_addresses(self) -> int:
        """The addresses of the host that has the most."""
        return max((len(host.clients) for host in self.hosts.values()), default=1)

    def read_certificates(self) -> None:
        """Have later look-ups dial with the files as they are now. On an error, change nothing."""
        if not self._urls:
            return
        renewed = {
            name: [self._client(name, address, url.dataset) for address in url.addresses]
            for name, url in self._urls.items()
        }
        assert self._certs is not None  # or the dialler would have refused
        self.expiries = expiries(Certificates(self._certs), self._urls)
        for name, clients in renewed.items():
            host = self.hosts[name]
            for old in host.clients:
                closing = threading.Timer(self._seconds + _GRACE_SECONDS, old.client.close)
                closing.daemon = True
                closing.start()
            host.clients = clients

    def show_in(self, is_up: Gauge) -> None:
        """Have a gauge, by host and address, say which addresses answer."""
        for name, host in self.hosts.items():
            for place, client in enumerate(host.clients):
                is_up.labels(name, client.address).set_function(partial(_is_up, host, place))

    def close(self) -> None:
        """Close the connections to host services."""
        for name in self._urls:
            for client in self.hosts[name].clients:
                client.client.close()

    def _client(self, name: str, address: str, dataset: str) -> HostClient:
        link = HostLink(self._dialler.client(name, address), dataset, service=True)
        return HostClient(name, link, self._seconds)


def _is_up(host: HostReplicas, place: int) -> bool:
    return not host.clients[place].is_down
