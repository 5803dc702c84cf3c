"""Define the kinds of value that recipes and probe files share, and word their errors."""

import re
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from bisector.errors import InputError
from bisector.recipe.document import Document

FORMAT = 1

_SECONDS = {"ms": 0.001, "": 1, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}
_AMOUNT = r"(\d+\.?\d*|\.\d+)\s*([a-z%]*)\s*"
_TIME_CHARACTERS = 40
"""No real time is this long, and a far longer number would overflow to infinity."""
_SIZE_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_MOST_PROBLEMS = 10
"""Only this many problems of a file are listed, so that the first stays on the screen."""


def parse_time(value: object) -> float:
    """Give the seconds in a time such as `90`, `10s`, `2 min` or `1h 30m`."""
    text = str(value).strip().lower()
    parts = re.findall(_AMOUNT, text) if len(text) < _TIME_CHARACTERS else []
    units = [unit if unit in _SECONDS else unit.removesuffix("s") for _, unit in parts]
    whole = not re.sub(_AMOUNT, "", text) and (len(parts) == 1 or all(units))
    if whole and all(unit in _SECONDS for unit in units):
        seconds = sum(float(n) * _SECONDS[unit] for (n, _), unit in zip(parts, units, strict=True))
        if seconds > 0:
            return seconds
    raise ValueError(f"{value!r} is not a time; write it like 10s, 2 min, 1h 30m, or in seconds")


def parse_size(value: object) -> int:
    """Give the bytes in a size such as `4096`, `10 MB` or `2GiB`."""
    match = re.fullmatch(r"(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?", str(value).strip().lower())
    if not match or float(match[1]) == 0:
        raise ValueError(f"{value!r} is not a size; write it like 10 MB or 2 GiB")
    number, prefix, binary = match.groups(default="")
    base = 1024 if binary else 1000
    return int(float(number) * base ** _SIZE_POWERS[prefix])


def check_pattern(pattern: str) -> str:
    """Give the pattern back, or raise ValueError if it is empty or not a regular expression."""
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(
            f"{pattern!r} is not a regular expression ({error}); put \\ before a literal symbol"
        ) from None
    if not pattern:
        raise ValueError("an empty pattern matches everything; give some text, or remove it")
    return pattern


def suggest(word: str, choices: list[str]) -> str:
    """Suggest the choice that is closest to a mistyped word, or else list all the choices."""
    close = get_close_matches(word.lower(), choices, n=1)
    return (
        f"did you mean `{close[0]}`?"
        if close
        else f"choose from: {', '.join(dict.fromkeys(choices))}"
    )


def _version(value: object) -> int:
    if not re.fullmatch(r"0*[1-9]\d{0,8}(\.0*)?", str(value)):
        raise ValueError(f"{value!r} is not a format version; write `version: {FORMAT}`")
    if (number := int(float(str(value)))) > FORMAT:
        raise ValueError(
            f"the file has version {number}, and this release reads up to {FORMAT}; "
            "upgrade bisect-driver"
        )
    return number


def _variables(values: dict[str, str]) -> dict[str, str]:
    for name in values:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"{name!r} cannot name a variable; write `NAME: value`")
    return values


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _blanks_are_empty(values: object) -> object:
    return {k: v or "" for k, v in values.items()} if isinstance(values, dict) else values


T = TypeVar("T")
OneOrMore = Annotated[list[T], BeforeValidator(_listed)]
Time = Annotated[float, BeforeValidator(parse_time)]
Size = Annotated[int, BeforeValidator(parse_size)]
Pattern = Annotated[str, AfterValidator(check_pattern)]
Version = Annotated[int, BeforeValidator(_version)]
Variables = Annotated[
    dict[str, str], BeforeValidator(_blanks_are_empty), AfterValidator(_variables)
]


class Spec(BaseModel):
    """A mapping with known keys, written with hyphens."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        alias_generator=lambda name: name.strip("_").replace("_", "-"),
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        if "version" in keys and data.get("version") is not None:
            # Check the version first, or a newer file would be refused for its unknown keys.
            try:
                _version(data["version"])
            except ValueError as error:
                raise at_key("version", str(error)) from None
        for key, value in data.items():
            if key not in keys and not key.startswith("x-"):
                raise at_key(key, f"unknown key `{key}`; {suggest(key, keys)}")
            if value is None:
                raise at_key(
                    key, f"`{key}` has no value; give one, indent what belongs to it, or remove it"
                )
        return data


def at_key(key: str, problem: str) -> PydanticCustomError:
    """Make an error that points at one key of the mapping that is being validated."""
    return PydanticCustomError("key", "{problem}", {"key": key, "problem": problem})


SpecT = TypeVar("SpecT", bound=Spec)


def validate(schema: type[SpecT], document: Document) -> SpecT:
    """Check a document against a schema. Raises InputError with the line of each problem."""
    try:
        return schema.model_validate(document.data)
    except ValidationError as error:
        problems = [_explain(document, problem) for problem in error.errors()[:_MOST_PROBLEMS]]
        raise InputError("\n".join(problems)) from None


def _explain(document: Document, problem: ErrorDetails) -> str:
    """Reword one of pydantic's errors with its file, its line and a cure."""
    location, kind, given = problem["loc"], problem["type"], problem["input"]
    if kind == "key":
        return f"{document.where(*location, problem['ctx']['key'])}: {problem['msg']}"
    message = problem["msg"].removeprefix("Value error, ")
    if kind == "missing":
        message = "is missing; add it"
    elif kind == "string_type" and isinstance(given, dict):
        message = "expected text, but YAML read `: ` or `{` as a mapping; put it in single quotes"
    elif kind == "string_type":
        message = "expected one piece of text; write one, in single quotes if it starts with `[`"
    elif kind in ("model_type", "dict_type"):
        message = "expected `key: value` lines, indented under it, with a space after each colon"
    elif kind == "list_type":
        message = "expected a list, such as [a, b] or lines that start with `- `"
    name = ".".join(str(part) for part in location if isinstance(part, str))
    return f"{document.where(*location)}: {name + ': ' if name else ''}{message}"
