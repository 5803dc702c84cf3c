"""The questions that a bisection asks about history. None of them changes anything."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from functools import cached_property
from os.path import normpath
from time import monotonic

from bisector.errors import InputError
from bisector.history.git import Git, GitError
from bisector.masking import without_credentials
from bisector.model import Commit
from bisector.text import plain

# Reading a range's diffs stops at these limits. Commits that touch many files are not read.
_COMMITS_READ_AT_ONCE = 200
_MOST_FILES_READ = 60
_MOST_CHARACTERS = 50_000_000
_MOST_SECONDS = 15


class Repository:
    """`local` is the user's own repository, where `git` runs in a copy of it."""

    def __init__(self, git: Git, name: str, local: Git | None = None) -> None:
        self.git, self.name, self.local = git, name, local
        self._descriptions: dict[str, str] = {}

    @cached_property
    def is_partial(self) -> bool:
        """Whether reading an old file may have to fetch it."""
        return self.git.holds("config", "--get-regexp", r"^remote\..*\.promisor$", "true")

    @property
    def shallow(self) -> bool:
        return (self.local or self.git)("rev-parse", "--is-shallow-repository") == "true"

    def resolve(self, revision: str, where: str) -> str:
        """The full hash, with the commit present in the clone. `where` is for the error."""
        if revision.startswith("-"):
            raise InputError(f"{where}: {revision!r} looks like an option; give a tag or a hash")
        source = self.local or self.git
        names = [revision] if self.local else [revision, revision.removeprefix("origin/")]
        for name in names:
            # In two steps, since `^{commit}` would become part of a `:/text` search.
            status, found, error = source.attempt("rev-parse", "--verify", name)
            if "refname" in error and "is ambiguous" in error and len(name) < 40:
                raise InputError(
                    f"{where}: {revision!r} names more than one thing in {self.name}; write "
                    f"refs/tags/{revision}, refs/heads/{revision} or a full hash"
                )
            peeled = (
                None if status else source.maybe("rev-parse", "--verify", f"{found}^{{commit}}")
            )
            if peeled and peeled.isalnum():
                self._keep(peeled)
                return peeled
        cure = "check its spelling, or fetch it first"
        if "is ambiguous" in error:
            cure = "several commits start like this, so give more digits"
        elif self.shallow:
            cure = "the clone is shallow, so run `git fetch --unshallow` there"
        raise InputError(f"{where}: unknown revision {revision!r} in {self.name}; {cure}")

    def _keep(self, commit: str) -> None:
        """Make sure that `git` has a commit which `local` has."""

    def between(self, old: str, new: str) -> list[list[str]]:
        """Each commit that `new` has and `old` lacks, with its parents; parents first."""
        text = self.git("rev-list", "--topo-order", "--reverse", "--parents", new, f"^{old}")
        return [line.split() for line in text.splitlines()]

    def related(self, one: str, other: str) -> bool:
        return self.git.holds("merge-base", one, other)

    def contains(self, commit: str, other: str) -> bool:
        return self.git.holds("merge-base", "--is-ancestor", other, commit)

    def merge_base(self, one: str, other: str) -> str | None:
        return self.git.maybe("merge-base", one, other)

    def newest_first(self, commits: Iterable[str]) -> list[str]:
        """Order commits so that each comes before its ancestors, whatever their dates say."""
        wanted = set(commits)
        if len(wanted) < 2:
            return list(wanted)
        base = self.git.maybe("merge-base", "--octopus", *sorted(wanted))
        older = [f"^{parent}" for parent in self.parents(base)] if base else []
        listing = self.git("rev-list", "--date-order", "--stdin", lines=[*sorted(wanted), *older])
        return [commit for commit in listing.split() if commit in wanted]

    def has(self, commit: str, path: str) -> bool:
        return self.git.maybe("rev-parse", "--verify", f"{commit}:{normpath(path)}") is not None

    def text(self, commit: str, path: str) -> str | None:
        """Read a file. One that is there and cannot be read, as in a partial clone, is an error."""
        name = f"{commit}:{normpath(path)}"
        status, text, error = self.git.attempt("cat-file", "blob", name)
        if status and ("promisor" in error or "lazy fetch" in error):
            raise GitError(f"git cannot read {name}: {without_credentials(plain(error))}")
        return None if status else text

    def has_word(self, commit: str, word: str) -> bool:
        """Say whether any text file of the commit has this whole word."""
        return self.git.holds("grep", "--quiet", "-I", "-w", "-F", "-e", word, commit)

    def count_files_with(self, commit: str, words: Sequence[str]) -> Counter[str]:
        """Count the commit's files that have each whole word. A partial clone is not searched."""
        if not words or self.is_partial:
            return Counter()
        search = ("grep", "-I", "-w", "-F", "--only-matching", "--null", "-f", "-", commit)
        found = set(self.git.attempt(*search, lines=words)[1].splitlines())
        return Counter(line.rpartition("\0")[2] for line in found)

    def description(self, commit: str) -> str:
        """Give what a build can learn from git about which commit it is."""
        if commit not in self._descriptions:
            names = [self.git("describe", "--always", *kind, commit) for kind in ([], ["--tags"])]
            tags = [name for name in names if not commit.startswith(name)]
            self._descriptions[commit] = " ".join([commit, *(t.rsplit("-g")[0] for t in tags)])
        return self._descriptions[commit]

    def first_parents(self, commit: str) -> list[str]:
        """`commit`, its first parent, that one's first parent, and so on."""
        return self.git("rev-list", "--first-parent", commit).split()

    def parents(self, commit: str) -> list[str]:
        return self.git("rev-parse", f"{commit}^@").split()

    def time(self, commit: str) -> int:
        """When it was committed."""
        return int(self.git("log", "-1", "--format=%ct", commit))

    def day(self, commit: str) -> date:
        return datetime.fromtimestamp(self.time(commit), UTC).date()

    def landmarks(self, old: str, new: str, paths: Iterable[str]) -> list[str]:
        """List the range's oldest commit and those that touch these files, oldest first."""
        rows = [
            row.split() for row in self.git("rev-list", "--timestamp", new, f"^{old}").splitlines()
        ]
        oldest = [min(rows, key=lambda row: int(row[0]))[1]] if rows else []
        pathspecs = [f":(literal){normpath(path)}" for path in paths]
        if not pathspecs:
            return oldest
        return oldest + self.git("rev-list", "--reverse", new, f"^{old}", "--", *pathspecs).split()

    def as_of(self, tip: str, time: int) -> str:
        """Where the branch stood then, or its first commit if it is younger."""
        found = self.git("rev-list", "-1", "--first-parent", f"--min-age={time}", tip)
        return found or self.first_parents(tip)[-1]

    def tree(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def describe(self, hashes: Iterable[str]) -> dict[str, Commit]:
        wanted = list(hashes)
        if not wanted:
            return {}
        form = "--format=%H%x00%s%x00%an%x00%as"
        fields = self.git("log", "--no-walk", "--stdin", "-z", form, lines=wanted).split("\0")
        rows = (fields[n : n + 4] for n in range(0, len(fields) - 3, 4))
        return {row[0]: Commit(*map(plain, row)) for row in rows}

    def changed_files(self, hashes: Iterable[str]) -> dict[str, list[str]]:
        """What each commit touches. Merges and empty commits are left out."""
        wanted = set(hashes)
        text = self.git("diff-tree", "--stdin", "-r", "-z", "--name-only", lines=wanted)
        changes: dict[str, list[str]] = {}
        files: list[str] = []
        for field in filter(None, text.split("\0")):
            if field in wanted:
                files = changes[field] = []
            else:
                files.append(field)
        return changes

    def change_texts(
        self, hashes: Sequence[str], files: Mapping[str, Sequence[str]]
    ) -> dict[str, str]:
        """Give each commit's subject and changed lines. `files` has what each one touches.

        Only the subjects are given if the diffs would take too long, or would have to be fetched.
        """
        subjects = {name: commit.subject for name, commit in self.describe(hashes).items()}
        if self.is_partial:
            return subjects
        small = [name for name in hashes if 0 < len(files.get(name, ())) <= _MOST_FILES_READ]
        command = ("diff-tree", "--stdin", "--patch", "-U0", "--no-textconv", "--format=%x00%H")
        texts, characters, deadline = dict(subjects), 0, monotonic() + _MOST_SECONDS
        for start in range(0, len(small), _COMMITS_READ_AT_ONCE):
            if characters > _MOST_CHARACTERS or monotonic() > deadline:
                return subjects
            listing = self.git(*command, lines=small[start : start + _COMMITS_READ_AT_ONCE])
            characters += len(listing)
            for entry in listing.split("\0")[1:]:
                name, _, patch = entry.partition("\n")
                if name in texts:
                    lines = patch.splitlines()
                    kept = [
                        line for line in lines if not line.startswith(("diff ", "--- ", "+++ "))
                    ]
                    texts[name] += "\n" + "\n".join(kept)
        return texts
