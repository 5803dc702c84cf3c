"""The patches that made unbuildable commits build, and which commit gets which."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bisector.history import Clone
from bisector.history.patches import PatchHunk, as_patch, hunks_between
from bisector.history.variants import ConflictError, with_patch
from bisector.layout import InWork
from bisector.storage import read_record, write_record

FORMAT = 1
_MOST_HUNKS_CARRIED = 200
"""Each hunk of a change that does not apply as a whole is tried alone, which takes git a moment."""


@dataclass(frozen=True)
class Repair:
    """Part of an upstream commit, or of its revert, that cures one build error."""

    commit: str
    reverts: bool
    patch: bytes
    error: str
    file: str
    line: str
    """The file and the line of the error, by which another commit is known to need this."""
    carried: bool = field(default=False, compare=False)
    """It makes a driver work that builds without it. It holds for one search, and is not stored."""

    @property
    def name(self) -> str:
        digest = hashlib.sha256(self.patch).hexdigest()
        return f"{'revert-' if self.reverts else ''}{self.commit[:12]}-{digest[:8]}.patch"


class Carried(NamedTuple):
    """A commit whose change the older commits get, or whose revert it and the newer ones get."""

    commit: str
    reverts: bool


@dataclass(frozen=True)
class _Row:
    """A repair as it is stored, with the name of its patch file."""

    commit: str
    reverts: bool
    patch: str
    error: str
    file: str
    line: str


@dataclass(frozen=True)
class _Index:
    repairs: list[_Row]
    builds: dict[str, list[str]]


def repaired_tree(clone: Clone, commit: str, repairs: Sequence[Repair]) -> str | None:
    """Make a commit with the repairs applied. Returns None if one conflicts or changes nothing."""
    for repair in repairs:
        try:
            patched = with_patch(clone, commit, repair.patch, "Repair", "--3way")
        except ConflictError:
            return None
        if clone.tree(patched) == clone.tree(commit):
            return None
        commit = patched
    return commit


def already_has(clone: Clone, commit: str, repair: Repair) -> bool:
    """Say whether the commit's own files are as the repair would leave them."""
    if not repair.reverts and clone.contains(commit, repair.commit):
        return True
    try:
        with_patch(clone, commit, repair.patch, "Undo", "--reverse", "-C0")
    except ConflictError:
        return False
    # Lines that the repair only deletes can be put back anywhere.
    return repaired_tree(clone, commit, [repair]) is None


class RepairBook:
    """The work directory's repairs. Every change is on the disk when its method returns."""

    def __init__(self, work: Path) -> None:
        self._folder = work / InWork.REPAIRS
        self._index = self._folder / "repairs.json"
        index = read_record(self._index, _Index, FORMAT, renewable=True) or _Index([], {})
        learnt = [
            Repair(row.commit, row.reverts, patch, row.error, row.file, row.line)
            for row in index.repairs
            if (patch := self._read(row.patch))
        ]
        self._learnt = {repair.name: repair for repair in learnt}
        self._by_key = index.builds
        self._guesses: dict[str, tuple[Repair, ...]] = {}
        self._carried: dict[tuple[str, tuple[Repair, ...], Carried], tuple[Repair, ...]] = {}

    def __bool__(self) -> bool:
        return bool(self._learnt)

    def path(self, repair: Repair) -> Path:
        """Give the repair's patch file, which is written if need be."""
        path = self._folder / repair.name
        if self._read(repair.name) != repair.patch:
            self._folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(repair.patch)
        return path

    def known_for(self, key: str) -> tuple[Repair, ...] | None:
        """Give the repairs with which the build under this unrepaired key has worked."""
        names = self._by_key.get(key)
        if names is None or not self._learnt.keys() >= set(names):
            return None
        return tuple(self._learnt[name] for name in names)

    def guess_for(self, clone: Clone, commit: str) -> tuple[Repair, ...]:
        """Choose the learnt repairs whose error the commit seems to have too."""
        if commit not in self._guesses:
            chosen: list[Repair] = []
            for repair in self._learnt.values():
                if _may_need(clone, commit, repair) and repaired_tree(
                    clone, commit, [*chosen, repair]
                ):
                    chosen.append(repair)
            self._guesses[commit] = tuple(chosen)
        return self._guesses[commit]

    def carried_to(
        self, clone: Clone, commit: str, applied: tuple[Repair, ...], carried: Carried
    ) -> tuple[Repair, ...]:
        """Give what fits the commit of the carried change, as one repair or as none."""
        if (commit, applied, carried) not in self._carried:
            is_meant = clone.contains(commit, carried.commit) == carried.reverts
            tree = repaired_tree(clone, commit, applied) if is_meant else None
            self._carried[commit, applied, carried] = (
                _what_fits(clone, tree, carried) if tree else ()
            )
        return self._carried[commit, applied, carried]

    def add(self, key: str, repairs: Sequence[Repair]) -> None:
        """Record that these repairs make the build under this unrepaired key work."""
        if not self._learnt.keys() >= {repair.name for repair in repairs}:
            self._learnt |= {repair.name: repair for repair in repairs}
            self._guesses.clear()
        self._by_key[key] = [repair.name for repair in repairs]
        rows = [
            _Row(each.commit, each.reverts, self.path(each).name, each.error, each.file, each.line)
            for each in self._learnt.values()
        ]
        write_record(self._index, _Index(rows, self._by_key), FORMAT)

    def _read(self, name: str) -> bytes | None:
        path = self._folder / name
        return path.read_bytes() if path.is_file() else None


def _may_need(clone: Clone, commit: str, repair: Repair) -> bool:
    """A revert is for commits that have the reverted one, and a fix for those that lack it."""
    if clone.contains(commit, repair.commit) != repair.reverts:
        return False
    return not repair.line or repair.line in (clone.text(commit, repair.file) or "")


def _what_fits(clone: Clone, tree: str, carried: Carried) -> tuple[Repair, ...]:
    """Take the whole change if it applies, and else those of its hunks that do."""
    sides = [clone.parents(carried.commit)[0], carried.commit]
    hunks = hunks_between(clone, *(reversed(sides) if carried.reverts else sides))

    def repair(chosen: list[PatchHunk]) -> Repair:
        removed = [(hunk.file, line) for hunk in chosen for line in hunk.lines("-") if line]
        file, line = removed[0] if removed else ("", "")
        error = "the sanity probe fails"
        return Repair(*carried, as_patch(chosen), error, file, line, carried=True)

    if not repaired_tree(clone, tree, [repair(hunks)]):
        tried = hunks[:_MOST_HUNKS_CARRIED]
        hunks = [hunk for hunk in tried if repaired_tree(clone, tree, [repair([hunk])])]
    return (repair(hunks),) if hunks else ()
