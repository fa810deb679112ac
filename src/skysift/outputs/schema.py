"""The JSON Schema of the events, which pydantic derives from their classes."""

from dataclasses import fields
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


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def event_schema() -> dict[str, Any]:
    """It fits each line of `--json`, and each message to a webhook or an MQTT broker."""
    schema = TypeAdapter(_Printed | Heartbeat).json_schema(schema_generator=_Untitled)
    for kind in (*get_args(_Printed), Heartbeat, LiveTrack):
        # `to_dict` adds these two, and leaves out no field.
        marks = {"event": {"const": kind.event}, "schema_version": {"const": events.SCHEMA_VERSION}}
        definition = schema["$defs"][kind.__name__]
        definition["properties"] = marks | definition["properties"]
        definition["required"] = [*marks, *(field.name for field in fields(kind))]
    return {"$schema": _Untitled.schema_dialect, "title": "skysift event", **schema}
