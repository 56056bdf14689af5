"""A host service's Prometheus metrics. A label is a name from host.toml, or one of our words."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from hetero_boost.errors import DataError
from hetero_pipelines.hosting.guest_account import GuestAccount
from hetero_pipelines.hosting.lookup_counts import Counts
from hetero_pipelines.hosting.served_dataset import ServedDataset
from hetero_pipelines.hosting.spent_files import caps_of

_JOB_BUCKETS = (0.1, 0.5, 1, 5, 15, 60, 300, 1800, 7200, 28800)
_LOOKUP_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class HostMetrics:
    """The counters that jobs and look-ups add to.

    Attributes:
        open_jobs: The jobs that have a call open.
        lookup_seconds: The time of each look-up, by guest.
    """

    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"hetero_boost_{name}", text, ["guest", *labels], registry=registry)

        def histogram(name: str, text: str, buckets: Iterable[float], *labels: str) -> Histogram:
            name = f"hetero_boost_{name}"
            return Histogram(name, text, ["guest", *labels], registry=registry, buckets=[*buckets])

        self._jobs = counter("jobs", "Jobs that have ended.", "task", "outcome")
        self._lookups = counter("lookups", "Calls for look-ups.", "outcome")
        self._offered = counter("offered_ids", "Ids in predictions and look-ups.", "task")
        self._matched = counter("matched_ids", "Those of them that the table has.", "task")
        self._job_seconds = histogram("job_seconds", "The time of a job.", _JOB_BUCKETS, "task")
        self.lookup_seconds = histogram("lookup_seconds", "The time of a look-up.", _LOOKUP_BUCKETS)
        self.open_jobs = Gauge("hetero_boost_open_jobs", "Jobs under way.", registry=registry)

    def count_job(self, record: Mapping[str, Any], matched_people: int | None) -> None:
        """Count a job that has ended with this audit record."""
        guest, task = record["guest"], record["task"]
        self._jobs.labels(guest, task, record["outcome"]).inc()
        self._job_seconds.labels(guest, task).observe(record["seconds"].get("total", 0))
        if task == "predict" and matched_people is not None:
            self._offered.labels(guest, task).inc(record["offered_ids"])
            self._matched.labels(guest, task).inc(matched_people)

    def count_lookup(self, guest: str, counts: Counts) -> None:
        """Count one call for a look-up."""
        self._lookups.labels(guest, "refused" if counts.refused else "answered").inc()
        self._offered.labels(guest, "lookup").inc(counts.ids)
        self._matched.labels(guest, "lookup").inc(counts.ids - counts.unknown_ids)


class StateCollector(Collector):
    """Gives the age of each dataset and the use of each cap, as they are when it is asked."""

    def __init__(
        self,
        datasets: Callable[[], Mapping[str, ServedDataset]],
        guests: Callable[[], Iterable[GuestAccount]],
    ) -> None:
        self._datasets = datasets
        self._guests = guests

    def collect(self) -> Iterator[Metric]:
        ages = GaugeMetricFamily(
            "hetero_boost_dataset_age_seconds",
            "Since the file in use was written, or the query was run.",
            labels=["dataset"],
        )
        for name, dataset in self._datasets().items():
            if (snapshot := dataset.latest) is not None:
                ages.add_metric([name], time.time() - snapshot.dated)
        yield ages

        labels = ["guest", "dataset", "cap"]
        limits = GaugeMetricFamily("hetero_boost_cap_limit", "A policy's cap.", labels=labels)
        used = GaugeMetricFamily("hetero_boost_cap_used", "What counts towards it.", labels=labels)
        for guest in self._guests():
            policy = guest.policy
            for name in dict.fromkeys(policy.datasets):
                for count, cap in caps_of(policy).items():
                    limits.add_metric([guest.name, name, f"max_{count}"], cap)
                with suppress(OSError, DataError):  # a damaged count is left out, and is never 0
                    for count, amount in guest.meters.used(name):
                        used.add_metric([guest.name, name, f"max_{count}"], amount)
        yield limits
        yield used
