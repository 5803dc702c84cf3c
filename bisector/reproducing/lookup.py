"""Find the commit or the release that each of a report's words stands for."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from bisector.history import Clone, Releases
from bisector.history.versions import (
    ReleaseNumber,
    is_plain_release,
    release_number,
    written_numbers,
)
from bisector.reproducing.mentions import Mention
from bisector.text import short

_MOST_LOOKUPS = 50
"""Each search of the commits' messages costs a call of git."""
_MOST_IN_A_NOTE = 10
_FEWEST_PARTS = 3


class ReleaseLookup:
    """The look-up of mentions in a list of releases."""

    def __init__(self, history: Releases) -> None:
        self.notes: list[str] = []
        self._versions = history.versions
        self._by_number = {release_number(version): version for version in history.versions}

    def hashes(self, words: Collection[str]) -> dict[str, str]:
        return {}

    def names(self) -> Collection[str]:
        return self._versions

    def commits_of_a_request(self, number: str) -> list[str]:
        return []

    def resolve(self, found: Sequence[Mention], known: dict[str, str]) -> dict[Mention, str]:
        releases = {mention: self._release(mention) for mention in found}
        return {mention: release for mention, release in releases.items() if release}

    def _release(self, mention: Mention) -> str | None:
        """Take the longest version that the word holds, or else the last with its number."""
        word = mention.version or mention.word
        if mention.kind == "pull":
            return None
        held = [version for version in self._versions if _holds(word, version)]
        if held:
            return max(held, key=len)
        number = release_number(word) if mention.kind == "name" else None
        if number is None:
            return None
        return self._by_number.get(number) or _completed(word, self._versions, self.notes)


def _completed(word: str, releases: Iterable[str], notes: list[str]) -> str | None:
    """Find the release of a version that is printed without its last part."""
    written = written_numbers(word)
    if len(written) < _FEWEST_PARTS:
        return None
    fitting = [release for release in releases if written_numbers(release)[:-1] == written]
    if len(set(map(written_numbers, fitting))) > 1:
        fitting.sort(key=written_numbers)
        names = ", ".join(fitting[:_MOST_IN_A_NOTE])
        notes.append(
            f"{word} may be any of {names}. The last stands for it until the probe has run."
        )
    return fitting[-1] if fitting else None


def _holds(word: str, version: str) -> bool:
    """Say whether the word is this version, apart from a package's name, an epoch or a suffix."""
    bare = version.rpartition(":")[2]
    if bare not in word:
        return False
    return re.fullmatch(rf"(?:.*[:_]|.*[a-z]-|v)?{re.escape(bare)}(?:_.*)?", word) is not None


class CommitLookup:
    """The look-up of mentions in the user's repository. It fetches from no other."""

    def __init__(self, history: Clone) -> None:
        self.notes: list[str] = []
        self._history = history
        self._git = history.local or history.git

    def hashes(self, words: Collection[str]) -> dict[str, str]:
        """Map each word that git knows as a commit to its full hash."""
        names = [f"{word}^{{commit}}" for word in words]
        lines = self._git("cat-file", "--batch-check=%(objectname)", lines=names).splitlines()
        return {word: line for word, line in zip(words, lines, strict=True) if line.isalnum()}

    def names(self) -> Collection[str]:
        return self._tags

    def commits_of_a_request(self, number: str) -> list[str]:
        """Find what a pull or merge request brought in, by the marks that the forges leave."""
        squashed = rf"\(#{number}\)$|^Part-of: .*/merge_requests/{number}>?$"
        merged = f"^Merge pull request #{number} |^See merge request .*!{number}$"
        query = ("log", "--all", "--extended-regexp", "--format=%H %P%x00%s")
        found: dict[str, None] = {}
        for line in self._git(*query, f"--grep={squashed}|{merged}").splitlines():
            hashes, _, subject = line.partition("\0")
            commit, *parents = hashes.split()
            if len(parents) > 1:
                brought = self._git("rev-list", "--no-merges", f"{parents[0]}..{commit}")
                found |= dict.fromkeys(brought.split())
            elif not subject.startswith("Revert "):
                found[commit] = None
        head = self._history.resolve("HEAD", "--repo")
        commits = list(found)[:_MOST_LOOKUPS]
        on_head = [c for c in commits if self._git.holds("merge-base", "--is-ancestor", c, head)]
        return on_head or commits

    def resolve(self, found: Sequence[Mention], known: dict[str, str]) -> dict[Mention, str]:
        """Map mentions to commits. The weightiest come first, since the look-ups are limited."""
        known = dict(known)
        asked: set[str] = set()
        commits = {}
        for mention in sorted(found, key=lambda each: -each.weight):
            key = {"svn": "r", "pull": "#"}.get(mention.kind, "") + mention.word
            is_findable = mention.kind == "svn" or (mention.kind == "hash" and mention.subject)
            if key not in known and key not in asked and is_findable and len(asked) < _MOST_LOOKUPS:
                asked.add(key)
                if commit := self._in_messages(mention):
                    known[key] = commit
            commit = self._tagged(mention.word) if mention.kind == "name" else known.get(key)
            if commit:
                commits[mention] = commit
        return commits

    @cached_property
    def _tags(self) -> dict[str, str]:
        names = self._git("for-each-ref", "--format=%(refname)", "refs/tags").split()
        commits = self.hashes(names)
        return {name.removeprefix("refs/tags/"): commit for name, commit in commits.items()}

    @cached_property
    def _plain_tags(self) -> list[str]:
        return list(filter(is_plain_release, self._tags))

    @cached_property
    def _tags_by_number(self) -> dict[ReleaseNumber | None, list[str]]:
        """Index the tags of releases. Those that are named as most are come first."""
        tags = self._plain_tags
        styles = Counter(map(_style, tags))
        index = defaultdict(list)
        for tag in sorted(tags, key=lambda tag: -styles[_style(tag)]):
            index[release_number(tag)].append(tag)
        return dict(index)

    def _tagged(self, word: str) -> str | None:
        """Find a tag by its name, or by the number of a version such as `1:22.3.6-1+deb12u1`."""
        if word in self._tags:
            return self._tags[word]
        tags = self._tags_by_number.get(release_number(word), [])
        if not tags and (tag := _completed(word, self._plain_tags, self.notes)):
            tags = [tag]
        alike = [tag for tag in tags if _style(tag) == _style(word)]
        return self._tags[(alike or tags)[0]] if tags else None

    def _in_messages(self, mention: Mention) -> str | None:
        """Find an SVN revision, or by its subject a commit whose hash is lost."""
        git = self._git
        if mention.kind == "svn":
            pattern = f"^ *(git-svn-id: [^ ]*@{mention.word} |llvm-svn: {mention.word}$)"
            found = git("rev-list", "--all", "--extended-regexp", f"--grep={pattern}").split()
            return self._choose(found, f"r{mention.word} is")
        subject = mention.subject or ""
        listing = git("log", "--all", "--format=%H %s", "--fixed-strings", f"--grep={subject}")
        pairs = (line.partition(" ") for line in listing.splitlines())
        found = [commit for commit, _, text in pairs if text.split() == subject.split()]
        lead = f"{short(mention.word)} is not in the repository. By its subject, it is now"
        return self._choose(found, lead)

    def _choose(self, found: list[str], lead: str) -> str | None:
        """Return the one commit that fits, or the one on HEAD, and add a note that says so."""
        if len(found) > 1:
            head = self._history.resolve("HEAD", "--repo")
            found = [commit for commit in found if self._history.contains(head, commit)] or found
        if len(found) == 1:
            self.notes.append(f"{lead} {short(found[0])}.")
            return found[0]
        if found:
            listed = ", ".join(map(short, found[:_MOST_IN_A_NOTE]))
            self.notes.append(f"{lead} one of {listed}.")
        return None


def _style(tag: str) -> str:
    """Give what comes before the number, such as `mesa-`."""
    return re.split(r"\d", tag, maxsplit=1)[0]
