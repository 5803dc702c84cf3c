"""Make commits that are not in the history: a revert, a patch, or some of a commit's hunks.

They are real commits in the private clone, so the store and the workers need no special case.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bisector.history.clone import Clone
from bisector.history.git import Git
from bisector.text import plain

_AUTHOR = {"NAME": "bisect-driver", "EMAIL": "bisect-driver@localhost", "DATE": "@0 +0000"}
_RANGES = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_ERROR_LINES = 3
"""Git ends with the reason why a patch does not apply, so only its last lines are shown."""


class ConflictError(Exception):
    """The change does not apply. The message says where."""


@dataclass(frozen=True)
class Hunk:
    """Adjacent changed lines, a change of mode, or all of a file that is new, gone or binary."""

    file: str
    header: bytes
    body: bytes
    old: tuple[int, int] | None
    """The first line and the count before the commit. None for a whole file."""
    new: tuple[int, int]

    @property
    def lines(self) -> list[int]:
        """Give the first and last line after the commit. A deletion gives the line before it."""
        first = max(self.new[0], 1)
        return [first, first + max(self.new[1] - 1, 0)]


def with_patch(clone: Clone, base: str, patch: bytes, subject: str, *options: str) -> str:
    """Commit `patch` on top of `base`, and give the hash. Raises ConflictError.

    The same arguments always give the same hash.
    """
    with TemporaryDirectory(dir=clone.path) as folder:
        git = _reproducible_git(clone, base, GIT_INDEX_FILE=f"{folder}/index")
        (file := Path(folder, "patch")).write_bytes(patch)
        git("read-tree", base)
        status, _, error = git.attempt("apply", "--cached", "--whitespace=nowarn", *options, file)
        if status:
            clashing = {
                row.partition("\t")[2] for row in git("ls-files", "--unmerged").splitlines()
            }
            said = plain(error).replace(str(file), "the patch").replace("error: ", "").splitlines()
            raise ConflictError(
                f"in {', '.join(sorted(clashing))}" if clashing else "; ".join(said[-_ERROR_LINES:])
            )
        return git("commit-tree", "--no-gpg-sign", "-p", base, "-m", subject, git("write-tree"))


def reverted(clone: Clone, base: str, commit: str) -> str:
    """Revert `commit` on top of `base`, and give the hash. Raises ConflictError.

    A merge is undone against its first parent.
    """
    parent, subject = clone.parents(commit)[0], f"Revert {commit}"
    try:
        return with_patch(clone, base, diff(clone, commit, parent), subject, "--3way")
    except ConflictError:
        # A merge follows renames, as `git revert` does. It needs git 2.38.
        git = _reproducible_git(clone, base)
        sides = [
            git("commit-tree", "--no-gpg-sign", "-p", commit, "-m", ".", f"{c}^{{tree}}")
            for c in (base, parent)
        ]
        if (tree := git.maybe("merge-tree", "--write-tree", *sides)) is None:
            raise
        return git("commit-tree", "--no-gpg-sign", "-p", base, "-m", subject, tree)


def _reproducible_git(clone: Clone, base: str, **variables: str) -> Git:
    """Give a `Git` with a fixed author and fixed dates, so that its commits' hashes repeat."""
    env = {f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in _AUTHOR.items()}
    # The date is the base's, since a stack's other projects are chosen by this commit's date.
    env["GIT_COMMITTER_DATE"] = f"@{clone.time(base)} +0000"
    return Git(clone.path, {**clone.git.env, **env, **variables})


def hunks_of(clone: Clone, commit: str) -> list[Hunk]:
    """Split a commit into hunks. They have no context lines, so nearby changes stay apart."""
    parent, hunks = clone.parents(commit)[0], []
    names = clone.git("diff-tree", "-r", "-z", "--name-only", parent, commit).split("\0")[:-1]
    sections: list[bytes] = []
    for part in re.split(rb"(?m)^(?=diff --git )", diff(clone, parent, commit, "-U0"))[1:]:
        # A file that becomes a link has two sections.
        if sections and sections[-1].partition(b"\n")[0] == part.partition(b"\n")[0]:
            sections[-1] += part
        else:
            sections.append(part)
    for name, section in zip(names, sections, strict=True):
        header, *parts = re.split(rb"(?m)^(?=@@ )", section)
        ranges = [
            [int(n or 1) for n in match.groups()] for p in parts if (match := _RANGES.match(p))
        ]
        if not parts or re.search(rb"(?m)^(?:new|deleted) file|^index .* 160000", header):
            new = (ranges[-1][2], ranges[-1][3]) if ranges else (1, 1)
            hunks.append(Hunk(name, header, b"".join(parts), None, new))
            continue
        if mode := re.search(rb"(?m)^old mode .*\nnew mode .*\n", header):
            hunks.append(Hunk(name, header.partition(b"\n")[0] + b"\n", mode[0], None, (1, 1)))
            header = header.replace(mode[0], b"")
        for part, (old, removed, first, added) in zip(parts, ranges, strict=True):
            hunks.append(
                Hunk(name, header, part.partition(b"\n")[2], (old, removed), (first, added))
            )
    return hunks


def with_hunks(clone: Clone, commit: str, hunks: Sequence[Hunk]) -> str:
    """Commit only these hunks on top of the commit's parent, and give the hash.

    The hunks must be in the order of `hunks_of`. Raises ConflictError.
    """
    patch, header, shift = b"", b"", 0
    for hunk in hunks:
        if hunk.header != header:
            patch, header, shift = patch + hunk.header, hunk.header, 0
        if hunk.old:
            # With no context, git relies on line numbers, so count only the hunks that are kept.
            line, removed = hunk.old
            added = hunk.new[1]
            first = line + shift
            # In a diff, an empty range has the number of the line before it.
            if removed == 0:
                first += 1
            if added == 0:
                first -= 1
            patch += b"@@ -%d,%d +%d,%d @@\n" % (line, removed, first, added)
            shift += added - removed
        patch += hunk.body
    subject = f"Some hunks of {commit}"
    return with_patch(clone, clone.parents(commit)[0], patch, subject, "--unidiff-zero")


def diff(clone: Clone, old: str, new: str, *options: str) -> bytes:
    """Give the patch from one commit to another, byte for byte."""
    with TemporaryDirectory(dir=clone.path) as folder:
        file = Path(folder, "diff")
        options += ("--binary", "--full-index", "--no-renames", f"--output={file}")
        clone.git("diff-tree", "--patch", *options, old, new)
        return file.read_bytes()
