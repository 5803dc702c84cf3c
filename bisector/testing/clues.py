"""Take words from a failure, a probe and a hint, and favour the commits that have them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import log
from pathlib import Path

from bisector.kernels.source import kernel_text
from bisector.model import Observation
from bisector.probing.keys import named_files
from bisector.recipe import Probe
from bisector.text import counted

# The odds that the culprit is among the commits which the words from one source point to.
_ODDS = {"hint": 6.0, "failure": 4.0, "probe": 0.5}
_COMMON_SHARE = 0.25
"""A word that more of the commits have says nothing."""
_MOST_WORDS = 200
_MOST_FRAMES = 12
_LARGEST_SOURCE = 1 << 16
_SHORTEST_PHRASE = 12

_FILE = re.compile(r"[\w./+-]*[\w+-]\.[A-Za-z]\w{0,4}\b")
_IDENTIFIER = re.compile(r"\b(?=\w{4})[A-Za-z_]\w*(?:_|[a-z][A-Z])\w*")
_CALL = re.compile(r"\b([A-Za-z_]\w{2,})\s*\(")
_PHRASE = re.compile(r"[A-Za-z][A-Za-z ,-]+[A-Za-z]")
_HINT_WORD = re.compile(r"[\w./+-]{2,}\w")


@dataclass(frozen=True)
class Clue:
    """A word, and the commits that have it in a file's name, a changed line or their subject."""

    word: str
    source: str
    commits: tuple[str, ...]

    def __str__(self) -> str:
        return f"`{self.word}` from the {self.source} ({counted(len(self.commits), 'commit')})"


def probe_words(probe: Probe, work: Path) -> list[str]:
    """List the functions and names that a probe uses."""
    if "kernel" in probe.plan:
        return _calls_of_launched_kernels(probe)
    words = []
    for file in [*probe.files, *named_files(probe, {}, [work])]:
        if file.is_file() and file.stat().st_size < _LARGEST_SOURCE:
            source = file.read_bytes().decode(errors="replace")
            if "\0" not in source:  # It is not a compiled program.
                words += [*_CALL.findall(source), *_IDENTIFIER.findall(source)]
    return words


def _calls_of_launched_kernels(probe: Probe) -> list[str]:
    """Ask the compiler, so that comments and unused functions give no clues."""
    from bisector.kernels.signature import calls_in, read_program  # libclang is slow to load.

    plan = probe.plan
    path = Path(plan["kernel"])
    if path.suffix == ".spv":
        return []
    program = read_program(path, kernel_text(path), plan["option sets"][0], probe.directory)
    entries = dict.fromkeys(launch["entry"] for launch in plan["cases"])
    kernels = [program.kernels[entry] for entry in entries if entry in program.kernels]
    return [name for kernel in kernels for name in calls_in(kernel) if name not in program.places]


def words_of(
    failure: Observation | None, from_probe: Iterable[str], hints: Sequence[str]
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
    words |= {word: "probe" for word in from_probe if word not in words}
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
        matches = _implements if source == "probe" else _names
        commits += [c for c, names in files.items() if any(matches(word, n) for n in names)]
        commits = list(dict.fromkeys(commits))
        if 0 < len(commits) <= _COMMON_SHARE * size:
            clues.append(Clue(word, source, tuple(commits)))
    return sorted(clues, key=lambda clue: (-_ODDS[clue.source], len(clue.commits)))


def clue_factors(clues: Sequence[Clue], size: int) -> dict[str, float]:
    """Say how much likelier each commit is than one that no clue points to."""
    factors: dict[str, float] = {}
    for source, odds in _ODDS.items():
        rarity = {clue: log(size / len(clue.commits)) for clue in clues if clue.source == source}
        for clue, weight in rarity.items():
            share = odds * weight / sum(rarity.values())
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
