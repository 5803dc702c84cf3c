"""Turn libclang's types into the names and layouts that probes use."""

from collections.abc import Iterator
from dataclasses import replace

from clang.cindex import Type, TypeKind

from bisector.kernels.cl_types import MOST_FIELDS, SCALARS, Field, Layout, layout_of

_NUMBERS = {
    TypeKind.BOOL: "uchar", TypeKind.CHAR_S: "char", TypeKind.SCHAR: "char",
    TypeKind.UCHAR: "uchar", TypeKind.SHORT: "short", TypeKind.USHORT: "ushort",
    TypeKind.INT: "int", TypeKind.UINT: "uint", TypeKind.ENUM: "int", TypeKind.LONG: "long",
    TypeKind.ULONG: "ulong", TypeKind.FLOAT: "float", TypeKind.DOUBLE: "double",
    TypeKind.VOID: "uchar",
}  # fmt: skip
# libclang's Python module lacks names for some kinds, so kinds are compared by their numbers.
_NUMBER_KINDS = {kind.value: name for kind, name in _NUMBERS.items()} | {31: "half"}
_ARRAY_KINDS = (TypeKind.CONSTANTARRAY.value, TypeKind.INCOMPLETEARRAY.value)


def is_kind(type_: Type, kind: TypeKind) -> bool:
    return bool(type_._kind_id == kind.value)


def is_array(type_: Type) -> bool:
    return type_._kind_id in _ARRAY_KINDS


def element_of(type_: Type) -> tuple[Type, int]:
    """Look through arrays, and return the type of their elements and how many there are."""
    type_, count = type_.get_canonical(), 1
    while is_array(type_):
        count *= max(type_.get_array_size(), 0)
        type_ = type_.get_array_element_type().get_canonical()
    return type_, count


def builtin_name(type_: Type) -> str | None:
    """Name a number or a vector as a probe file does."""
    if is_kind(type_, TypeKind.EXTVECTOR):
        name = f"{builtin_name(type_.element_type.get_canonical())}{type_.element_count}"
        return name if type_.element_count in (2, 3, 4, 8, 16) else None
    if is_kind(type_, TypeKind.ATOMIC):
        inner = type_.spelling.partition("(")[2].rstrip(")").replace("unsigned ", "u")
        return inner if inner in SCALARS else None
    return _NUMBER_KINDS.get(type_._kind_id)


def struct_layout(type_: Type) -> Layout | None:
    """Lay a struct or a union out as the compiler does. Gives None for any other type."""
    size = type_.get_size()
    if not is_kind(type_, TypeKind.RECORD) or size <= 0:
        return None
    members: list[Field] = []
    for member in _members(type_):
        members.append(member)
        if len(members) > MOST_FIELDS:
            members = []
            break
    return Layout(tuple(members or [Field("bytes", "u1", size, 0)]), size, type_.get_align())


def _members(record: Type) -> Iterator[Field]:
    """List the rows of numbers in a struct. Of a union, only the first member is taken."""
    end = 0
    for number, field in enumerate(record.get_fields()):
        offset = field.get_field_offsetof() // 8
        if offset < end or field.is_bitfield():
            continue
        end = offset + field.type.get_size()
        name = field.spelling if field.spelling.isidentifier() else f"member{number}"
        element, count = element_of(field.type)
        builtin = builtin_name(element)
        if builtin in SCALARS and count:
            yield Field(name, SCALARS[builtin], count, offset)
            continue
        inner = layout_of(builtin, {}) if builtin else struct_layout(element)
        if inner is None:
            continue
        for index in range(count):
            prefix = f"{name}[{index}]" if is_array(field.type.get_canonical()) else name
            for each in inner.members:
                place = offset + index * inner.size + each.offset
                yield replace(each, name=f"{prefix}.{each.name}".rstrip("."), offset=place)
