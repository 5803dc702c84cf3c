"""OpenCL C's types, laid out as a device lays them out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

SCALARS = {
    "char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4",
    "long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8",
}  # fmt: skip
_VECTOR = re.compile(rf"({'|'.join(SCALARS)})(2|3|4|8|16)?")
_ARRAY = re.compile(r"(.+?)\s*\[([1-9]\d{0,5})\]")


@dataclass(frozen=True)
class Member:
    """A run of numbers inside one element."""

    name: str
    format: str
    """NumPy's."""
    lanes: int
    offset: int


@dataclass(frozen=True)
class Layout:
    """One element of a type. Padding, such as a `float3`'s fourth lane, is in no member."""

    members: tuple[Member, ...]
    size: int
    alignment: int

    @property
    def numbers(self) -> int:
        return sum(member.lanes for member in self.members)


def layout_of(name: str, structs: Mapping[str, Mapping[str, str]]) -> Layout:
    """Raises KeyError with the name that is not a type. A struct may use those before it."""
    name = " ".join(name.split()).removeprefix("struct ").replace("unsigned ", "u")
    if vector := _VECTOR.fullmatch("uint" if name == "unsigned" else name):
        form, lanes = SCALARS[vector[1]], int(vector[2] or 1)
        size = int(form[1]) * (4 if lanes == 3 else lanes)
        return Layout((Member("", form, lanes, 0),), size, size)
    if name not in structs or not structs[name]:
        raise KeyError(name)
    earlier = {other: structs[other] for other in list(structs)[: list(structs).index(name)]}
    members: list[Member] = []
    offset, alignment = 0, 1
    for field, text in structs[name].items():
        array = _ARRAY.fullmatch(text)
        inner = layout_of(array[1] if array else text, earlier)
        offset += -offset % inner.alignment
        alignment = max(alignment, inner.alignment)
        length = int(array[2]) if array else 1
        if len(inner.members) == 1 and inner.size == int(inner.members[0].format[1]):
            members.append(Member(field, inner.members[0].format, length, offset))
            offset += length * inner.size
            continue
        if len(members) + length * len(inner.members) > 4096:
            raise KeyError(text)
        for n in range(length):
            label = f"{field}[{n}]" if array else field
            members += [
                Member(f"{label}.{m.name}".rstrip("."), m.format, m.lanes, offset + m.offset)
                for m in inner.members
            ]
            offset += inner.size
    return Layout(tuple(members), offset + -offset % alignment, alignment)
