"""The JSON Schema of the events, which pydantic derives from their classes."""

from dataclasses import MISSING, fields
from typing import Any, TypeAlias, get_args

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from skysift.core import events
from skysift.outputs.records import Heartbeat, LiveTrack

_Printed: TypeAlias = (
    events.BurstEvent
    | events.IdentityEvent
    | events.TrackEvent
    | events.AlertEvent
    | events.HealthEvent
    | events.SummaryEvent
)

_FIRST_OPTIONAL_FIELDS = {
    events.Event: "exercise",
    events.IdentityEvent: """role address serial registration tag encrypted sequence maker model network_name
        description operator_id latitude longitude altitude_m altitude_datum height_m speed_m_s climb_m_s course_deg
        airborne operator_latitude operator_longitude home_latitude home_longitude""",
    events.SubjectEvent: """aircraft serial registration tag model operator_id latitude longitude altitude_m
        altitude_datum height_m range_m bearing_deg operator_latitude operator_longitude""",
    events.TrackEvent: """merged_into offset_hz bandwidth_hz span_hz snr_db duty period_s useful_symbol_s
        cyclic_prefix_s""",
    events.SummaryEvent: "sample_rate_hz center_hz sample_count packet_count samples_per_s hints",
}
"""The fields with a default that version 1 began with. Later ones are not required, so that stored events fit."""


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def event_schema() -> dict[str, Any]:
    """It fits each line of `--json`, and each message to a webhook or an MQTT broker."""
    schema = TypeAdapter(_Printed | Heartbeat).json_schema(schema_generator=_Untitled)
    for kind in (*get_args(_Printed), Heartbeat, LiveTrack):
        # `to_dict` adds these two.
        marks = {"event": {"const": kind.event}, "schema_version": {"const": events.SCHEMA_VERSION}}
        definition = schema["$defs"][kind.__name__]
        definition["properties"] = marks | definition["properties"]
        first = " ".join(names for base, names in _FIRST_OPTIONAL_FIELDS.items() if issubclass(kind, base)).split()
        definition["required"] = [*marks, *(one.name for one in fields(kind) if one.default is MISSING), *first]
    return {"$schema": _Untitled.schema_dialect, "title": "skysift event", **schema}
