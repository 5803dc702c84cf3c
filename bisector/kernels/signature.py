"""Ask libclang what kernels a source has, what they take, and what they call."""

import os
import re
import shlex
from collections.abc import Iterable
from ctypes import c_int, c_void_p
from dataclasses import replace
from functools import cache
from pathlib import Path

from clang import cindex
from clang.cindex import Cursor, CursorKind, TranslationUnit, TypeKind

from bisector.kernels.child_call import call_in_child
from bisector.kernels.cl_types import SCALARS
from bisector.kernels.clang_types import builtin_name, element_of, is_array, is_kind, struct_layout
from bisector.kernels.includes import include_folders
from bisector.kernels.program import Kernel, Parameter, Program
from bisector.model import DeviceFacts
from bisector.probe_plan import UndefinedName

_PRELUDE = Path(__file__).with_name("opencl_prelude.h")
# libclang reads on past the limit of errors. Without one, listing them takes quadratic time.
_ARGUMENTS = [
    "-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-nostdinc", "-cl-no-stdinc", "-w",
    "-Xclang", "-fdeclare-opencl-builtins", "-fno-spell-checking", "-ferror-limit=100",
    "-include", str(_PRELUDE),
]  # fmt: skip
_CASTS = [f"{name}{lanes}" for name in SCALARS for lanes in ("", 2, 3, 4, 8, 16)]
_CONSTANTS = "E LOG2E LOG10E LN2 LN10 PI PI_2 PI_4 1_PI 2_PI 2_SQRTPI SQRT2 SQRT1_2"
_ARGUMENTS += [f"-Das_{name}(x)=__builtin_astype((x), {name})" for name in _CASTS]
_ARGUMENTS += [f"-DM_{name}{end}" for name in _CONSTANTS.split() for end in ("=1.5", "_F=1.5f")]
_READING_SECONDS = 20
"""Published kernels take well under a second."""
_KEEP_GOING = 0x200
"""libclang's flag to read on after a missing header."""

_CALL = re.compile(r"\b([A-Za-z_]\w*)\(")
_GROUP = re.compile(r"reqd_work_group_size\((\d+), (\d+), (\d+)\)")
_IS_KERNEL = re.compile(r"\b(?:__)?kernel\b")
_UNDEFINED = re.compile(r"(?:undeclared identifier|unknown type name) '(\w+)'")
_MISSING_HEADER = re.compile(r"'(.+)' file not found")
_TESTED_MACRO = re.compile(r"^[ \t]*#[ \t]*(?:ifdef\s+|(?:el)?if\s+defined[\s(]*)(\w+)", re.M)
_MOST_SWITCHES = 8
"""So many of the macros that a kernel tests are tried, to find one that turns its includes on."""
_CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:el)?if(?:.*\\\n)*.*", re.M)
_DEVICE_MACRO = re.compile(
    r"\b(?:cl(?:es)?_[a-z]+_\w+|__opencl_c_\w+"
    r"|__(?:OPENCL_VERSION|IMAGE_SUPPORT|EMBEDDED_PROFILE|ENDIAN_LITTLE)__)"
)
_USUAL_MACROS = {"__IMAGE_SUPPORT__": 1, "__OPENCL_VERSION__": 300}
_OFTEN_IN_HEADERS = ("cl_khr_fp64", "cl_khr_fp16", "cl_amd_fp64", "__opencl_c_fp64")
_CONSTANT = re.compile(r"\b(?:const|__constant|sampler_t)\b")
_STATIC = re.compile(r"^ +static (?!.*\b(?:const|__constant)\b)[^=;\[]*?(\w+) ?[=;\[]", re.M)
_FLOAT = re.compile(r"(?:(?:const|volatile|__\w+) )*(float|double|half)\b(?!.*\*)")
_OPERATORS = {3: "*", 4: "/", 6: "+", 7: "+", 23: "*", 24: "/", 26: "+", 27: "+"}
"""By libclang's number for each. Subtracting counts as adding, and `x *= y` as multiplying."""
_OPAQUE = re.compile(r"\b(image[123]d\w*_t|sampler_t)\b")


def read_program(
    path: Path,
    source: bytes,
    options: str = "",
    cwd: Path | None = None,
    device: DeviceFacts | None = None,
) -> Program:
    """Compile `source` as the file `path`. Relative `-I` folders start at `cwd`.

    A kernel that crashes or hangs a driver's compiler may do the same to libclang, so that runs
    in a child process.
    """
    arguments = _arguments(source, options, cwd or path.parent, device)
    _index()  # Load libclang once, and not in each child.
    program = call_in_child(lambda: _read_program(path, source, arguments), _READING_SECONDS)
    return program or Program({}, [], "the compiler cannot read it")


def _read_program(path: Path, source: bytes, arguments: list[str]) -> Program | None:
    unit = _parse(path, source, arguments)
    if unit is None:
        return None
    kernels = _kernels(unit)
    text = source.decode(errors="replace")
    tested = dict.fromkeys(_TESTED_MACRO.findall(text))
    may_hide_kernels = tested and len(_IS_KERNEL.findall(text)) > len(kernels)
    more = [f"-D{name}" for name in tested]
    if may_hide_kernels and (other := _parse(path, source, [*more, *arguments])):
        for name, kernel in _kernels(other).items():
            kernels.setdefault(name, replace(kernel, conditional=True))

    errors = [each for each in unit.diagnostics if each.severity >= each.Error]
    undefined: dict[str, UndefinedName] = {}
    for error in errors:
        if name_match := _UNDEFINED.search(error.spelling):
            name = name_match[1]
            # After one error, a variable may be unknown only since its declaration was lost.
            if not undefined or name.isupper() or "type name" in error.spelling:
                undefined.setdefault(name, {"name": name, "where": _where(error)})
    for name in list(tested)[:_MOST_SWITCHES] if undefined else ():
        if _defines_them(_parse(path, source, [f"-D{name}", *arguments]), unit, undefined):
            undefined = {key: each | {"switch": name} for key, each in undefined.items()}
            break
    headers: list[UndefinedName] = [
        {"name": header[1], "where": _where(error)}
        for error in errors
        if (header := _MISSING_HEADER.match(error.spelling))
    ]
    first_error = f"{_where(errors[0])}: {errors[0].spelling}" if errors else ""
    return Program(
        kernels,
        list(undefined.values()),
        first_error,
        _places(unit),
        headers,
        tests_the_device=any(map(_DEVICE_MACRO.search, _CONDITION.findall(_all_text(unit, text)))),
        variables=_variables(unit, kernels),
    )


def _defines_them(
    switched: TranslationUnit | None, unit: TranslationUnit, names: Iterable[str]
) -> bool:
    """Say whether a second reading has more headers than `unit`, and lacks none of the names."""
    if switched is None or len(list(switched.get_includes())) <= len(list(unit.get_includes())):
        return False
    said = " ".join(each.spelling for each in switched.diagnostics)
    return set(_UNDEFINED.findall(said)).isdisjoint(names)


def _all_text(unit: TranslationUnit, text: str) -> str:
    headers = {Path(each.include.name) for each in unit.get_includes()} - {_PRELUDE}
    return "\n".join([text, *(header.read_text(errors="replace") for header in headers)])


def _variables(unit: TranslationUnit, kernels: dict[str, Kernel]) -> list[str]:
    """List the variables that keep their values from one launch to the next."""
    names = [
        cursor.spelling
        for cursor in unit.cursor.get_children()
        if cursor._kind_id == CursorKind.VAR_DECL.value
        and not _CONSTANT.search(cursor.type.get_canonical().spelling.rpartition("*")[2])
    ]
    return names + [name for each in kernels.values() for name in _STATIC.findall(each.code)]


def without_unused_functions(source: bytes, program: Program, entries: list[str]) -> bytes:
    """Remove the other kernels, and every function that these kernels do not call."""
    code = " ".join(program.kernels[name].code for name in entries if name in program.kernels)
    used = set(_CALL.findall(code))
    unused = {place for name, place in program.places.items() if name not in used}
    for place in sorted(unused, key=lambda place: place.start, reverse=True):
        source = source[: place.start] + source[place.stop :]
    return source


def operations_in(
    path: Path, options: str, kernel: Kernel, device: DeviceFacts | None
) -> set[tuple[str, str]]:
    """List the built-in functions and operators that give floats, each with its precision."""
    source = path.read_bytes()
    unit = _parse(path, source, _arguments(source, options, path.parent, device))
    functions = _functions(unit) if unit else {}
    nodes = [functions[name] for name in functions.keys() & calls_in(kernel)]
    found = set()
    while nodes:  # Generated code can nest deeper than Python recurses.
        node = nodes.pop()
        nodes += node.get_children()
        if precision := _FLOAT.match(node.type.get_canonical().spelling):
            name = _OPERATORS.get(cindex.conf.lib.clang_getCursorBinaryOperatorKind(node), "=")
            if node._kind_id == CursorKind.CALL_EXPR.value and node.spelling not in functions:
                name = node.spelling
            found.add((name, precision[1]))
    # A vendor's function is unknown to libclang, so its calls are missing from the tree.
    errors = [each.spelling for each in unit.diagnostics] if unit else []
    unknown = {name[1] for name in map(_UNDEFINED.search, errors) if name}
    found |= {(name, "float") for name in unknown if found}
    return found


def calls_in(kernel: Kernel) -> list[str]:
    """List the kernel's own name, and the functions that it reaches, built-in ones too."""
    return list(dict.fromkeys(_CALL.findall(kernel.code)))


def _where(error: cindex.Diagnostic) -> str:
    file = error.location.file
    return f"{os.path.basename(file.name) if file else 'the options'}:{error.location.line}"


def _arguments(source: bytes, options: str, cwd: Path, device: DeviceFacts | None) -> list[str]:
    """Without a device, the kernel is read for one that has every extension."""
    macros = device.macros if device else _USUAL_MACROS
    named = {*_DEVICE_MACRO.findall(source.decode(errors="replace")), *_OFTEN_IN_HEADERS}
    undefined = [f"-U{name}" for name in sorted(named | macros.keys())] if device else []
    defined = [f"-D{name}={value}" for name, value in macros.items()]
    return [*undefined, *defined, *_preprocessor_options(options, cwd)]


def _preprocessor_options(options: str, cwd: Path) -> list[str]:
    """Keep the build options that change what the source says."""
    joined = re.sub(r"(?<!\S)(-[DU])\s+", r"\1", options)
    try:
        words = shlex.split(joined)
    except ValueError:
        words = joined.split()
    kept = [word for word in words if re.match(r"-[DU].|-cl-std=CL\d\.\d$|-cl-fast-rel", word)]
    # OpenCL C 3.1 is newer than libclang, and declares kernels as 3.0 does.
    kept = [re.sub(r"^-cl-std=CL3\.\d", "-cl-std=CL3.0", word) for word in kept]
    return kept + [f"-I{cwd / folder}" for folder in (*include_folders(options), "")]


def _parse(path: Path, source: bytes, arguments: list[str]) -> TranslationUnit | None:
    # libclang's Python module takes only UTF-8, in the text that it is given and that it returns.
    text = source.decode("utf-8-sig", errors="replace")
    name, *words = (word.encode(errors="replace").decode() for word in (str(path), *arguments))
    try:
        return _index().parse(name, [*_ARGUMENTS, *words], [(name, text)], _KEEP_GOING)
    except cindex.TranslationUnitLoadError:
        return None


@cache
def _index() -> cindex.Index:
    """Load libclang, and declare the two functions that its Python module lacks."""
    text = cindex._CXString
    declaration = ("clang_getCursorPrettyPrinted", [Cursor, c_void_p], text, text.from_result)
    cindex.register_function(cindex.conf.lib, declaration, False)
    operator = ("clang_getCursorBinaryOperatorKind", [Cursor], c_int)
    cindex.register_function(cindex.conf.lib, operator, False)
    return cindex.Index.create()


def _functions(unit: TranslationUnit) -> dict[str, Cursor]:
    return {
        cursor.spelling: cursor
        for cursor in unit.cursor.get_children()
        if cursor._kind_id == CursorKind.FUNCTION_DECL.value and cursor.is_definition()
    }


def _places(unit: TranslationUnit) -> dict[str, range]:
    return {
        name: range(cursor.extent.start.offset, cursor.extent.end.offset)
        for name, cursor in _functions(unit).items()
        if cursor.location.file and cursor.location.file.name == unit.spelling
    }


def _kernels(unit: TranslationUnit) -> dict[str, Kernel]:
    functions = _functions(unit)
    texts = {
        name: cindex.conf.lib.clang_getCursorPrettyPrinted(cursor, None)
        for name, cursor in functions.items()
    }
    kernels = {}
    for name, cursor in functions.items():
        head = texts[name].partition("{")[0]
        if not _IS_KERNEL.search(head):
            continue
        reached = [name]
        for caller in reached:
            called = dict.fromkeys(_CALL.findall(texts[caller]))
            reached += [each for each in called if each in texts and each not in reached]
        required = _GROUP.search(head)
        kernels[name] = Kernel(
            name,
            tuple(_parameter(each, n) for n, each in enumerate(cursor.get_arguments())),
            tuple(map(int, required.groups())) if required else None,
            "\n".join(texts[each] for each in reached),
        )
    return kernels


def _parameter(cursor: Cursor, number: int) -> Parameter:
    name = cursor.spelling or f"argument{number}"
    declared = cursor.type.get_canonical()
    if opaque := _OPAQUE.search(declared.spelling):
        read_only = "read_only" in declared.spelling
        return Parameter(name, opaque[1], pointer=False, local=False, read_only=read_only)
    pointer = is_kind(declared, TypeKind.POINTER) or is_array(declared)
    target = declared.get_pointee() if is_kind(declared, TypeKind.POINTER) else declared
    qualifiers = target.spelling.split()
    element, _ = element_of(target)
    layout = struct_layout(element)
    type_name = builtin_name(element) or element.spelling
    if layout:
        tag = element.get_declaration().spelling
        type_name = tag if tag.isidentifier() else f"{name}_type"
    return Parameter(
        name,
        type_name,
        pointer,
        local="__local" in qualifiers,
        read_only="const" in qualifiers or "__constant" in qualifiers,
        constant="__constant" in qualifiers,
        layout=layout,
    )
