"""Real events of every kind, against the schema that `skysift schema` prints and against the manual."""

import json
import re

import pytest
from jsonschema import Draft202012Validator
from receivers import Webhook, output, until
from support import ROOT, capture, run_cli

import skysift


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(run_cli("schema").stdout)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    site = tmp_path_factory.mktemp("site") / "site.toml"
    events = [*skysift.scan(capture("drone/mavic-air-2.cf32"), sample_rate_hz="50M", bursts=True).events]
    with Webhook() as webhook:
        site.write_text(output(webhook.url, heartbeat_s=0.1))
        options = {"site": site, "send": True, "real_time": True, "every_health": True, "duration_s": 15}
        with skysift.watch(capture("packets/remote-id-beacon.pcap"), **options) as guard:
            until(
                lambda: any(
                    (post := json.loads(body)).get("radios") and post["tracks"] for *_, body, _ in webhook.posts
                )
            )
            guard.stop()
            events += guard
    return [*(json.loads(event.to_json()) for event in events), *(json.loads(body) for *_, body, _ in webhook.posts)]


def test_real_events_of_every_kind_fit(validator, messages):
    kinds = {definition["properties"]["event"]["const"] for definition in validator.schema["$defs"].values()}
    assert {message["event"] for message in messages} == kinds
    for message in messages:
        validator.validate(message)


def test_a_wrong_event_does_not(validator, messages):
    alert = next(message for message in messages if message["event"] == "alert")
    for change in ({"severity": "dire"}, {"event": "track"}, {"latitude": "51"}, {"schema_version": 2}):
        assert not validator.is_valid(alert | change)
    assert not validator.is_valid({name: value for name, value in alert.items() if name != "serial"})
    assert validator.is_valid(alert | {"from_a_later_release": 1})


def test_the_manual_names_every_field(validator):
    docs = ROOT / "docs"
    named = re.findall(r"`(\w+)`", (docs / "events.md").read_text() + (docs / "alerts.md").read_text())
    assert {name for one in validator.schema["$defs"].values() for name in one["properties"]} <= set(named)
