"""Read the kernels' names and parameters from OpenCL C, without a compiler."""

import re
from dataclasses import dataclass

_NOISE = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?', re.DOTALL)
_DEAD = re.compile(r"^[ \t]*#[ \t]*if[ \t]+0\b(?:(?!^[ \t]*#[ \t]*(?:if|el|endif)).)*", re.M | re.S)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+([\w \t]+)$", re.MULTILINE)
_TYPEDEF = re.compile(r"\btypedef\s+([\w\s]{1,80})\s(\w+)\s*;")
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_HEAD = re.compile(r"\b(?:__)?kernel\b([^;{}]{0,20000})\{")
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_GROUP = re.compile(r"reqd_work_group_size\s*\(\s*(\w+)\s*,\s*(\w+)\s*,\s*(\w+)\s*\)")
_DECLARATION = re.compile(r"\s*void\s+(\w+)\s*\(([^()]*)\)\s*")
_QUALIFIERS = {
    "const", "restrict", "volatile", "private", "signed", "read_only", "write_only", "read_write",
    "global", "constant", "local",
}  # fmt: skip
_SPELLINGS = {
    "": "int", "unsigned": "uint", "short int": "short", "long int": "long",
    "unsigned short int": "ushort", "unsigned long int": "ulong",
}  # fmt: skip

# These limits are beyond what real kernels need. They keep odd text from taking long to read.
_MOST_KERNEL_MACROS = 8
_MOST_ALIAS_DEPTH = 4
_MOST_TOKENS_IN_A_TYPE = 16
_ATTRIBUTE_REACH = 400
"""How many characters before `kernel` are searched for an attribute."""
_GROUP_SIDE_LIMIT = 10**6
_GROUP_SIDE_DIGITS = 9


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel. For a pointer, `type` is what it points to."""

    name: str
    type: str
    pointer: bool
    local: bool
    read_only: bool


@dataclass(frozen=True)
class Kernel:
    """A kernel's signature."""

    name: str
    parameters: tuple[Parameter, ...] | None
    """None where macros hide them, or where `#if` branches declare them differently."""
    group: tuple[int, ...] | None
    """The work-group size that it requires."""


def bare_code(source: str) -> str:
    """Remove comments, strings and the contents of `#if 0` blocks."""
    return _DEAD.sub("#if 0\n", _NOISE.sub(" ", source.replace("\\\n", "")))


def unconditional(source: str) -> str:
    """Return the code that is outside any `#if`."""
    depth = 0
    lines = []
    for line in bare_code(source).splitlines():
        if directive := re.match(r"\s*#\s*(if|endif)", line):
            depth += 1 if directive[1] == "if" else -1
        if depth == 0:
            lines.append(line)
    return "\n".join(lines)


def features_used(source: str) -> list[str]:
    """List the optional features that a device must have, whatever the preprocessor decides."""
    code = unconditional(source)
    found = set(re.findall(r"OPENCL\s+EXTENSION\s+(cl_(?:khr|intel)_\w+)\s*:\s*enable", code))
    if re.search(r"\bdouble(?:2|3|4|8|16)?\b", code):
        found.add("cl_khr_fp64")
    if re.search(r"\bimage[123]d\w*_t\b", code):
        found.add("images")
    return sorted(found)


def read_kernels(source: str) -> dict[str, Kernel]:
    """Find the kernels that the source defines, by name."""
    code = bare_code(source)
    aliases = _aliases(code)
    code = _DIRECTIVE.sub("#", code)
    kernel_macros = [name for name, meaning in aliases.items() if "kernel" in meaning]
    for macro in kernel_macros[:_MOST_KERNEL_MACROS]:
        code = re.sub(rf"\b{macro}\b", aliases[macro], code)
    kernels: dict[str, Kernel] = {}
    for head in _HEAD.finditer(code):
        text = _ATTRIBUTE.sub(" ", head[1])
        function = re.search(r"\bvoid\s+(\w+)\s*\(", text)
        if not function:
            continue
        name = function[1]
        declaration = _DECLARATION.fullmatch(text)
        parameters = _parameters(declaration[2], aliases) if declaration else None
        if name in kernels and kernels[name].parameters != parameters:
            parameters = None
        before = code[max(head.start() - _ATTRIBUTE_REACH, 0) : head.start()]
        since_last_statement = re.split(r"[;}]", before)[-1]
        group = _required_group(since_last_statement + head[1], aliases)
        kernels[name] = Kernel(name, parameters, group)
    return kernels


def _aliases(code: str) -> dict[str, str]:
    """Collect what simple macros and typedefs stand for."""
    definitions = _DEFINE.findall(code)
    definitions += [(name, meaning) for meaning, name in _TYPEDEF.findall(code)]
    aliases: dict[str, str] = {}
    for name, meaning in definitions:
        if name in aliases and aliases[name] != meaning.strip():
            # Only the preprocessor knows which of two definitions holds, so neither is used.
            aliases[name] = name
        else:
            aliases[name] = meaning.strip()
    return aliases


def _required_group(text: str, aliases: dict[str, str]) -> tuple[int, ...] | None:
    """Read `reqd_work_group_size`, if it is there and its sizes are plain numbers."""
    attribute = _GROUP.search(text)
    if not attribute:
        return None
    sizes = [aliases.get(size, size) for size in attribute.groups()]
    for size in sizes:
        if not size.isdecimal() or not 0 < int(size[:_GROUP_SIDE_DIGITS]) < _GROUP_SIDE_LIMIT:
            return None
    return tuple(int(size) for size in sizes)


def _parameters(text: str, aliases: dict[str, str]) -> tuple[Parameter, ...] | None:
    """Read a list of parameters. Returns None if any of them cannot be read."""
    if text.strip() in ("", "void"):
        return ()
    parameters = []
    for declaration in text.split(","):
        parameter = _parameter(declaration, aliases)
        if parameter is None:
            return None
        parameters.append(parameter)
    return tuple(parameters)


def _parameter(declaration: str, aliases: dict[str, str]) -> Parameter | None:
    declaration, brackets = re.subn(r"\[[^\[\]]*\]", "", declaration)
    if not re.fullmatch(r"[\w\s*]+", declaration) or declaration.count("*") + brackets > 1:
        return None
    *tokens, name = declaration.replace("*", " * ").split() or [""]
    for _ in range(_MOST_ALIAS_DEPTH):
        meanings = [aliases.get(token, token) for token in tokens[:_MOST_TOKENS_IN_A_TYPE]]
        tokens = " ".join(meanings).split()
    # `__global` and `global` are the same qualifier.
    tokens = [token.strip("_") if token.strip("_") in _QUALIFIERS else token for token in tokens]
    if not tokens or not name.isidentifier():
        return None
    pointee = tokens[: tokens.index("*")] if "*" in tokens else tokens
    type_name = " ".join(token for token in pointee if token not in _QUALIFIERS)
    read_only = any(token in ("const", "constant", "read_only") for token in pointee)
    if type_name.startswith("image") and "write_only" not in tokens and "read_write" not in tokens:
        read_only = True
    return Parameter(
        name,
        _SPELLINGS.get(type_name, type_name).replace("unsigned ", "u"),
        pointer="*" in tokens or brackets > 0,
        local="local" in tokens,
        read_only=read_only,
    )
