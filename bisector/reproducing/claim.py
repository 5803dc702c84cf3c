"""Read a report: the commit that it blames outright, and every other revision that it names."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

from bisector.errors import InputError
from bisector.history import History, Releases
from bisector.history.versions import is_a_development_build, name_in, package_version
from bisector.model import Verdict
from bisector.reproducing.lookup import CommitLookup, ReleaseLookup
from bisector.reproducing.mentions import Mention, cleaned, hashes_in, logged_verdicts, mentions
from bisector.reproducing.owners import Naming
from bisector.reproducing.roles import GITS_VERDICT, HINTED, Guess, Role
from bisector.text import short

MOST_BYTES = 20_000_000
"""A larger report is refused, since it is a log and would be slow to read."""
_SNIFFED_BYTES = 4096
"""UTF-16 has a zero byte within the first so many."""

# Each commit that a report names costs a call of git, so only so many of each sort are used.
_MOST_HINTS = 20
_MOST_CANDIDATES = 100
_MOST_STEPS = 200

_MOST_IN_NOTES = 10
"""The most revisions that the notes list for one reason."""


@dataclass(frozen=True)
class Hint:
    """A revision that a report names and does not blame. Only the probe says how it behaves."""

    commit: str
    word: str
    """How the report writes it."""
    guess: Guess | None = None
    is_suspect: bool = False
    """It may be meant as the culprit, so its parent is worth a try."""
    line: str = ""
    """Where the report has it."""


@dataclass(frozen=True)
class PassedOver:
    """A number that is also one of the driver's releases, and was not taken for it."""

    word: str
    why: str
    line: str


@dataclass(frozen=True)
class Claim:
    """What a report says. If it blames several commits, it has `candidates` and no `claimed`."""

    claimed: str | None = None
    good: str | None = None
    bad: str | None = None
    candidates: tuple[str, ...] = ()
    fixes: tuple[str, ...] = ()
    log: tuple[tuple[str, Verdict], ...] = ()
    """The steps of a pasted `git bisect log`."""
    notes: tuple[str, ...] = ()
    hints: tuple[Hint, ...] = ()
    """The oldest is first."""
    guessed: tuple[Guess, ...] = ()
    """Which of `good` and `bad` rest on nothing but the report's wording."""
    passed_over: tuple[PassedOver, ...] = ()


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


def read_claim(text: str, history: History, naming: Naming | None = None) -> Claim:
    """Work out which commit a report blames, if any, and which other revisions it names."""
    text = cleaned(text)
    lookup = ReleaseLookup(history) if isinstance(history, Releases) else CommitLookup(history)
    steps = {
        Mention("hash", word, "bare", HINTED, subject): verdict
        for verdict, word, subject in logged_verdicts(text)
    }
    known = lookup.hashes(hashes_in(text))
    names = lookup.names()
    naming = (naming or Naming()).with_names(set(map(name_in, names)))
    read = list(mentions(text, known, names, naming, blames_names=isinstance(history, Releases)))
    found = _with_requests_as_commits([m for m in read if not m.passed_over], lookup, known)
    # What is said of `2.0-devel` is not said of 2.0.
    found = [replace(m, role="bare", weight=HINTED) if _is_early(m, names) else m for m in found]
    commits = lookup.resolve([*found, *steps], known)
    log = [(commits[step], verdict) for step, verdict in steps.items() if step in commits]
    log = log[:_MOST_STEPS]
    notes = [*lookup.notes, *_unknown(found, commits, history), *_packaging(found, commits)]
    notes += [
        f"{m.word} was built before that release, which stands for it until the probe has run."
        for m in found
        if m in commits and _is_early(m, names)
    ]
    others = lookup.resolve([m for m in read if m.passed_over], known)
    passed_over = {m.word: PassedOver(m.word, m.passed_over or "", m.line) for m in others}

    def having(role: Role) -> list[str]:
        return list(dict.fromkeys(commits[m] for m in found if m.role == role and m in commits))

    candidates = _candidates(found, commits)
    claimed = candidates[0] if len(candidates) == 1 else None
    # Git listed several candidates. That the repository has only one does not make it the culprit.
    if claimed not in having("claimed") and sum(m.role == "candidate" for m in found) > 1:
        claimed = None
    logged = [commit for commit, _ in log]
    hints = _hints([m for m in found if m in commits and commits[m] != claimed], commits)
    for commit in dict.fromkeys([*candidates[:_MOST_CANDIDATES], *hints, *logged]):
        history.resolve(commit, "--report")  # which brings it into the private clone
    ordered = [hints[commit] for commit in reversed(history.newest_first(hints))]

    ends: dict[Guess, str | None] = {}
    guessed: list[Guess] = []
    sides: tuple[Guess, ...] = "good", "bad"
    for side in sides:
        # A bisection's log starts with its two ends, and outweighs the prose.
        from_log = [commit for commit, verdict in log if verdict == side][:1]
        from_words = [hint.commit for hint in ordered if hint.guess == side]
        ends[side] = _end(from_log or from_words, side, claimed or ends.get("good"), history)
        if ends[side] and not from_log:
            guessed.append(side)
    return Claim(
        claimed=claimed,
        good=ends["good"],
        bad=ends["bad"],
        candidates=tuple(candidates),
        fixes=tuple(commit for commit in having("fix") if commit not in candidates),
        log=tuple(log),
        notes=tuple(dict.fromkeys(notes)),
        hints=tuple(ordered),
        guessed=tuple(guessed),
        passed_over=tuple(passed_over.values())[:_MOST_HINTS],
    )


def _with_requests_as_commits(
    found: list[Mention], lookup: CommitLookup | ReleaseLookup, known: dict[str, str]
) -> list[Mention]:
    """Put its commits in the place of each pull request, and add them to `known`."""
    numbers = list(dict.fromkeys(m.word for m in found if m.kind == "pull"))[:_MOST_IN_NOTES]
    requests = {number: lookup.commits_of_a_request(number) for number in numbers}
    changed = []
    for mention in found:
        commits = requests.get(mention.word, []) if mention.kind == "pull" else []
        known |= {commit: commit for commit in commits}
        role = "candidate" if len(commits) > 1 and mention.role == "claimed" else mention.role
        changed += [replace(mention, kind="hash", word=c, role=role) for c in commits] or [mention]
    return changed


def _is_early(mention: Mention, names: Collection[str]) -> bool:
    """Say whether it is a development build that has no tag or release of its own."""
    word = mention.word
    return mention.kind == "name" and is_a_development_build(word) and word not in names


def _packaging(found: list[Mention], commits: dict[Mention, str]) -> list[str]:
    """Write a note where the report has two packages of one release."""
    packages: dict[str, dict[str, None]] = defaultdict(dict)
    for mention in found:
        if mention in commits and (version := package_version(mention.version or mention.word)):
            packages[commits[mention]][version] = None
    return [
        f"{' and '.join(list(versions)[:_MOST_IN_NOTES])} are packages of one release, so what "
        "differs between them is the packaging, and no commit. On the machine where it fails, "
        "`bisect-driver triage` finds the package; `bisect-driver debian` searches Debian's "
        "versions of it."
        for versions in packages.values()
        if len(versions) > 1
    ]


def _candidates(found: list[Mention], commits: dict[Mention, str]) -> list[str]:
    """List the commits that are blamed. Git's own verdict outweighs prose."""
    blamed = [m for m in found if m.role in ("claimed", "candidate")]
    # A verdict of git's about another project must not let a weaker mention stand in for it.
    most = max((mention.weight for mention in blamed), default=0)
    ours = [m for m in blamed if m in commits and (m.weight == most or most < GITS_VERDICT)]
    # Where the writer doubts git and blames another commit, both are candidates.
    doubted = {commits[m] for m in found if m in commits and m.role == "cleared"}
    if any(commits[m] in doubted for m in ours):
        ours = [m for m in blamed if m in commits]
    return list(dict.fromkeys(commits[m] for m in ours))


def _hints(found: list[Mention], commits: dict[Mention, str]) -> dict[str, Hint]:
    """Make one hint for each commit. A bare number in a log is the first to be left out."""
    by_commit = defaultdict(list)
    for mention in sorted(found, key=lambda m: (m.role == "bare", m.kind == "name")):
        by_commit[commits[mention]].append(mention)
    hints = {}
    for commit, named in list(by_commit.items())[:_MOST_HINTS]:
        roles = {mention.role for mention in named}
        guess: Guess | None = None
        if ("good" in roles) != ("bad" in roles):
            guess = "good" if "good" in roles else "bad"
        is_lone_hash = len(by_commit) == 1 and named[0].kind != "name" and not named[0].version
        is_suspect = bool(roles & {"claimed", "candidate"}) or (is_lone_hash and roles == {"bare"})
        word = named[0].version or named[0].word
        hints[commit] = Hint(commit, word, guess, is_suspect, named[0].line)
    return hints


def _unknown(found: list[Mention], commits: dict[Mention, str], history: History) -> list[str]:
    """Write a note on each revision that the report sets store by, and that the history lacks."""
    lack = "no commit of this repository"
    if isinstance(history, Releases):
        lack = "none of the recipe's releases"
    notes = []
    for mention in found:
        if mention in commits:
            continue
        word = {"svn": "r", "pull": "The request #"}.get(mention.kind, "") + short(mention.word)
        if mention.role in ("claimed", "candidate"):
            notes.append(f"{word} is blamed, but is {lack}.")
        elif mention.role in ("good", "bad"):
            notes.append(
                f"{mention.version or word} seems to be called {mention.role}, but is {lack}."
            )
    return list(dict.fromkeys(notes))[:_MOST_IN_NOTES]


def _end(named: list[str], side: Guess, older: str | None, history: History) -> str | None:
    """Pick the newest good end that lacks `older`, or the oldest bad end that has it."""
    if side == "good":
        lacking = [commit for commit in named if not (older and history.contains(commit, older))]
        return lacking[-1] if lacking else None
    having = [commit for commit in named if older and history.contains(commit, older)]
    # A bad end that lacks the claimed commit refutes the claim, if it fails.
    return next(iter(having or named), None)
