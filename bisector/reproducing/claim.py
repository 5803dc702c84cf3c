"""Read the claim in a report, and check its commits and their roles against the repository."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from bisector.errors import InputError
from bisector.history import Clone
from bisector.model import Verdict
from bisector.reproducing.mentions import Mention, cleaned, hashes_in, logged_verdicts, mentions
from bisector.text import short

MOST_BYTES = 20_000_000
_MOST_LOOKUPS = 50


@dataclass(frozen=True)
class Claim:
    """Without `claimed`, the text was ambiguous, and `candidates` has what it might mean."""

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
    """Nothing is fetched but from the repository that the user named."""

    history: Clone
    notes: list[str] = field(default_factory=list)

    def commits(self, words: Collection[str]) -> dict[str, str]:
        git, names = self.history.local or self.history.git, [f"{w}^{{commit}}" for w in words]
        lines = git("cat-file", "--batch-check=%(objectname)", lines=names).splitlines()
        return {word: line for word, line in zip(words, lines, strict=True) if line.isalnum()}

    def resolve(self, found: list[Mention], known: dict[str, str]) -> dict[Mention, str]:
        """What is blamed is looked up first, since each look reads the whole history."""
        known = known | self.commits({m.word for m in found if m.kind == "name"})
        keys = {
            mention: f"r{mention.word}" if mention.kind == "svn" else mention.word
            for mention in found
        }
        asked: set[str] = set()
        for mention in sorted(keys, key=lambda m: -m.weight):
            key, findable = keys[mention], mention.kind != "hash" or mention.subject
            if (
                key not in known
                and key not in asked
                and findable
                and mention.weight
                and len(asked) < _MOST_LOOKUPS
            ):
                asked.add(key)
                known |= {key: commit} if (commit := self._look_up(mention)) else {}
        return {mention: known[key] for mention, key in keys.items() if key in known}

    def _look_up(self, mention: Mention) -> str | None:
        git = self.history.local or self.history.git
        if mention.kind == "name":
            tags = git("tag", "--list", f"*{mention.word}").split()
            found = [t for t in tags if re.fullmatch(rf"[A-Za-z_-]*{re.escape(mention.word)}", t)]
            return (
                self.history.resolve(f"refs/tags/{found[0]}", "--report")
                if len(found) == 1
                else None
            )
        if mention.kind == "svn":
            pattern = f"^ *(git-svn-id: [^ ]*@{mention.word} |llvm-svn: {mention.word}$)"
            found = git("rev-list", "--all", "--extended-regexp", f"--grep={pattern}").split()
            told = f"r{mention.word} is"
        else:
            subject = mention.subject or ""
            listing = git("log", "--all", "--format=%H %s", "--fixed-strings", f"--grep={subject}")
            pairs = (line.partition(" ") for line in listing.splitlines())
            found = [commit for commit, _, text in pairs if text.split() == subject.split()]
            told = f"{short(mention.word)} is not in the repository. By its subject, it is now"
        if len(found) > 1:
            found = [
                c for c in found if self.history.contains(self.history.resolve("HEAD", "--repo"), c)
            ] or found
        if len(found) > 1:
            self.notes.append(f"{told} one of {', '.join(map(short, found[:10]))}.")
        elif found:
            self.notes.append(f"{told} {short(found[0])}.")
        return found[0] if len(found) == 1 else None


def read_report(name: str) -> str:
    """`-` is standard input."""
    try:
        with open(0 if name == "-" else name, "rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"--report: {name}: {error.strerror}") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"{name}: over {MOST_BYTES // 10**6} MB; keep the part that matters")
    if b"\0" in content[:4096]:
        raise InputError(f"{name}:1: not UTF-8 text, but perhaps UTF-16; save it as UTF-8")
    return content.decode("utf-8-sig", errors="replace")


def read_claim(text: str, history: Clone) -> Claim:
    text, resolver = cleaned(text), _Resolver(history)
    steps = [
        Mention("hash", word, "bare", 1, subject) for _, word, subject in logged_verdicts(text)
    ]
    known = resolver.commits(hashes_in(text))
    found = list(mentions(text, known))
    commits = resolver.resolve([*found, *steps], known)
    words = [verdict for verdict, _, _ in logged_verdicts(text)]
    log = [
        (commits[step], word) for step, word in zip(steps, words, strict=True) if step in commits
    ]

    def having(role: str) -> list[str]:
        return list(dict.fromkeys(commits[m] for m in found if m.role == role and m in commits))

    goods = [commit for commit, word in log if word == "good"][:1] or having("good")
    bads = [commit for commit, word in log if word == "bad"][:1] or having("bad")
    candidates = _candidates(
        found,
        commits,
        {*goods, *bads, *having("fix"), *having("cleared"), *dict(log)},
        resolver.notes,
    )
    claimed = candidates[0] if len(candidates) == 1 else None
    if claimed and (not any(m.role in ("claimed", "candidate") for m in found)):
        resolver.notes.append(f"{short(claimed)} is not blamed outright, but has no other role.")
    if claimed in having("candidate") and claimed not in having("claimed"):
        claimed = claimed if sum(m.role == "candidate" for m in found) == 1 else None
    for commit in filter(
        None, [claimed, *goods[:20], *bads[:20], *candidates[:100], *dict(log[:200])]
    ):
        history.resolve(commit, "--report")
    good = _end(goods, claimed, history, resolver.notes, "good")
    bad = _end(bads, claimed, history, resolver.notes, "bad")
    notes = tuple(dict.fromkeys(resolver.notes))
    return Claim(
        claimed,
        good,
        bad,
        tuple(candidates),
        tuple(having("fix")),
        tuple(log[:200]),
        notes,
        tuple(goods[:20]),
    )


def _candidates(
    found: list[Mention], commits: dict[Mention, str], taken: set[str], notes: list[str]
) -> list[str]:
    """Git's own words outweigh prose. Two claims of one weight are both candidates."""
    blamed = [m for m in found if m.role in ("claimed", "candidate")]
    for mention in [m for m in blamed if m not in commits][:10]:
        word = f"r{mention.word}" if mention.kind == "svn" else short(mention.word)
        notes.append(f"{word} is blamed, but is no commit of this repository.")
    if blamed:
        # A verdict of git's about another project must not let a weaker mention stand in for it.
        most = max(mention.weight for mention in blamed)
        ours = [m for m in blamed if m in commits and (m.weight == most or most < 4)]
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
    """A good end lacks the claimed commit, and a bad one has it. The nearest such is taken."""
    named = named[:20]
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
