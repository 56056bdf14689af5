"""What a host service keeps for one guest, and for no other."""

from collections.abc import Callable, Mapping

from hetero_pipelines.accounts.trail import AuditTrail
from hetero_pipelines.hosting.datasets import DatasetSource
from hetero_pipelines.hosting.lookup_cache import LookupCache
from hetero_pipelines.hosting.lookup_counts import Counts, LookupCounts
from hetero_pipelines.hosting.lookups import GuestLookups
from hetero_pipelines.hosting.meters import GuestMeters
from hetero_pipelines.hosting.settings import GuestPolicy
from hetero_pipelines.storage.shares import ShareStore


class GuestAccount:
    """One guest's policy, shares, meters and look-ups. It lasts as long as the service does."""

    def __init__(
        self,
        name: str,
        policy: GuestPolicy,
        shares: ShareStore,
        meters: GuestMeters,
        sources: Mapping[str, DatasetSource],
        trail: AuditTrail,
        observe: Callable[[Counts], None],
    ) -> None:
        """`observe` is told of the counts of each look-up."""
        self.name = name
        self.policy = policy
        self.shares = shares
        self.meters = meters
        counts = LookupCounts(name, trail, observe)
        self.lookups = GuestLookups(
            policy,
            LookupCache(sources, shares),
            meters,
            counts,
            is_replica=trail.replica is not None,
        )

    def follow(self, policy: GuestPolicy) -> None:
        """Go on under a policy for which the meters have been opened."""
        self.meters.follow(policy)
        self.lookups.policy = policy
        self.policy = policy
