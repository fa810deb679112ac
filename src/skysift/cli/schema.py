"""`skysift schema`."""

import json


def schema() -> None:
    """Print the JSON Schema of the events."""
    from skysift.outputs.schema import event_schema

    print(json.dumps(event_schema(), indent=2))
