"""Prometheus metrics. Those of requests are this process's own; those of jobs come from the database."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from chaoscast_registry.jobs import JobStore

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self, jobs: JobStore) -> None:
        self._registry = registry = CollectorRegistry()
        self.requests = Counter(
            "chaoscast_requests", "Requests answered.", ["method", "route", "status"], registry=registry
        )
        self.request_seconds = Histogram(
            "chaoscast_request_seconds", "Time to answer.", ["method", "route"], registry=registry, buckets=_BUCKETS
        )
        self.warnings = Counter("chaoscast_warnings", "Warnings served with forecasts.", ["code"], registry=registry)
        ProcessCollector(registry=registry)
        registry.register(_JobCollector(jobs))

    def exposition(self) -> bytes:
        return generate_latest(self._registry)


class _JobCollector(Collector):
    """Gauges and not counters, because deleting a job lowers them."""

    def __init__(self, jobs: JobStore) -> None:
        self._jobs = jobs

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "chaoscast_queue_depth", "Jobs and trials that wait for a worker.", self._jobs.queue_depth()
        )
        tallies = self._jobs.tallies()
        for name, meaning, field in (
            ("chaoscast_jobs", "Jobs in the registry.", "count"),
            ("chaoscast_jobs_queued_seconds", "Their total time from submission to start.", "seconds_queued"),
            ("chaoscast_jobs_running_seconds", "Their total time from start to end.", "seconds_running"),
        ):
            family = GaugeMetricFamily(name, meaning, labels=["kind", "state"])
            for tally in tallies:
                family.add_metric([tally.kind, tally.state], getattr(tally, field))
            yield family
