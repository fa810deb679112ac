"""The TOML and JSON files that users write, read within limits."""

import json
import os
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any, Literal

from skysift.core.errors import SkysiftError

MOST_LEVELS = 64
MOST_CONTAINERS, MOST_VALUES = 1_000_000, 3_000_000
_TOO_DEEP = f"it is nested too deeply, over {MOST_LEVELS} levels; check that it is the right file"
# tomllib's time and memory grow with the square of a dotted key's parts.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MOST_LEVELS}}}""")


def _hidden_cause(text: str, error: str) -> str:
    """Name a character that is hard to see. The line is not quoted, since it may hold a secret."""
    if not text.strip():
        return ". It is empty; save or export it again"
    if not (place := re.search(r"line (\d+),? column (\d+)", error)):
        return ""
    line, column = map(int, place.groups())
    found = text.split("\n", line)[line - 1].removesuffix("\r")[column - 1 : column]
    if found.isascii() and found not in ("`", "\r"):
        return ""
    return f". There is a {unicodedata.name(found, ascii(found)).lower()} there; retype or remove it"


def check_crowding(content: bytes | bytearray) -> None:
    """A tiny value takes 30 times its text in memory, so a limit on bytes is not enough."""
    if content.count(b"{") + content.count(b"[") > MOST_CONTAINERS or content.count(b",") > MOST_VALUES:
        raise SkysiftError(f"it has over {MOST_CONTAINERS:,} entries or {MOST_VALUES:,} values; split it")


def parse_document(content: bytes | bytearray, form: Literal["JSON", "TOML"]) -> Any:
    """Parse JSON or TOML, and refuse what nests or crowds beyond the limits."""
    check_crowding(content)
    try:
        text = content.decode("utf-8-sig")
        if form == "TOML" and _DEEP_KEY.search(text):
            raise SkysiftError(_TOO_DEEP)
        document = tomllib.loads(text) if form == "TOML" else json.loads(text)
    except UnicodeDecodeError:
        raise SkysiftError("it is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise SkysiftError(_TOO_DEEP) from None
    except ValueError as error:
        raise SkysiftError(f"it is not valid {form}: {error}{_hidden_cause(text, str(error))}") from None
    level: list[Any] = [[document]]
    for _ in range(MOST_LEVELS + 1):
        members = (member for one in level for member in (one.values() if isinstance(one, dict) else one))
        level = [member for member in members if isinstance(member, (dict, list))]
    if level:
        raise SkysiftError(_TOO_DEEP)
    return document


def read_document(path: str | os.PathLike[str], form: Literal["JSON", "TOML"] = "JSON", most_mb: int = 16) -> Any:
    """Read and parse a JSON or TOML file of at most `most_mb`."""
    with Path(path).open("rb") as file:
        content = file.read((most_mb << 20) + 1)
    if len(content) > most_mb << 20:
        raise SkysiftError(f"it is over the limit of {most_mb} MB; check the path, and keep only what the site needs")
    return parse_document(content, form)
