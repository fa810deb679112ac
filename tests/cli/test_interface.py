"""What an earlier release offered is still there."""

import tomllib
from dataclasses import fields
from functools import reduce
from importlib import import_module

import pytest
from manual import COMMAND_LINE
from support import ROOT

import skysift
from skysift.links import LINKS

RELEASED = tomllib.loads((ROOT / "tests" / "data" / "interface-0.2.1.toml").read_text())


def flags_of(command_line):
    command = reduce(lambda group, name: group.commands[name], command_line.split()[1:], COMMAND_LINE)
    return {flag for option in command.params for flag in option.opts}


OFFERED = {
    "flags": flags_of,
    "names": lambda module: {name for name in import_module(module).__all__ if getattr(import_module(module), name)},
    "fields": lambda event: {"event", "schema_version", *(field.name for field in fields(getattr(skysift, event)))},
    "variants": lambda link: set(LINKS[link].waveforms),
}


@pytest.mark.parametrize("what", RELEASED)
def test_nothing_that_was_released_is_gone(what):
    gone = {owner: set(listed.split()) - OFFERED[what](owner) for owner, listed in RELEASED[what].items()}
    assert gone == {owner: set() for owner in RELEASED[what]} != {}
