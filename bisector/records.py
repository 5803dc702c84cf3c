"""Turn typed records into JSON and back. Every stored file, message and `--json` goes through here.

A record is a frozen dataclass whose fields are its JSON keys, and it may hold other records. Its
types are checked when it is read, and not when it is made, so making one is cheap. A field that
older files lack needs a default. `field(metadata={"alias": "class"})` gives a field another key,
and `field(metadata={"exclude": True})` keeps it out of the JSON.

`storage.read_record` and `storage.write_record` keep a record in a file with a version.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Set
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

if TYPE_CHECKING:
    from pydantic import ConfigDict, TypeAdapter

Json = dict[str, object]
"""A JSON object on its way out. To read one, turn it into a record first."""

T = TypeVar("T")


class Record:
    """The base of a dataclass that is stored, sent or printed as JSON."""

    __pydantic_config__: ClassVar[ConfigDict] = {
        "serialize_by_alias": True,
        "validate_by_name": True,
    }

    def to_json(self) -> Json:
        return to_json(self)

    @classmethod
    def from_json(cls, fields: object) -> Self:
        return from_json(cls, fields)


def to_json(record: object) -> Json:
    """Give a dataclass or a pydantic model as a JSON object."""
    kind: type = type(record)
    fields = _adapter(kind).dump_python(record, warnings=False)
    # Pydantic's own JSON mode would lose NaN, and refuse keys that hold bytes that are not UTF-8.
    written: Json = json.loads(json.dumps(fields, default=_as_json))
    return written


def _as_json(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return sorted(value) if isinstance(value, Set) else str(value)


def from_json(kind: type[T], value: object) -> T:
    """Read parsed JSON as a `kind`, such as a record or a list of them, or raise ValueError."""
    from pydantic import ValidationError

    try:
        record: T = _adapter(kind).validate_python(value)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise ValueError(f"{where}: {first['msg']}" if where else first["msg"]) from None
    return record


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    # The probes' worker and `--help` import this module, and would start slowly with pydantic.
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
