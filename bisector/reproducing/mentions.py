"""Find what a pasted report says of revisions, and the role that its words give each one.

This reads only the text. `lookup` then asks the history which mentions are its revisions.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal

from bisector.history.versions import embedded_hash, name_in
from bisector.installed.package import version_key
from bisector.installed.upgrade_log import changes_in
from bisector.model import Verdict
from bisector.reproducing.owners import Naming, Owners
from bisector.reproducing.roles import GITS_VERDICT, HINTED, RANGE_END, RANGE_START, Cue, Role, cue
from bisector.text import plain

MentionKind = Literal["hash", "svn", "name", "pull"]

_HASH = r"(?<!\w)(?<!\w\.)(?<![0-9a-f]-)(?P<hash>[0-9a-f]{7,64})(?!\w|-[0-9a-f]{4}-)"
_VERSION = (
    r"(?<![\w.+~-])(?<!OpenCL )(?<!OpenCL C )(?:[a-z][\w+-]{0,40}?|\d{1,2}:)??"
    r"\d+[._]\d(?:[\w+~]|[.-](?=\w)){0,80}"
)
_MENTION = re.compile(
    r"(?P<url>(?:https?|git)://[^\s<>\"')\]]{1,500})"
    rf"|(?P<name>{_VERSION})"
    r"|(?P<build>(?:git-|-\d+-g|[+~.]git\.?|\+g)[0-9a-f]{7,40})\b"
    r"|(?:\b(?:r|rL|rev(?:ision)?\.? ?|svn ?r?)|\b(?:trunk|branches/[\w.-]{1,40})@|\bllvm-svn: )"
    r"(?P<svn>\d{3,8})\b"
    rf"|{_HASH}"
    r"|(?:(?<![\w/&])[#!]|\b(?:PR|MR|pull request|merge request) ?[#!]?)(?P<pull>\d{1,7})\b"
    r"|(?<![\w.-])(?P<tag>[a-z][a-z_-]{0,40}\d{1,8}(?:-[a-z]\w{0,20})?)(?![\w-])",
    re.IGNORECASE | re.ASCII,
)
_IN_URL = re.compile(
    r"(?:/commits?/|[?&;](?:id|h|commit_id)=|/\+/|/rG|/changeset/)(?P<hash>[0-9a-f]{7,64})(?!\w)"
    r"|(?:/rL?|[?&;]rev(?:ision)?=)(?P<svn>\d{3,8})\b"
    r"|/(?:tag|tags|download)/(?P<name>[\w.+-]*\d)"
    r"|/[\w.-]+/(?:-/)?(?:pull|merge_requests)/(?P<pull>\d{1,7})(?!\d)",
    re.IGNORECASE,
)
_LABELLED = re.compile(
    r"\[([^\[\]\n]{1,200})\]\((https?://[^\s)]{1,400}/(?:commits?|pull|merge_requests)/\w+)[^\s)]{0,99}\)"
)
_QUOTED = re.compile(r"^[ \t]*(?:[>|][ \t]*)+", re.MULTILINE)
_WRAPPED = re.compile(r"(?<!\w)([0-9a-f]{1,39})=?\n[ \t]*([0-9a-f]{1,39})(?!\w)")
_SUBJECT = re.compile(
    r"[`*_]{0,3}\]?:?\s{0,8}(?:\(\s?[\"\u201c'](.{3,300}?)[\"\u201d']\s?\)"
    r"|[\"\u201c]([^\"\u201d]{8,300})[\"\u201d]|\(([^()\"]{12,300})\))",
    re.DOTALL,
)
_HEADER = re.compile(
    r"(?:\s+is\s+the\s+first\s+'?\w+'?\s+commit\s+commit\s+\w+)?[^\n]{0,200}\n"
    r"(?:[ \t]*(?:Merge|Author|AuthorDate|Commit|CommitDate|Date):.*\n){1,6}\s*(.+)"
)
_NOISE = re.compile(
    r"\s*(?::+[0-7]{6} |index \w+\.\.|tree |parent |Merge: |Change-Id:|Message-I[Dd]:|Bisecting: "
    r"|git-svn-id:|llvm-svn:|\(cherry picked|#\d+ +0x|Part-of:)"
)
_BLAME = re.compile(r"first\W+bad|fixes:|bisect|culprit|caused|introduced|broke|good:|bad:", re.I)
_MESSAGE = re.compile(
    r"[^\n]*\n(?:([ \t]*)(?:Merge|Author|AuthorDate|Commit|CommitDate|Date):.*\n){1,6}"
    r"((?:\n|\1[ \t]{2}.*\n)*)"
)
_VERDICT = re.compile(
    r"\bgit\s+bisect\s+(good|bad|skip|old|new)\s+([0-9a-f]{7,64})\b(?!\s+is\s+the\s)"
    r"|^[^\w\n]{0,9}(good|bad|skip|old|new):\s+\[([0-9a-f]{7,64})\](.*)",
    re.MULTILINE,
)
_LOGGED = re.compile(
    r"(?:bisect\s+(?:good|bad|skip|old|new)\s+|#\s(?:good|bad|skip|old|new):\s+\["
    r"|left\s+to\s+test[^\0]{0,60}\[)\0(?!\s+is\s+the\s)"
)
_ANY_OF = re.compile(r"could\s+be\s+any\s+of:?((?:\s*[-*]?\s*[0-9a-f]{7,64}\b[^\n]*)+)")
_WORDS: dict[str, Verdict] = {
    "good": "good",
    "old": "good",
    "bad": "bad",
    "new": "bad",
    "skip": "skip",
}
_MOST_READ = 1500
"""So many of each kind of word are read in their sentence. After that, only those near blame."""

# How many characters are looked at around a mention. The limits keep a huge report quick to read.
_LINE_BEFORE = 200
_LINE_AFTER = 20
_SENTENCE_BEFORE = 160
_SENTENCE_AFTER = 700
_BLAME_BEFORE = 60
_BLAME_AFTER = 30
_NEIGHBOUR_GAP = 40
"""Mentions that are closer than this may share a role, as in a list."""
_LONGEST_VERDICT = 200
"""Git's words between a culprit's hash and its `Author:` line."""
_LONGEST_MESSAGE = 9000
_UNINDENTED_MESSAGE = 3000
"""A commit message that lost its indent has no visible end, so it is taken to be this long."""
_FULL_HASH = 40
_SHOWN = 60


@dataclass(frozen=True)
class Mention:
    """A word that may name a revision."""

    kind: MentionKind
    word: str
    role: Role
    weight: int
    """How explicit the words around it are. Git's own verdict has the most."""
    subject: str | None = None
    version: str | None = None
    """The version string that the hash was part of, such as `6.0.r843.g3b6e5c4-2`."""
    line: str = field(default="", compare=False)
    passed_over: str | None = None
    """Why it is not taken for the driver's, if it is not."""


def cleaned(text: str) -> str:
    """Remove colours and mail quoting, and join hashes that a line break has split."""
    text = re.sub(r"(?:\^\[|\\e|\\033|\\x1b|\ufffd|\u241b|ESC)\[[0-9;]{0,20}m", "", text)
    text = unicodedata.normalize("NFKC", plain(re.sub(r"\r\n?", "\n", text)))
    text = re.sub("[\u2010\u2011]", "-", text).replace("\u2019", "'")
    text = _QUOTED.sub("", re.sub("[\u200b\ufeff]", "", text))
    text = _LABELLED.sub(lambda link: link[0] if _BLAME.search(link[1]) else link[2], text)
    text = re.sub(r"(?<![\w/.-])[\w.-]{1,60}/[\w.-]{1,60}@(?=[0-9a-f]{7,40}\b)", "", text)
    return _WRAPPED.sub(lambda m: m[1] + m[2] if len(m[1] + m[2]) == _FULL_HASH else m[0], text)


def logged_verdicts(text: str) -> list[tuple[Verdict, str, str | None]]:
    """List the steps of a `git bisect log`, in order: the verdict, the hash and the subject."""
    steps: dict[str, tuple[Verdict, str, str | None]] = {}
    for match in _VERDICT.finditer(text):
        word = match[1] or match[3]
        commit = match[2] or match[4]
        subject = (match[5] or "").strip() or None
        if subject is None and commit in steps:
            _, _, subject = steps[commit]
        steps[commit] = _WORDS[word], commit, subject
    return list(steps.values())


def hashes_in(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[0-9a-fA-F]{7,64}", text)}


def mentions(
    text: str,
    commits: Collection[str],
    names: Collection[str],
    naming: Naming,
    *,
    blames_names: bool,
) -> Iterator[Mention]:
    """Yield each mention in a cleaned text.

    `commits` are its hashes that the history has, and `names` are the history's tags or releases.
    A version can be blamed only where the history is one of releases, as `blames_names` says.
    """
    for listing in _ANY_OF.finditer(text):
        for commit in re.findall(r"(?m)^[^\w\n]*([0-9a-f]{7,64})\b", listing[1]):
            yield Mention("hash", commit, "candidate", GITS_VERDICT)
    text, upgrades = _without_upgrades(text, naming)
    yield from upgrades
    owners = Owners(text, naming)
    previous: Cue | None = None
    used = 0  # the text up to here has given its meaning to earlier mentions
    message_ends = trailers_end = 0  # of the last commit message that was quoted
    range_was_bisected = False
    for match, kind, word in _worth_reading(text, commits, names):
        start, end = match.span()
        line_start = text[max(start - _LINE_BEFORE, 0) : start].rpartition("\n")[2]
        line = line_start + text[start : end + _LINE_AFTER]
        before = text[max(used, start - _SENTENCE_BEFORE) : start]
        after = text[end : end + _SENTENCE_AFTER]
        if _NOISE.match(line) or _LOGGED.search(f"{before}\0{after[:_LINE_AFTER]}"):
            used = end
            continue
        if previous == RANGE_END and range_was_bisected:
            before = f"bisected{before}"
        subject, rest = _subject(before, after)
        found, length = cue(before, rest, previous if start - used < _NEIGHBOUR_GAP else None)
        if found == RANGE_START:
            range_was_bisected = "bisect" in before.lower()
        if kind == "hash" and word.isdigit() and word not in commits:
            continue
        whole_line = _line_at(text, start, end)
        why_not = None
        if kind == "name" and not match["url"] and not (word in names and name_in(word)):
            why_not = owners.why_not(start, end, has_a_role=found.role != "bare")
        elif match["url"] and kind in ("name", "pull") and naming.fields:
            is_ours = naming.is_ours(match["url"])
            why_not = None if is_ours else "the link leads to another project"
        if why_not:
            yield Mention(kind, word, "bare", HINTED, line=whole_line, passed_over=why_not)
            continue
        if kind == "pull" and found.role not in ("claimed", "fix"):
            continue
        # A version leaves its words for a hash that follows: `BAD: Mesa 12.1 (git-abc1234)`.
        if kind != "name" or found in (RANGE_START, RANGE_END) or length:
            previous = found
            used = end
            if rest:
                used += len(after) - len(rest) + length
        version = (match["name"] or match["build"]) if kind == "hash" else None
        is_a_version = kind == "name" or version or re.search(r"\dsvn $", before)
        if found.role in ("claimed", "candidate") and is_a_version and not blames_names:
            found = Cue("bare", HINTED)
        # The culprit's own message tells of other commits.
        a_trailer = start < trailers_end and re.search(r"(?i)fixes:|this reverts", before)
        if found.weight < GITS_VERDICT and (start < message_ends or a_trailer):
            continue
        if found.role in ("claimed", "bad") and (message := _message_after(text, end, found)):
            message_ends = trailers_end = message.end()
            if not message[2].strip():
                trailers_end += _UNINDENTED_MESSAGE
        yield Mention(kind, word, found.role, found.weight, subject, version, whole_line)
        if match["name"] and version and word not in commits and not blames_names:
            # The build's own commit is not here, but the release before it may be.
            yield Mention("name", version, "bare", HINTED, line=whole_line)


def _line_at(text: str, start: int, end: int) -> str:
    before = text[max(start - _SHOWN, 0) : start].rpartition("\n")[2]
    after = text[end : end + _SHOWN].partition("\n")[0]
    return " ".join(f"{before}{text[start:end]}{after}".split())


def _without_upgrades(text: str, naming: Naming) -> tuple[str, list[Mention]]:
    """Take out the lines that list a change of the driver's packages, and read those changes.

    People upgrade into a fault and downgrade out of it, so the newer version is the suspect.
    """
    lines = text.split("\n")
    found: list[Mention] = []
    for number, line in enumerate(lines):
        changes = changes_in(line) if len(found) < _MOST_READ and naming.is_ours(line) else []
        ours = [change for change in changes if naming.is_ours(change.name)]
        for change in ours:
            versions = sorted(filter(None, [change.old, change.new]), key=version_key)
            roles: list[Role] = ["good", "bad"] if len(set(versions)) > 1 else ["bare"]
            shown = f"{change.name}: {change.old or 'absent'} -> {change.new or 'absent'}"
            for version, role in zip(versions, roles, strict=False):
                commit = embedded_hash(version.lower())
                kind: MentionKind = "hash" if commit else "name"
                whole = version if commit else None
                found.append(Mention(kind, commit or version, role, HINTED, None, whole, shown))
        if ours and not _BLAME.search(line):
            lines[number] = ""
    return "\n".join(lines), found


def _message_after(text: str, end: int, found: Cue) -> re.Match[str] | None:
    """Match the header and the message of a commit whose mention ends at `end`."""
    header = end
    if found.weight == GITS_VERDICT:
        verdict, _, _ = text[end : end + _LONGEST_VERDICT].partition("Author:")
        header += len(verdict.rstrip())
    return _MESSAGE.match(text, header, end + _LONGEST_MESSAGE)


def _worth_reading(
    text: str, commits: Collection[str], names: Collection[str]
) -> Iterator[tuple[re.Match[str], MentionKind, str]]:
    """Yield the first words of each kind. A pasted log has too many numbers to read them all."""
    counts: Counter[object] = Counter()
    for match in _MENTION.finditer(text):
        if match["tag"] and match["tag"] not in names:
            continue
        kind, word = _word(match)
        group: tuple[object, ...] = kind, word in commits
        near = max(match.start() - _BLAME_BEFORE, 0), match.end() + _BLAME_AFTER
        if kind == "name" and not word.replace(".", "").isdigit():
            group += ("more than a number",)
        if counts[group] >= _MOST_READ and kind != "name" and _BLAME.search(text, *near):
            group += ("blamed",)
        counts[group] += 1
        if word and counts[group] <= _MOST_READ:
            yield match, kind, word


def _word(match: re.Match[str]) -> tuple[MentionKind, str]:
    """Return the kind and the text of a mention. The text is empty for a link to no commit."""
    if match["url"]:
        inner = list(_IN_URL.finditer(match["url"]))
        if not inner or re.search(r"[;&?]a=(?:tree|blob)|/(?:tree|blob|plain|log)/", match["url"]):
            return "hash", ""
        match = inner[-1]  # Its groups have the same names as those below.
        if match["name"]:
            return "name", match["name"]
    if match["pull"]:
        return "pull", match["pull"]
    if match["svn"]:
        return "svn", match["svn"]
    if match["hash"]:
        return "hash", match["hash"].lower()
    version = match["name"] or match["build"] or match["tag"]
    commit = embedded_hash(version.lower())
    return ("hash", commit) if commit else ("name", version)


def _subject(before: str, after: str) -> tuple[str | None, str]:
    """Return the commit's subject, if it is quoted, and the text that follows it."""
    after = re.sub(r"^[`*_]*\]\([^\s)]*\)", "", after)  # the target of a Markdown link
    if quoted := _SUBJECT.match(after):
        return " ".join(next(filter(None, quoted.groups())).split()), after[quoted.end() :]
    if before.endswith("[") and after.startswith("] "):
        return after[2:].partition("\n")[0].strip(), ""
    if header := _HEADER.match(after):
        return header[1].strip(), after
    return None, after
