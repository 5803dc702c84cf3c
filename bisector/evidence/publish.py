"""Remove what is private from a report: the user's home directory, variables and passwords."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar, cast

from bisector.probing.keys import DRIVER_VARIABLE
from bisector.text import plain, without_credentials

T = TypeVar("T")

SECRET = re.compile(r"TOKEN|SECRET|PASSW|_PASS$|CREDENTIAL|AUTH|(?:^|_)KEY|COOKIE", re.IGNORECASE)
"""Matches the name of a variable or a file that probably holds a secret."""

# A short value, such as `1` or `xterm`, turns up in text by chance, so it is left alone.
_SHORTEST_HIDDEN_VALUE = 12
_SHORTEST_HIDDEN_SECRET = 4

_ASSIGNMENT = re.compile(r"(?m)^(?:export |declare -x )?(\w+)=.*$")
_ENVIRONMENT_DUMP = re.compile(r"(?m)^(?:export |declare -x )?PATH=")
"""A log that sets PATH probably holds the output of `env`."""


class Scrubber:
    """A filter that makes text safe to publish."""

    def __init__(
        self, public: Collection[str], facts: Collection[str], *, logs: bool = True
    ) -> None:
        """Look up what has to be hidden in the environment.

        `public` names the variables that may be shown, unless they look like secrets. `facts` is
        text that the report is about, such as a hash, which stays even if a variable holds it too.
        `logs` is False for recipes and scripts, where an assignment is code and not output.
        """
        self._public = public
        self._logs = logs
        self._private = {
            name: value
            for name, value in os.environ.items()
            if value and (SECRET.search(name) or not self._is_public(name))
        }
        self._placeholders = {
            value: f"${name}"
            for name, value in self._private.items()
            if _should_hide(name, value, facts)
        }
        self._values = re.compile(_any_of(sorted(self._placeholders, key=len, reverse=True)))
        homes = {str(home) for home in (Path.home(), Path.home().resolve()) if home != Path("/")}
        self._home = re.compile(rf"(?:{_any_of(homes)})(?![\w.-])")

    def clean(self, data: T) -> T:
        """Make a copy of text, or of a record or collection, in which all the text is clean."""
        cleaned: Any = data
        if isinstance(data, str) and not isinstance(data, Enum):
            cleaned = self.clean_text(data)
        elif isinstance(data, Mapping):
            cleaned = {self.clean(key): self.clean(item) for key, item in data.items()}
        elif isinstance(data, list | tuple):
            cleaned = type(data)(map(self.clean, data))
        elif is_dataclass(data):
            values = {each.name: getattr(data, each.name) for each in fields(data)}
            cleaned = replace(cleaned, **{name: self.clean(each) for name, each in values.items()})
        return cast(T, cleaned)

    def clean_text(self, text: str) -> str:
        """Replace private values, assignments of them, passwords in URLs and the home path."""
        text = self._values.sub(lambda match: self._placeholders[match[0]], plain(text))
        in_dump = self._logs and _ENVIRONMENT_DUMP.search(text) is not None
        text = _ASSIGNMENT.sub(lambda match: self._clean_assignment(match, in_dump=in_dump), text)
        return self._home.sub("~", without_credentials(text))

    def _clean_assignment(self, match: re.Match[str], *, in_dump: bool) -> str:
        line, name = match[0], match[1]
        if not self._logs and "$" in line:
            return line  # The script takes the value from elsewhere, so this line gives none away.
        is_secret = name.isupper() and SECRET.search(name) is not None
        is_private = not self._is_public(name) and (in_dump or name in self._private)
        return "(a variable)" if is_secret or is_private else line

    def _is_public(self, name: str) -> bool:
        return name in self._public or DRIVER_VARIABLE.fullmatch(name) is not None


def _should_hide(name: str, value: str, facts: Collection[str]) -> bool:
    """Say whether a private variable's value is to be replaced wherever it appears."""
    shortest = _SHORTEST_HIDDEN_SECRET if SECRET.search(name) else _SHORTEST_HIDDEN_VALUE
    if len(value) < shortest or os.path.exists(value):
        return False
    return not any(value in fact for fact in facts)


def _any_of(texts: Iterable[str]) -> str:
    """Make a pattern that matches any of the texts, and never matches if there are none."""
    return "|".join(map(re.escape, texts)) or "(?!)"
