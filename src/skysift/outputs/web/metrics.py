"""Prometheus metrics. No label holds anything that came from the air."""

from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from skysift.core.bursts import Kind
from skysift.core.events import SEVERITIES
from skysift.outputs.records import Standing
from skysift.outputs.web.backend import Backend

_OF_RADIOS = {
    "samples_total": ("sample_count", "Samples received"),
    "gaps_total": ("gap_count", "Gaps in the samples"),
    "gap_seconds_total": ("gap_s", "Time lost in gaps"),
    "reopens_total": ("reopen_count", "Times that the radio was reopened"),
    "backlog_seconds": ("backlog_s", "Samples that wait to be looked at"),
    "level_dbfs": ("level_dbfs", "The received level"),
    "revisit_seconds": ("revisit_s", "Time between visits to one band"),
}


def _family(name: str, meaning: str, labels: str, rows: Iterable[tuple[Sequence[str], float | None]]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"skysift_{name}", meaning, labels=labels.split())
    for values, number in rows:
        if number is not None:
            family.add_metric(values, number)
    return family


class _Collector(Collector):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def collect(self) -> Iterator[Metric]:
        live_state = self._backend.live_state
        (state, _), incidents, tracks = live_state.standing(), live_state.open_incidents(), live_state.tracks()
        states = (([one], one == state) for one in get_args(Standing))
        yield _family("state", "1 for the state that /health gives", "state", states)
        yield _family("exercise", "1 in a demo or replay", "", [([], live_state.exercise)])
        standing = (([level], sum(one.latest.severity == level for one in incidents)) for level in SEVERITIES)
        yield _family("open_alerts", "Alerts that stand", "severity", standing)
        unseen = sum(one.acknowledged_utc is None for one in incidents)
        yield _family("unacknowledged_alerts", "Alerts that stand unacknowledged", "", [([], unseen)])
        raised = (([level], live_state.raised[level]) for level in SEVERITIES)
        yield _family("alerts_total", "Alerts raised, by their first severity", "severity", raised)
        kinds = (([kind], sum(track.kind == kind for track in tracks)) for kind in get_args(Kind))
        yield _family("tracks", "Tracks that stand", "kind", kinds)

        radios = [([radio.sensor_id, radio.source or ""], radio) for radio in live_state.radios()]
        hearing = ((labels, not radio.is_fault and radio.state != "starting") for labels, radio in radios)
        yield _family(
            "radio_up", "1 unless it is starting, stalled, saturated, silent or lost", "sensor radio", hearing
        )
        shedding = ((labels, len(radio.shed)) for labels, radio in radios)
        yield _family("radio_shed_tasks", "Kinds of work that are being left out", "sensor radio", shedding)
        for name, (field, meaning) in _OF_RADIOS.items():
            rows = ((labels, getattr(radio, field)) for labels, radio in radios)
            yield _family(f"radio_{name}", meaning, "sensor radio", rows)

        for name, field, meaning in (
            ("up", "is_up", "1 if its last message arrived"),
            ("owed", "undelivered", "Alert events that it has yet to get"),
            ("delivered_total", "delivered", "Alert events delivered"),
            ("failures_total", "failures", "Tries that failed"),
        ):
            rows = (([worker.destination.name], getattr(worker, field)) for worker in self._backend.workers)
            yield _family(f"output_{name}", meaning, "output", rows)


def exposition(backend: Backend) -> bytes:
    """Write the metrics in Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(_Collector(backend))
    ProcessCollector(registry=registry)
    return generate_latest(registry)
