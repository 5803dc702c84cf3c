"""Read the claim in a report, and check its commits and their roles against the repository."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from bisector.errors import InputError
from bisector.history import Clone
from bisector.model import Verdict
from bisector.reproducing.mentions import Mention, cleaned, hashes_in, logged_verdicts, mentions
from bisector.reproducing.roles import GITS_VERDICT, HINTED, Role
from bisector.text import short

MOST_BYTES = 20_000_000
"""A larger report is refused, since it is a log and would be slow to read."""
_SNIFFED_BYTES = 4096
"""UTF-16 has a zero byte within the first so many."""

# Each commit that a report names costs a call of git, so only so many of each sort are used.
_MOST_LOOKUPS = 50
_MOST_ENDS = 20
_MOST_CANDIDATES = 100
_MOST_STEPS = 200

_MOST_IN_NOTES = 10
"""The most commits that the notes list for one reason."""


@dataclass(frozen=True)
class Claim:
    """What a report says. If that is ambiguous, it has `candidates` and no `claimed`."""

    claimed: str | None = None
    good: str | None = None
    bad: str | None = None
    candidates: tuple[str, ...] = ()
    fixes: tuple[str, ...] = ()
    log: tuple[tuple[str, Verdict], ...] = ()
    """The steps of a pasted `git bisect log`."""
    notes: tuple[str, ...] = ()
    goods: tuple[str, ...] = ()
    """Every commit that is called good."""


@dataclass
class _Resolver:
    """The look-up of mentions in the user's repository. It fetches from no other."""

    history: Clone
    notes: list[str] = field(default_factory=list)

    def commits(self, words: Collection[str]) -> dict[str, str]:
        """Map each word that git knows as a commit to its full hash."""
        git = self.history.local or self.history.git
        names = [f"{word}^{{commit}}" for word in words]
        lines = git("cat-file", "--batch-check=%(objectname)", lines=names).splitlines()
        return {word: line for word, line in zip(words, lines, strict=True) if line.isalnum()}

    def resolve(self, found: list[Mention], known: dict[str, str]) -> dict[Mention, str]:
        """Map mentions to commits. The weightiest come first, since the look-ups are limited."""
        known = known | self.commits({m.word for m in found if m.kind == "name"})
        keys = {
            mention: f"r{mention.word}" if mention.kind == "svn" else mention.word
            for mention in found
        }
        asked: set[str] = set()
        for mention in sorted(keys, key=lambda each: -each.weight):
            key = keys[mention]
            if len(asked) == _MOST_LOOKUPS:
                break
            findable = mention.kind != "hash" or mention.subject
            if key in known or key in asked or not findable or not mention.weight:
                continue
            asked.add(key)
            if commit := self._look_up(mention):
                known[key] = commit
        return {mention: known[key] for mention, key in keys.items() if key in known}

    def _look_up(self, mention: Mention) -> str | None:
        """Find a version among the tags, or an SVN revision or a lost hash in the messages."""
        git = self.history.local or self.history.git
        if mention.kind == "name":
            tags = git("tag", "--list", f"*{mention.word}").split()
            found = [t for t in tags if re.fullmatch(rf"[A-Za-z_-]*{re.escape(mention.word)}", t)]
            if len(found) != 1:
                return None
            return self.history.resolve(f"refs/tags/{found[0]}", "--report")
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
            head = self.history.resolve("HEAD", "--repo")
            found = [commit for commit in found if self.history.contains(head, commit)] or found
        if len(found) == 1:
            self.notes.append(f"{lead} {short(found[0])}.")
            return found[0]
        if found:
            self.notes.append(f"{lead} one of {', '.join(map(short, found[:_MOST_IN_NOTES]))}.")
        return None


def read_report(name: str) -> str:
    """Read the file, or standard input for `-`."""
    try:
        with open(0 if name == "-" else name, "rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"--report: {name}: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"{name}: over {MOST_BYTES // 10**6} MB; keep the part that matters")
    if b"\0" in content[:_SNIFFED_BYTES]:
        raise InputError(f"{name}:1: not UTF-8 text, but perhaps UTF-16; save it as UTF-8")
    return content.decode("utf-8-sig", errors="replace")


def read_claim(text: str, history: Clone) -> Claim:
    """Work out which commit a report blames, and which it calls good, bad or a fix."""
    text = cleaned(text)
    resolver = _Resolver(history)
    steps = {
        Mention("hash", word, "bare", HINTED, subject): verdict
        for verdict, word, subject in logged_verdicts(text)
    }
    known = resolver.commits(hashes_in(text))
    found = list(mentions(text, known))
    commits = resolver.resolve([*found, *steps], known)
    log = [(commits[step], verdict) for step, verdict in steps.items() if step in commits]
    logged = [commit for commit, _ in log]

    def having(role: Role) -> list[str]:
        return list(dict.fromkeys(commits[m] for m in found if m.role == role and m in commits))

    # A bisection's log starts with its two ends, and outweighs the prose.
    goods = [commit for commit, verdict in log if verdict == "good"][:1] or having("good")
    bads = [commit for commit, verdict in log if verdict == "bad"][:1] or having("bad")
    with_other_roles = {*goods, *bads, *having("fix"), *having("cleared"), *logged}
    candidates = _candidates(found, commits, with_other_roles, resolver.notes)
    claimed = candidates[0] if len(candidates) == 1 else None
    if claimed and not any(m.role in ("claimed", "candidate") for m in found):
        resolver.notes.append(f"{short(claimed)} is not blamed outright, but has no other role.")
    # Git listed several candidates. That the repository has only one does not make it the culprit.
    one_of_several = (
        claimed in having("candidate") and sum(m.role == "candidate" for m in found) > 1
    )
    if one_of_several and claimed not in having("claimed"):
        claimed = None

    goods = goods[:_MOST_ENDS]
    bads = bads[:_MOST_ENDS]
    for commit in (*candidates[:_MOST_CANDIDATES], *goods, *bads, *logged[:_MOST_STEPS]):
        history.resolve(commit, "--report")  # which brings it into the private clone
    good = _end(goods, claimed, history, resolver.notes, "good")
    bad = _end(bads, claimed, history, resolver.notes, "bad")
    return Claim(
        claimed=claimed,
        good=good,
        bad=bad,
        candidates=tuple(candidates),
        fixes=tuple(having("fix")),
        log=tuple(log[:_MOST_STEPS]),
        notes=tuple(dict.fromkeys(resolver.notes)),
        goods=tuple(goods),
    )


def _candidates(
    found: list[Mention], commits: dict[Mention, str], taken: set[str], notes: list[str]
) -> list[str]:
    """List the commits that may be meant as the culprit. Git's own verdict outweighs prose."""
    blamed = [m for m in found if m.role in ("claimed", "candidate")]
    for mention in [m for m in blamed if m not in commits][:_MOST_IN_NOTES]:
        word = f"r{mention.word}" if mention.kind == "svn" else short(mention.word)
        notes.append(f"{word} is blamed, but is no commit of this repository.")
    if blamed:
        # A verdict of git's about another project must not let a weaker mention stand in for it.
        most = max(mention.weight for mention in blamed)
        ours = [m for m in blamed if m in commits and (m.weight == most or most < GITS_VERDICT)]
        # Where the writer doubts git and blames another commit, both are candidates.
        doubted = {commits[m] for m in found if m in commits and m.role == "cleared"}
        if any(commits[m] in doubted for m in ours):
            ours = [m for m in blamed if m in commits]
        return list(dict.fromkeys(commits[m] for m in ours))
    bare = [commits[m] for m in found if m in commits and m.role == "bare"]
    return [commit for commit in dict.fromkeys(bare) if commit not in taken]


def _end(
    named: list[str], claimed: str | None, history: Clone, notes: list[str], role: str
) -> str | None:
    """Pick the nearest good end that lacks the claimed commit, or bad end that has it."""
    fitting = [c for c in named if not claimed or history.contains(c, claimed) == (role == "bad")]
    if named and not fitting and role == "good":
        notes.append(f"{short(named[0])} is called good, but contains the claimed commit.")
        return None
    # A bad end that lacks the claimed commit refutes the claim, if it fails.
    fitting = fitting or named
    for commit in fitting:
        pairs = ((commit, other) if role == "good" else (other, commit) for other in fitting)
        if all(history.contains(*pair) for pair in pairs):
            return commit
    return fitting[0] if fitting else None
