"""Find the files and variables that a command names, since they are part of its key."""

import glob
import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

_VARIABLE = re.compile(r"\$(?:\{(\w+)[^}]*\}|(\w+))")
_OPERATORS = "();<>|&\n"
_WRITES_NEXT = ("tee", "touch", "-o", "--output")


def variables_in(texts: Iterable[str]) -> set[str]:
    return {braced or bare for text in texts for braced, bare in _VARIABLE.findall(text)}


def expand(text: str, values: Mapping[str, str]) -> str:
    """Replace `$NAME` and `${NAME}`, where the value is known. Never used on shell text."""
    return _VARIABLE.sub(lambda match: values.get(match[1] or match[2], match[0]), text)


def files_in(command: str, values: Mapping[str, str], cwd: Path | None) -> list[Path]:
    """The programs that shell text starts, and the existing files among its words.

    What it redirects output to is left out. Without `cwd`, so are relative paths.
    """
    words = _words(command)
    found, written = [], set()
    starts = True
    for previous, word in zip(["", *words], words, strict=False):
        if not word.strip(_OPERATORS):
            starts = not set(word) & set("<>")
            continue
        text = os.path.expanduser(expand(word, values))
        program = shutil.which(text) if starts and "/" not in text and len(text) < 256 else None
        starts = starts and ("=" in word or word in ("exec", "env", "!", "then", "do", "if"))
        for name in [program] if program else {text, text.partition("=")[2]}:
            if cwd is None and not os.path.isabs(name):
                continue
            path = (cwd or Path()) / name
            if previous.endswith(">") or previous in _WRITES_NEXT:
                written.add(path)
            elif os.path.isfile(path) and not path.is_relative_to("/proc"):
                found.append(path)
    return sorted(set(found) - written)


def files_matched(command: str, values: Mapping[str, str], part: str) -> list[Path]:
    """Find the files that a command names with `part` in their absolute paths.

    A word may be a glob or a directory. What output is redirected to is left out.
    """
    words = _words(command)
    found = []
    for previous, word in zip(["", *words], words, strict=False):
        path = os.path.expanduser(expand(word.rpartition("=")[2], values))
        is_output = previous.endswith(">") or previous in _WRITES_NEXT
        if os.path.isabs(path) and part in path and not is_output:
            with suppress(FileNotFoundError):
                found += listed_files([path], Path("/"))
    return found


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        return list(lexer)
    except ValueError:  # A here-document may have an odd quote, which the shell will manage.
        return [word.strip("'\"") for word in command.split()]


def listed_files(patterns: Iterable[str], directory: Path) -> list[Path]:
    """The files that globs and directories stand for. Raises FileNotFoundError for no match."""
    found: list[Path] = []
    for pattern in patterns:
        matches = glob.glob(pattern, root_dir=directory, recursive=True)
        if not matches and not (directory / pattern).exists():
            raise FileNotFoundError(pattern)
        for path in (directory / match for match in matches or [pattern]):
            found += filter(Path.is_file, path.rglob("*") if path.is_dir() else [path])
    return sorted(found)


def digests(files: Iterable[Path]) -> list[str]:
    """The files' content hashes, in order. One that cannot be read counts as its name."""
    found = []
    for path in files:
        try:
            with path.open("rb") as file:
                found.append(hashlib.file_digest(file, "sha256").hexdigest())
        except OSError:
            found.append(str(path))
    return found
