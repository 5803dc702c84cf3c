"""Find what a pasted report says of revisions, and the role that its words give each one.

This is text alone. Whether a mention is a commit is for the repository to say.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from bisector.model import Verdict
from bisector.reproducing.roles import Cue, Role, cue
from bisector.text import plain

Sort = Literal["hash", "svn", "name"]

_HASH = r"(?<!\w)(?<!\w\.)(?<![0-9a-f]-)(?P<hash>[0-9a-f]{7,64})(?!\w|-[0-9a-f]{4}-)"
_MENTION = re.compile(
    r"(?P<url>(?:https?|git)://[^\s<>\"')\]]{1,500})"
    r"|(?:git-|-\d+-g|[+~.]git\.?|\+g)(?P<version>[0-9a-f]{7,40})\b"
    r"|(?:\b(?:r|rL|rev(?:ision)?\.? ?|svn ?r?)|\b(?:trunk|branches/[\w.-]{1,40})@|\bllvm-svn: )"
    r"(?P<svn>\d{3,8})\b"
    rf"|{_HASH}"
    r"|(?<![\w/-])(?<!\w\.)(?P<name>[A-Za-z_-]{0,24}\d+(?:[._]\d+){1,3}(?:-rc\d+|-branchpoint)?)(?![\w-]|\.\d)",
    re.IGNORECASE,
)
_IN_URL = re.compile(
    r"(?:/commits?/|[?&;](?:id|h|commit_id)=|/\+/|/rG|/changeset/)(?P<hash>[0-9a-f]{7,64})(?!\w)"
    r"|(?:/rL?|[?&;]rev(?:ision)?=)(?P<svn>\d{3,8})\b",
    re.IGNORECASE,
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
_MOST = 1500
"""So many of each kind of word are read in their sentence. After that, only those near blame."""


@dataclass(frozen=True)
class Mention:
    """A word that may name a revision."""

    kind: Sort
    word: str
    role: Role
    weight: int
    """How explicit the words around it are. Git's own verdict has the most."""
    subject: str | None = None


def cleaned(text: str) -> str:
    """Without colours and mail quoting, and with hashes joined again where a line broke them."""
    text = re.sub(r"(?:\^\[|\\e|\\033|\\x1b|\ufffd|\u241b|ESC)\[[0-9;]{0,20}m", "", text)
    text = plain(re.sub(r"\r\n?", "\n", text)).replace("\u00a0", " ").replace("\u2019", "'")
    text = _QUOTED.sub("", re.sub("[\u200b\ufeff]", "", text))
    return _WRAPPED.sub(lambda m: m[1] + m[2] if len(m[1] + m[2]) == 40 else m[0], text)


def logged_verdicts(text: str) -> list[tuple[Verdict, str, str | None]]:
    """The steps of a `git bisect log`, in order: the verdict, the hash and the subject."""
    steps: dict[str, tuple[Verdict, str, str | None]] = {}
    for match in _VERDICT.finditer(text):
        word, commit = match[1] or match[3], match[2] or match[4]
        subject = (match[5] or "").strip() or steps.get(commit, (None,) * 3)[2]
        steps[commit] = _WORDS[word], commit, subject
    return list(steps.values())


def hashes_in(text: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[0-9a-fA-F]{7,64}", text)}


def mentions(text: str, commits: Collection[str]) -> Iterator[Mention]:
    """`text` has been cleaned. `commits` are those of its hashes that the repository has."""
    for listing in _ANY_OF.finditer(text):
        for commit in re.findall(r"(?m)^[^\w\n]*([0-9a-f]{7,64})\b", listing[1]):
            yield Mention("hash", commit, "candidate", 4)
    previous: Cue | None = None
    used = message_ends = trailers_end = 0
    for match, kind, word in _worth_reading(text, commits):
        start, end = match.span()
        line = text[max(start - 200, 0) : start].rpartition("\n")[2] + text[start : end + 20]
        before, after = text[max(used, start - 160) : start], text[end : end + 700]
        if _NOISE.match(line) or _LOGGED.search(f"{before}\0{after[:20]}"):
            used = end
            continue
        subject, rest = _subject(before, after)
        (role, weight), length = cue(before, rest, previous if start - used < 40 else None)
        an_end = role in ("good", "bad")
        any_number = kind == "name" or (kind == "hash" and word.isdigit() and word not in commits)
        if any_number and not an_end:
            continue
        # A version leaves its words for a hash that follows: `BAD: Mesa 12.1 (git-abc1234)`.
        if kind != "name" or weight == 2 or length or previous == ("good", 2):
            previous, used = (role, weight), end + (len(after) - len(rest) + length) * bool(rest)
        a_version = not an_end and (match["version"] or re.search(r"\dsvn $", before))
        # The culprit's own message tells of other commits.
        a_trailer = start < trailers_end and re.search(r"(?i)fixes:|this reverts", before)
        if a_version or (weight < 4 and (start < message_ends or a_trailer)):
            role, weight = "aside", 0
        header = end + len(after[:200].partition("Author:")[0].rstrip()) if weight == 4 else end
        if role in ("claimed", "bad") and (message := _MESSAGE.match(text, header, end + 9000)):
            message_ends = message.end()
            trailers_end = message_ends + 3000 * (not message[2].strip())  # its indent was lost
        yield Mention(kind, word, role, weight, subject)


def _worth_reading(
    text: str, commits: Collection[str]
) -> Iterator[tuple[re.Match[str], Sort, str]]:
    """A pasted log has numbers by the hundred thousand, and reading a sentence is slow."""
    counts: Counter[object] = Counter()
    for match in _MENTION.finditer(text):
        kind, word = _word(match)
        group: tuple[object, ...] = kind, word in commits
        near = max(match.start() - 60, 0), match.end() + 30
        if counts[group] > _MOST and kind != "name" and _BLAME.search(text, *near):
            group += ("blamed",)
        counts[group] += 1
        if word and counts[group] <= _MOST + 1:
            yield match, kind, word


def _word(match: re.Match[str]) -> tuple[Sort, str]:
    """The word is empty for a link to anything but a commit."""
    if match["url"]:
        inner = [*_IN_URL.finditer(match["url"])]
        if not inner or re.search(r"[;&?]a=(?:tree|blob)|/(?:tree|blob|plain|log)/", match["url"]):
            return "hash", ""
        return (
            ("svn", inner[-1]["svn"]) if inner[-1]["svn"] else ("hash", inner[-1]["hash"].lower())
        )
    if match["svn"]:
        return "svn", match["svn"]
    if match["name"]:
        return "name", match["name"]
    return "hash", (match["hash"] or match["version"]).lower()


def _subject(before: str, after: str) -> tuple[str | None, str]:
    """The commit's subject, if it is quoted, and what follows that."""
    after = re.sub(r"^[`*_]*\]\([^\s)]*\)", "", after)  # the target of a Markdown link
    if quoted := _SUBJECT.match(after):
        return " ".join(next(filter(None, quoted.groups())).split()), after[quoted.end() :]
    if before.endswith("[") and after.startswith("] "):
        return after[2:].partition("\n")[0].strip(), ""
    header = _HEADER.match(after)
    return header and header[1].strip(), after
