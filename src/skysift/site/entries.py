"""What the readers of the site's files share: value types, and errors that name the entry."""

import difflib
import unicodedata
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationError

from skysift.core.errors import SkysiftError
from skysift.core.times import parse_time

Text = Annotated[str, Field(min_length=1)]
Name = Annotated[Text, AfterValidator(lambda text: unicodedata.normalize("NFC", " ".join(text.split())))]
"""What is referred to or searched for later, so its spaces and accents are stored as a keyboard types them."""
ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
Radius = Annotated[float, Field(gt=0, le=500_000)]


def parsed_by(parse: Callable[[Any], Any]) -> PlainValidator:
    """Validate a field with one of our own parsers."""

    def validate(value: Any) -> Any:
        try:
            return parse(value)
        except SkysiftError as error:
            raise ValueError(str(error)) from None

    return PlainValidator(validate)


Time = Annotated[datetime, parsed_by(parse_time)]


class Entry(BaseModel):
    """Something that is read from a user's file."""

    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True, defer_build=True)


Checked = TypeVar("Checked", bound=Entry)


def checked(model: type[Checked], document: Any) -> Checked:
    """Validate a document, or raise `SkysiftError` naming the key that is wrong."""
    try:
        return model.model_validate(document)
    except ValidationError as errors:
        # A misspelt key also makes the right one missing, and is the more useful of the two to hear of.
        error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
        where = "".join(f" {step + 1}" if isinstance(step, int) else f", {step}" for step in error["loc"])
        raise SkysiftError(f"{where[2:]}: {_problem(model, error)}".removeprefix(": ")) from None


def _problem(model: type[Entry], error: Mapping[str, Any]) -> str:
    match error["type"]:
        case "extra_forbidden":
            keys = list(model.model_fields)
            alike = difflib.get_close_matches(error["loc"][-1].lower(), keys, n=1)
            return f"no such key; did you mean {alike[0]}?" if alike else f"no such key; use {', '.join(keys)}"
        case "missing":
            return "it is missing; add it"
        case "value_error":
            return str(error["ctx"]["error"])
        case "string_type":
            return "it should be text; put it in quotes"
        case "string_too_short" | "too_short" if not error["input"] or isinstance(error["input"], str):
            return "it is empty; fill it in"
        case "model_type":
            return "it should hold keys and their values"
    return f"{error['msg'].replace('Input', 'it', 1)}, not {error['input']!r:.40}"


class Table(Entry):
    """A table of the site file."""

    # A misspelt `end` must not authorise for ever.
    model_config = ConfigDict(extra="forbid")


def beside(folder: Path, name: str) -> Path:
    """Find a file that the site file names."""
    if not name.isprintable():
        raise SkysiftError("the path holds a control character; write it with / between folders")
    return folder / name
