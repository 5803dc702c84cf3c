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
_QUALIFIERS = {"const", "restrict", "volatile", "private", "signed", "read_only", "write_only"}
_QUALIFIERS |= {"read_write", "global", "constant", "local"}
_SPELLINGS = {"": "int", "unsigned": "uint", "short int": "short", "long int": "long"}
_SPELLINGS |= {"unsigned short int": "ushort", "unsigned long int": "ulong"}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    pointer: bool
    local: bool
    read_only: bool


@dataclass(frozen=True)
class Kernel:
    name: str
    parameters: tuple[Parameter, ...] | None
    """None where macros hide them, or where `#if` branches declare them differently."""
    group: tuple[int, ...] | None
    """The work-group size that it requires."""


def bare_code(source: str) -> str:
    """The source without comments, strings and `#if 0` blocks."""
    return _DEAD.sub("#if 0\n", _NOISE.sub(" ", source.replace("\\\n", "")))


def unconditional(source: str) -> str:
    """The code that is outside any `#if`."""
    depth, lines = 0, []
    for line in bare_code(source).splitlines():
        directive = re.match(r"\s*#\s*(if|endif)", line)
        depth += (1 if directive[1] == "if" else -1) if directive else 0
        lines += [line] * (depth == 0)
    return "\n".join(lines)


def features_used(source: str) -> list[str]:
    """The optional features that a device must have, whatever the preprocessor decides."""
    code = unconditional(source)
    found = re.findall(r"OPENCL\s+EXTENSION\s+(cl_(?:khr|intel)_\w+)\s*:\s*enable", code)
    found += ["cl_khr_fp64"] * bool(re.search(r"\bdouble(?:2|3|4|8|16)?\b", code))
    found += ["images"] * bool(re.search(r"\bimage[123]d\w*_t\b", code))
    return sorted(set(found))


def read_kernels(source: str) -> dict[str, Kernel]:
    code = bare_code(source)
    aliases: dict[str, str] = {}
    for name, meaning in _DEFINE.findall(code) + [pair[::-1] for pair in _TYPEDEF.findall(code)]:
        # Which of two definitions holds is for the preprocessor to say.
        clash = aliases.get(name, meaning.strip()) != meaning.strip()
        aliases[name] = name if clash else meaning.strip()
    code = _DIRECTIVE.sub("#", code)
    for name in [name for name, meaning in aliases.items() if "kernel" in meaning][:8]:
        code = re.sub(rf"\b{name}\b", aliases[name], code)
    kernels: dict[str, Kernel] = {}
    for head in _HEAD.finditer(code):
        text = _ATTRIBUTE.sub(" ", head[1])
        if not (name := re.search(r"\bvoid\s+(\w+)\s*\(", text)):
            continue
        declaration = _DECLARATION.fullmatch(text)
        parameters = _parameters(declaration[2], aliases) if declaration else None
        if name[1] in kernels and kernels[name[1]].parameters != parameters:
            parameters = None
        lead = re.split(r"[;}]", code[max(head.start() - 400, 0) : head.start()])[-1]
        required = _GROUP.search(lead + head[1])
        sizes = [aliases.get(size, size) for size in required.groups()] if required else []
        known = sizes and all(size.isdecimal() and 0 < int(size[:9]) < 10**6 for size in sizes)
        kernels[name[1]] = Kernel(name[1], parameters, tuple(map(int, sizes)) if known else None)
    return kernels


def _parameters(text: str, aliases: dict[str, str]) -> tuple[Parameter, ...] | None:
    if text.strip() in ("", "void"):
        return ()
    found = []
    for part in text.split(","):
        part, arrays = re.subn(r"\[[^\[\]]*\]", "", part)
        if not re.fullmatch(r"[\w\s*]+", part) or part.count("*") + arrays > 1:
            return None
        *words, name = part.replace("*", " * ").split() or [""]
        for _ in range(4):
            words = [new for word in words[:16] for new in aliases.get(word, word).split()]
        words = [w.strip("_") if w.strip("_") in _QUALIFIERS else w for w in words]
        if not words or not name.isidentifier():
            return None
        pointee = words[: words.index("*")] if "*" in words else words
        spelled = " ".join(word for word in pointee if word not in _QUALIFIERS)
        found.append(
            Parameter(
                name,
                _SPELLINGS.get(spelled, spelled).replace("unsigned ", "u"),
                pointer="*" in words or arrays > 0,
                local="local" in words,
                read_only=not {"const", "constant", "read_only"}.isdisjoint(pointee)
                or (spelled.startswith("image") and not {"write_only", "read_write"} & {*words}),
            )
        )
    return tuple(found)
