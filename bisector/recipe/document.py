"""Read a YAML file as text, lists and mappings, and remember the line of each.

Every scalar stays text, so `1.10`, `010` and `no` reach the schema as they were typed.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import yaml

from bisector.errors import InputError

# No real recipe comes near these limits. They turn a wrong file, or aliases that expand without
# end, into a clear error before memory or the stack runs out.
MOST_BYTES = 256 * 1024
MOST_DEPTH = 30
MOST_VALUES = 50_000
_CHARACTERS_PER_VALUE = 100
"""A long text counts as several values, since an alias repeats all of it."""

Location = tuple[str | int, ...]

_PASTED_SPACES = "\u00a0\u200b\u2060"
"""The no-break and zero-width spaces that come with text from a web page."""
_INVISIBLE = _PASTED_SPACES + "\ufeff\u3000\u202f"
_CURLY = "\u2018\u2019\u201c\u201d\u201e"
_QUOTE = "put the whole value in single quotes"


@dataclass(frozen=True)
class Document:
    """A file's content. `name` is how messages refer to it."""

    name: str
    data: Any = None
    lines: dict[Location, tuple[str, int]] = field(default_factory=dict)
    """The file and the line of each value."""

    def place(self, location: Location) -> tuple[str, int]:
        """Give a value's file and line. What an alias repeats has those of the alias."""
        while location and location not in self.lines:
            location = location[:-1]
        return self.lines.get(location, (self.name, 1))

    def where(self, *location: str | int) -> str:
        """Give `file:line` of a value, or of the nearest list or mapping that holds it."""
        if not self.lines:
            return self.name
        file, line = self.place(location)
        return f"{file}:{line}"

    def home(self, *location: str | int) -> Path:
        """Give the directory of the file that a value came from."""
        file, _ = self.place(location)
        return Path(file).resolve().parent

    def fail(self, location: Location, problem: str) -> NoReturn:
        """Raise InputError for a problem with a value, with its file and line."""
        raise InputError(f"{self.where(*location)}: {problem}")


def read_document(path: Path) -> Document:
    """Read a YAML file. Raises InputError for anything but one mapping of a sane size."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"{path}: larger than {MOST_BYTES // 1024} KiB; move data into files")
    try:
        reader = _Reader(str(path), content)
        data = reader.read()
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise InputError(
            f"{path}:{line}: not readable as text ({error.reason}); save the file as UTF-8"
        ) from None
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_error(path, content, error)) from None
    if data is None:
        raise InputError(f"{path}:1: the file is empty; it should start with `version: 1`")
    if not isinstance(data, dict):
        raise InputError(f"{path}:1: expected `key: value` lines, starting with `version: 1`")
    return Document(str(path), data, {at: (str(path), n) for at, n in reader.lines.items()})


def _syntax_error(path: Path, content: bytes, error: yaml.MarkedYAMLError) -> str:
    """Word the parser's error with its file, its line and the likeliest cure."""
    problem = error.problem or "invalid YAML"
    line = error.problem_mark.line if error.problem_mark else 0
    rows = content.decode(errors="replace").splitlines()
    # The parser often notices a bad character only on the next line.
    nearby = "".join(rows[: line + 1][-2:])
    if "'\\t'" in problem:
        return f"{path}:{line + 1}: a tab, which YAML does not allow here; use spaces"
    if any(character in nearby for character in _PASTED_SPACES):
        cure = "there is a no-break or zero-width space here; retype it as a plain space"
    elif line < len(rows) and rows[line].startswith("```"):
        cure = "remove the Markdown fence around the file"
    elif "escape" in problem:
        cure = "use single quotes, in which a backslash is only a backslash"
    else:
        cure = f"check the indentation, and if the value has `: ` or starts with a symbol, {_QUOTE}"
    start = error.context_mark
    since = f" ({error.context} from line {start.line + 1})" if start and start.line < line else ""
    return f"{path}:{line + 1}: {problem}{since}; {cure}"


class _Reader:
    """A builder of values from the parser's events, which can stop as soon as a limit is hit."""

    def __init__(self, name: str, content: bytes) -> None:
        self._name = name
        self._loader = yaml.BaseLoader(content)
        self._anchors: dict[str, tuple[Any, int]] = {}
        """Each anchor's value, and how many values that counts as."""
        self._values = 0
        self.lines: dict[Location, int] = {}

    def read(self) -> Any:
        data = None
        while event := self._next():
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(self._next(), ())
                if value is None:
                    continue
                if data is not None:
                    self._fail(event, "a second YAML document starts here; remove the `---`")
                data = value
        return data

    def _next(self) -> Any:
        return self._loader.get_event()  # type: ignore[no-untyped-call]

    def _fail(self, event: Any, problem: str) -> NoReturn:
        raise InputError(f"{self._name}:{event.start_mark.line + 1}: {problem}")

    def _count(self, event: Any, values: int) -> None:
        self._values += values
        if self._values > MOST_VALUES:
            self._fail(
                event, f"more than {MOST_VALUES} values once aliases are expanded; use fewer"
            )

    def _value(self, event: Any, location: Location) -> Any:
        self.lines.setdefault(location, event.start_mark.line + 1)
        if len(location) > MOST_DEPTH:
            self._fail(event, f"nested more than {MOST_DEPTH} levels deep; flatten it")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                self._fail(event, f"*{event.anchor} is no anchor defined above; for text, {_QUOTE}")
            value, size = self._anchors[event.anchor]
            self._count(event, size)
            return value
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            self._fail(event, f"YAML reads a leading `!` as a tag and would drop it; {_QUOTE}")
        before = self._values
        self._count(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            self._count(event, len(event.value) // _CHARACTERS_PER_VALUE)
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                value.append(self._value(item, (*location, len(value))))
        else:
            value = self._mapping(location)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _scalar(self, event: Any) -> str | None:
        text: str = event.value
        if "\0" in text or re.search("[\ud800-\udfff]", text):
            self._fail(event, "an escape here gives a character that no command can take")
        if event.style:  # It is quoted, or a block, so it is meant as it stands.
            return text
        if text in ("", "~", "null"):
            return None
        if text[0] in _CURLY:
            self._fail(event, "a typographic quote, which YAML keeps as text; type ' or \" instead")
        if any(character in text for character in _INVISIBLE):
            self._fail(event, "a no-break or zero-width space; retype it as a plain space")
        if event.end_mark.line > event.start_mark.line and " - " in text:
            self._fail(event, "the next line is indented too far, so it continues this value")
        return text

    def _mapping(self, location: Location) -> dict[str, object]:
        mapping: dict[str, object] = {}
        inherited: dict[str, object] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key = self._scalar(event) if isinstance(event, yaml.ScalarEvent) else None
            if key is None:
                self._fail(event, f"a key must be a plain name; if this is text, {_QUOTE}")
            if key in mapping:
                first = self.lines[(*location, key)]
                self._fail(event, f"`{key}` is given twice (first on line {first}); keep one")
            self.lines[(*location, key)] = event.start_mark.line + 1
            value = self._value(self._next(), (*location, key))
            if key != "<<":
                mapping[key] = value
                continue
            bases = value if isinstance(value, list) else [value]
            for base in bases:
                if not isinstance(base, dict):
                    self._fail(event, "`<<` takes an alias of a mapping")
                inherited = base | inherited
        return inherited | mapping
