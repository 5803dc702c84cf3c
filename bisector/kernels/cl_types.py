"""OpenCL C's types, laid out as a device lays them out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bisector.probe_plan import FieldPlan, LayoutPlan

SCALARS = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8",
}  # fmt: skip
"""NumPy's format for each type: a letter for the kind of number, and its size in bytes."""
_VECTOR = re.compile(rf"({'|'.join(SCALARS)})(2|3|4|8|16)?")
_ARRAY = re.compile(r"(.+?)\s*\[([1-9]\d{0,5})\]")
MOST_FIELDS = 4096
"""Nested arrays of structs multiply, and each of their fields is filled and compared by itself."""

Structs = Mapping[str, Mapping[str, str]]
"""For each struct, the type of each of its fields."""


@dataclass(frozen=True)
class Field:
    """A row of numbers of one type inside an element. Only a struct's fields have names."""

    name: str
    format: str
    """One of the values of `SCALARS`."""
    lanes: int
    offset: int

    @property
    def bytes_per_number(self) -> int:
        return int(self.format[1])

    @property
    def is_float(self) -> bool:
        return self.format.startswith("f")


@dataclass(frozen=True)
class Layout:
    """One element of a type. Padding, such as a `float3`'s fourth lane, is in no member."""

    members: tuple[Field, ...]
    size: int
    alignment: int

    @property
    def numbers(self) -> int:
        return sum(member.lanes for member in self.members)

    def to_plan(self) -> LayoutPlan:
        members = [
            FieldPlan(name=each.name, format=each.format, lanes=each.lanes, offset=each.offset)
            for each in self.members
        ]
        return LayoutPlan(members=members, size=self.size, alignment=self.alignment)


def layout_of(name: str, structs: Structs) -> Layout:
    """Lay out a type. Raises KeyError with the name that is not a type."""
    name = " ".join(name.split()).removeprefix("struct ").replace("unsigned ", "u")
    if vector := _VECTOR.fullmatch("uint" if name == "unsigned" else name):
        field = Field("", SCALARS[vector[1]], lanes=int(vector[2] or 1), offset=0)
        stored_lanes = 4 if field.lanes == 3 else field.lanes
        size = field.bytes_per_number * stored_lanes
        return Layout((field,), size, alignment=size)
    if not structs.get(name):
        raise KeyError(name)
    return _struct_layout(name, structs)


def _struct_layout(name: str, structs: Structs) -> Layout:
    # A struct may use only those before it, so none can contain itself.
    names = list(structs)
    earlier = {other: structs[other] for other in names[: names.index(name)]}
    members: list[Field] = []
    offset = 0
    alignment = 1
    for field_name, type_name in structs[name].items():
        array = _ARRAY.fullmatch(type_name)
        inner = layout_of(array[1] if array else type_name, earlier)
        length = int(array[2]) if array else 1
        offset = _rounded_up(offset, inner.alignment)
        alignment = max(alignment, inner.alignment)
        first = inner.members[0]
        if len(inner.members) == 1 and inner.size == first.bytes_per_number:
            # An array of plain numbers is one field with many lanes.
            members.append(Field(field_name, first.format, length, offset))
            offset += length * inner.size
            continue
        if len(members) + length * len(inner.members) > MOST_FIELDS:
            raise KeyError(type_name)
        for index in range(length):
            prefix = f"{field_name}[{index}]" if array else field_name
            members += [
                replace(each, name=f"{prefix}.{each.name}".rstrip("."), offset=offset + each.offset)
                for each in inner.members
            ]
            offset += inner.size
    return Layout(tuple(members), _rounded_up(offset, alignment), alignment)


def _rounded_up(offset: int, alignment: int) -> int:
    return (offset + alignment - 1) // alignment * alignment
