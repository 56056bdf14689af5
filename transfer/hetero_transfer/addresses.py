"""Network addresses: how they are written, and which stay on this machine.

This runs at the guest and at a host.
"""

import ipaddress

ADDRESS = r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):\d{1,5}"  # MACHINE:PORT, with IPv6 in brackets
MAX_PORT = 65535


def split_address(address: str) -> tuple[str, int]:
    """Return the machine and the port of MACHINE:PORT, as a socket takes them."""
    machine, _, port = address.rpartition(":")
    return machine.strip("[]"), int(port)


def is_loopback(address: str | None) -> bool:
    """Tell whether a host name or an IP address, with no port, is this machine's loopback.

    No name is resolved, since whoever controls a name can point it anywhere. The only name that
    counts is `localhost`.
    """
    if address is None:
        return False
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"
