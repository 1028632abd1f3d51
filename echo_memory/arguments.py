"""How callers' arguments are read: leniently in form, strictly in meaning, with secrets masked on the way in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import orjson
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)
from pydantic_core import ErrorDetails

from echo_memory.errors import InvalidInput
from echo_memory.instants import Instant, to_instant
from echo_memory.text.dates import parse_time
from echo_memory.text.secrets import MASKED, mask

EDITION = "@"  # between a summary's id and the position at which it last lost a fact
MAX_NAME = 500
MAX_TEXT = 4_000
MAX_REQUEST_BYTES = 8 * 2**20
TOO_LARGE = "the request is larger than the limit of 8 MB: split it into several calls"
NOT_UNICODE = "is not valid Unicode: it has a lone surrogate, or bytes that are not UTF-8"


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _leave_out_blanks(cls, given: Any) -> Any:
        """Agents send null or "" for what they mean to leave out."""
        given = _from_json(given)
        if not isinstance(given, Mapping):
            return given
        return {
            name: value
            for name, value in given.items()
            if value is not None and not (isinstance(value, str) and not value.strip())
        }


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True, slots=True)
class Redaction:
    field: str
    kind: str


def parse(kind: type[A], given: Mapping[str, Any]) -> A:
    return parse_redacting(kind, given)[0]


def parse_redacting(kind: type[A], given: Mapping[str, Any]) -> tuple[A, list[Redaction]]:
    """Check arguments against their model, and say which secrets were masked in them."""
    found: dict[Redaction, None] = {}
    try:
        return kind.model_validate(given, context=found), list(found)
    except ValidationError as invalid:
        problems = [_describe(error) for error in invalid.errors(include_url=False)[:5]]
        raise InvalidInput("; ".join(problems)) from None


def _describe(error: ErrorDetails) -> str:
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part:.60}" for part in error["loc"])
    limit = error.get("ctx", {}).get("max_length", 0)
    problem = {
        "missing": "is required, and cannot be empty",
        "extra_forbidden": "is not a known field: check its spelling",
        "string_too_long": f"is longer than the limit of {limit:,} characters",
        "too_long": f"has more than the limit of {limit:,} items",
        "string_unicode": NOT_UNICODE,
        "model_type": "should be an object",
    }.get(error["type"], error["msg"].removeprefix("Value error, ").removeprefix("Input "))
    return f"{place.removeprefix('.')}: {problem}" if place else problem


def _storable(given: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> str:
    # A mask can be longer than its secret. Counting it as one character lets all that was stored be sent again.
    if isinstance(given, str) and len(given) > MAX_NAME and (counted := MASKED.sub("*", given)) != given:
        text: str = given if validate(counted) == counted else given.strip()
    else:
        text = validate(given)
    if "\0" in text:
        raise ValueError("has a NUL character, which cannot be stored: remove it")
    if not text.strip():
        raise ValueError("cannot be blank")
    masked, kinds = mask(text)
    if kinds:
        note_redactions(info, kinds)
    return masked


def note_redactions(info: ValidationInfo, kinds: list[str]) -> None:
    if info.context is not None:
        info.context.update(dict.fromkeys(Redaction(str(info.field_name), kind) for kind in kinds))


def _from_json(value: Any) -> Any:
    """Some clients send a list or an object as its JSON text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            return orjson.loads(value)
        except orjson.JSONDecodeError:
            return value
    return value


def object_in(value: Any) -> Any:
    """The object whose JSON text a value is, or else the value."""
    return found if isinstance(found := _from_json(value), dict) else value


def _as_list(value: Any) -> Any:
    value = _from_json(value)
    return [value] if isinstance(value, str | Mapping) else value


def _as_word(value: Any) -> Any:
    return "_".join(value.lower().replace("-", " ").split()) if isinstance(value, str) else value


def without_edition(given: str) -> str:
    return given.partition(EDITION)[0]


def _as_instant(value: Any) -> Instant:
    return to_instant(parse_time(value))


Text = Annotated[str, StringConstraints(max_length=MAX_TEXT), WrapValidator(_storable)]
Name = Annotated[str, StringConstraints(max_length=MAX_NAME, strip_whitespace=True), WrapValidator(_storable)]
Id = Annotated[Name, AfterValidator(str.lower)]
IdOfAnyEdition = Annotated[Id, AfterValidator(without_edition)]
Time = Annotated[Instant, PlainValidator(_as_instant), WithJsonSchema({"type": "string"})]
Scope = Annotated[Name, Field(description="shared (all this user's agents), solo (only you), team[:NAME] or org")]
AnyScope = Annotated[Name, Field(description="shared, solo, team, org or all")]
# To annotate with: one item may stand for a list of one; a fixed word may come in any case; JSON may come as text.
Listed = BeforeValidator(_as_list)
Word = BeforeValidator(_as_word)
Mapped = BeforeValidator(_from_json)
