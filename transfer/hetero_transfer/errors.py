"""What can go wrong between parties."""


class CertificateError(ValueError):
    """One of this party's own files is missing or cannot be used."""


class PeerFailure(Exception):
    def __init__(self, party: str, problem: str, code: str = "") -> None:
        super().__init__(party, problem, code)
        self.party, self.problem = party, problem
        self.code = code  # the peer's own outcome, when it aborted

    def __str__(self) -> str:
        who = "the guest" if self.party == "guest" else f"host {self.party}"
        return f"{who} {self.problem}"


class PeerError(PeerFailure):
    """Another party refused, aborted, or broke the protocol."""


class PeerUnavailable(PeerFailure):
    """Another party cannot be reached, or was lost. A retry may work."""
