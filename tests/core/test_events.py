"""Events as text, and the events of the first release."""

import json
from dataclasses import fields, replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from support import ROOT

from skysift.core import events
from skysift.outputs.records import from_values
from skysift.outputs.schema import event_schema

FIRST = [json.loads(line) for line in (ROOT / "tests/data/format-1-events.jsonl").read_text().splitlines()]
VALUES = (
    st.none() | st.floats() | st.floats().map(np.float64) | st.integers() | st.booleans() | st.text() | st.datetimes()
)


def loaded(values):
    return from_values(getattr(events, f"{values['event'].title()}Event"), values)


def test_the_first_releases_events_fit_the_schema_and_load_whole():
    validator = Draft202012Validator(event_schema())
    for values in FIRST:
        validator.validate(values)
        assert json.loads(loaded(values).to_json()).items() >= values.items()


@given(st.sampled_from(FIRST), st.data())
def test_the_text_says_what_the_dictionary_does(values, data):
    event = loaded(values)
    event = replace(event, **data.draw(st.dictionaries(st.sampled_from([one.name for one in fields(event)]), VALUES)))
    assert list(json.loads(event.to_json()).items()) == list(event.to_dict().items())
