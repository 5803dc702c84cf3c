"""Take words from a failure, a kernel and a hint, and favour the commits that have them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import log
from pathlib import Path

from bisector.kernels.source import kernel_text
from bisector.model import Observation
from bisector.recipe import Probe
from bisector.text import counted

# The odds that the culprit is among the commits which the words from one source point to.
_ODDS = {"hint": 6.0, "failure": 4.0, "kernel": 0.5}
_COMMON_SHARE = 0.25
"""A word that more of the commits have says nothing."""
_MOST_WORDS = 200
_MOST_FRAMES = 12
_FEW_FILES = 5
_MOST_FILES = 50
"""A word counts fully if so few of the project's files have it, and not at all with more."""
_SHORTEST_PHRASE = 12

_FILE = re.compile(r"[\w./+-]*[\w+-]\.[A-Za-z]\w{0,4}\b")
_IDENTIFIER = re.compile(r"\b(?=\w{4})[A-Za-z_]\w*(?:_|[a-z][A-Z])\w*")
_IN_EVERY_KERNEL = re.compile(r"get_(global|local|group|num|work)_\w+|__\w+|as_\w+")
_PHRASE = re.compile(r"[A-Za-z][A-Za-z ,-]+[A-Za-z]")
_HINT_WORD = re.compile(r"[\w./+-]{2,}\w")


@dataclass(frozen=True)
class Clue:
    """A word, and the commits that have it in a file's name, a changed line or their subject."""

    word: str
    source: str
    commits: tuple[str, ...]
    rarity: float = 1.0
    """It is less than 1 for a word that many of the project's files have."""

    def __str__(self) -> str:
        return f"`{self.word}` from the {self.source} ({counted(len(self.commits), 'commit')})"


def built_ins_of(probe: Probe) -> list[str]:
    """List the built-in functions that a kernel probe calls, less those that every kernel does.

    The compiler is asked, so that comments and unused functions give no clues.
    """
    from bisector.kernels.signature import calls_in, read_program  # libclang is slow to load.

    plan = probe.plan
    path = Path(plan.get("kernel", ""))
    if "kernel" not in plan or path.suffix == ".spv":
        return []
    program = read_program(path, kernel_text(path), plan["option sets"][0], probe.directory)
    entries = dict.fromkeys(launch["entry"] for launch in plan["cases"])
    kernels = [program.kernels[entry] for entry in entries if entry in program.kernels]
    called = (name for kernel in kernels for name in calls_in(kernel))
    return [n for n in called if n not in program.places and not _IN_EVERY_KERNEL.fullmatch(n)]


def words_of(
    failure: Observation | None, built_ins: Iterable[str], hints: Sequence[str]
) -> dict[str, str]:
    """List the words to look for, each with its source."""
    words = {word: "hint" for hint in hints for word in _HINT_WORD.findall(hint)}
    if failure:
        frames = (failure.backtrace or "").splitlines()[:_MOST_FRAMES]
        text = "\n".join([failure.symptom.detail, *frames])
        phrases = _PHRASE.findall(failure.symptom.detail)
        found = [*_FILE.findall(text), *_IDENTIFIER.findall(_FILE.sub(" ", text))]
        found += [phrase for phrase in phrases if len(phrase) >= _SHORTEST_PHRASE]
        words = dict.fromkeys(found, "failure") | words
    words |= {word: "kernel" for word in built_ins if word not in words}
    return dict(list(words.items())[:_MOST_WORDS])


def find_clues(
    words: Mapping[str, str],
    files: Mapping[str, Sequence[str]],
    texts: Mapping[str, str],
    size: int,
) -> list[Clue]:
    """Find the words that only a few of the range's `size` commits have, the rarest first.

    `files` has the files that each commit touches, and `texts` its subject and changed lines.
    """
    clues = []
    lowered = {commit: text.lower() for commit, text in texts.items()}
    for word, source in words.items():
        whole = re.compile(rf"(?<![a-z0-9]){re.escape(word.lower())}(?![a-z0-9])")
        commits = [c for c, text in lowered.items() if word.lower() in text and whole.search(text)]
        matches = _implements if source == "kernel" else _names
        commits += [c for c, names in files.items() if any(matches(word, n) for n in names)]
        commits = list(dict.fromkeys(commits))
        if 0 < len(commits) <= _COMMON_SHARE * size:
            clues.append(Clue(word, source, tuple(commits)))
    return sorted(clues, key=lambda clue: (-_ODDS[clue.source], len(clue.commits)))


def weighed_by_rarity(clues: Sequence[Clue], files_with: Mapping[str, int]) -> list[Clue]:
    """Weaken or drop the clues that are all over the project. The user's hints stay as they are."""
    kept = []
    for clue in clues:
        files = 0 if clue.source == "hint" else files_with.get(clue.word, 0)
        if files <= _MOST_FILES:
            kept.append(replace(clue, rarity=_FEW_FILES / max(files, _FEW_FILES)))
    return kept


def clue_factors(clues: Sequence[Clue], size: int) -> dict[str, float]:
    """Say how much likelier each commit is than one that no clue points to."""
    factors: dict[str, float] = {}
    for source, odds in _ODDS.items():
        weights = {clue: log(size / len(clue.commits)) for clue in clues if clue.source == source}
        for clue, weight in weights.items():
            share = odds * clue.rarity * weight / sum(weights.values())
            for commit in clue.commits:
                factors[commit] = factors.get(commit, 1.0) + share * size / len(clue.commits)
    return factors


def _implements(function: str, file: str) -> bool:
    """Say whether a file is named after a function, as `sqrt.cl` and `clFlush.c` are."""
    return file.rpartition("/")[2].startswith(f"{function}.")


def _names(word: str, file: str) -> bool:
    """Say whether a word is this file's path, as seen from anywhere, or a part of that path."""
    word = word.lstrip("./")
    return f"/{word}".endswith(f"/{file}") or f"/{word}/" in f"/{file}/"
