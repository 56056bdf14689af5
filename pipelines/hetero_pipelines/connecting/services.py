"""The guest reads a host service's URL, and makes the clients that dial it."""

import os
import re
from dataclasses import dataclass

from hetero_boost.errors import InvalidArgument
from hetero_boost.params import ConnectionSettings
from hetero_pipelines.storage.files import as_path
from hetero_transfer.addresses import ADDRESS, MAX_PORT, split_address
from hetero_transfer.certificates import Certificates
from hetero_transfer.client import Client
from hetero_transfer.proxy import Proxy
from hetero_transfer.tls import GuestTls

_URL = re.compile(f"grpcs://(?P<addresses>{ADDRESS}(?:,{ADDRESS})*)/(?P<dataset>[^/]+)")


@dataclass(frozen=True)
class ServiceUrl:
    """The parts of grpcs://ADDRESS:PORT/DATASET. Further addresses follow the first after commas.

    Attributes:
        addresses: The service's, and then those of its look-up replicas. Each has its port.
    """

    addresses: list[str]
    dataset: str


def parse_url(name: str, source: object) -> ServiceUrl:
    """Read the URL of the host with this name, or refuse it."""
    found = _URL.fullmatch(source) if isinstance(source, str) else None
    addresses = list(dict.fromkeys(found["addresses"].split(","))) if found else []
    if found is None or not all(0 < split_address(one)[1] <= MAX_PORT for one in addresses):
        raise InvalidArgument(f"write host {name} as grpcs://ADDRESS:PORT/DATASET")
    return ServiceUrl(addresses, found["dataset"])


class Dialler:
    """Makes clients for host services, all with the same certificates, proxy and deadlines."""

    def __init__(
        self,
        certs: str | os.PathLike[str] | None,
        proxy: str | None,
        connecting: ConnectionSettings,
    ) -> None:
        """Refuse a malformed proxy. An empty one is none."""
        self._certs = certs
        self._connecting = connecting
        try:
            self._proxy = Proxy.from_url(proxy) if proxy else None
        except ValueError as error:
            raise InvalidArgument(f"proxy: {error}") from None

    def client(self, name: str, address: str) -> Client:
        """Read the certificates as they are now, and return a client that has not dialled yet."""
        if self._certs is None:
            raise InvalidArgument(f"host {name} is a service, which needs `certs`")
        tls = GuestTls(Certificates(as_path("certs", self._certs)), name, self._proxy)
        return Client(address, tls, self._connecting.timeout, self._connecting.patience)
