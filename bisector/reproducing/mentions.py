"""Find what a pasted report says of revisions, and the role that its words give each one.

This is text alone. Whether a mention is a commit is for the repository to say.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from bisector.model import Verdict
from bisector.text import plain

Role = Literal["claimed", "candidate", "good", "bad", "fix", "version", "other"]

_HASH = r"(?<![\w.])(?<![0-9a-f]-)(?P<hash>[0-9a-f]{7,64})(?!\w|-[0-9a-f]{4}-)"
_MENTION = re.compile(
    r"(?P<url>(?:https?|git)://[^\s<>\"')\]]{1,500})"
    r"|(?:git-|-\d+-g|[+~.]git\.?|\+g)(?P<version>[0-9a-f]{7,40})\b"
    r"|(?:\b(?:r|rL|rev(?:ision)?\.? ?|svn ?r?)|\b(?:trunk|branches/[\w.-]{1,40})@|\bllvm-svn: )"
    r"(?P<svn>\d{3,8})\b"
    rf"|{_HASH}"
    r"|(?<![\w./-])(?P<name>[A-Za-z_-]{0,24}\d+(?:[._]\d+){1,3}(?:-rc\d+|-branchpoint)?)(?![\w-])",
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
    r"(?: is the first '?\w+'? commit\s+commit \w+)?[^\n]{0,200}\n"
    r"(?:[ \t]*(?:Merge|Author|AuthorDate|Commit|CommitDate|Date):.*\n){1,6}\s*(.+)"
)
_NOISE = re.compile(
    r"\s*(?::+[0-7]{6} |index \w+\.\.|tree |parent |Merge: |Change-Id:|Message-I[Dd]:|Bisecting: "
    r"|\[[0-9a-f]{40,64}\] |git-svn-id:|llvm-svn:|\(cherry picked|#\d+ +0x|Part-of:)"
)
_COMMIT_WORDS = r"(?:\W|\b(?:the|a|this|is|was|seems|appears|to|be|commit|rev|revision|hash|at|in|"
_COMMIT_WORDS += (
    r"following|upstream|known|down|it|as|version|tag|release|one|sha|id|change|git)\b)*$"
)
_BEFORE: dict[str, tuple[Role, int]] = {
    r"\b(?:not|n't|never|rather than|instead of)(?: \w+){0,2}?(?: (?:by|to))?": ("other", 0),
    r"\b(?:parent of|before|prior to|predecessor of)": ("other", 0),
    r"first\W+(?:bad|broken|failing)|culprit|\b(?:offending|guilty|breaking)": ("claimed", 3),
    r"\bfixes:": ("claimed", 2),
    r"first\W+fixed|\b(?:fix(?:ed|es)?|resolved|cured|addressed|solved|reverted|closed|gone)"
    r"(?: \w+){0,2}?(?: (?:by|in|with|as|since|after|via))|\bfix": ("fix", 2),
    r"\bbisect\w*(?: \w+){0,5}?(?: (?:to|at|on))|\bbisect\w*(?: (?:says|blames|gives|gave|found|"
    r"shows|result|identified))?|\b(?:introduced|caused|broken|broke|regress\w+|triggered|started)"
    r"(?: \w+){0,2}?(?: (?:by|in|with|since|from|after))|\bblames?|\breverting": ("claimed", 2),
    r"\b(?:not work\w*|n't work|no longer works)(?: \w+){0,2}?(?: (?:with|on|at|in))": ("bad", 1),
    r"\b(?:good|working|works|worked|passes|passed|passing|fine|ok)(?: (?:with|on|for me))?": (
        "good",
        1,
    ),
    r"\b(?:bad|broken|fails|failed|failing|crashes|hangs)(?: (?:with|on))?": ("bad", 1),
}
_AFTER: dict[str, tuple[Role, int]] = {
    r"(?:is|was|as) (?:not|n't|innocent|unrelated)|(?:isn't|wasn't|did not|didn't)": ("other", 0),
    r"is\s+the\s+first\s+'?(?:bad|new|broken)'?\s+commit": ("claimed", 4),
    r"is\s+the\s+first\s+'?(?:fixed|good)'?": ("fix", 4),
    r"(?:is|was|seems to be|looks like|as)\s+the\s+(?:culprit|cause|first\s+bad|offend\w+)"
    r"|(?:broke|breaks|introduce[sd]|cause[sd]|regressed|is to blame)\b": ("claimed", 2),
    r"(?:fixe[sd]|resolve[sd]|cure[sd]|should fix|is the fix|reverts)\b": ("fix", 2),
    r"(?:is |was |still |\W )*(?:good|works|worked|passes|fine|ok)\b": ("good", 1),
    r"(?:is |was |still |\W )*(?:bad|broken|fails|failed|crashes|hangs)\b": ("bad", 1),
}
_BEFORE_RULES = [(re.compile(f"(?:{k}){_COMMIT_WORDS}", re.I), v) for k, v in _BEFORE.items()]
_AFTER_RULES = [
    (re.compile(rf"[`*_)\]>]*[ \t]*\n?[ \t]*(?:{k})", re.I), v) for k, v in _AFTER.items()
]
_CUE = re.compile(r"bad|good|fix|bisect|culprit|work|fail|pass|cause|brok|regress|introduc", re.I)
_VERDICT = re.compile(
    r"^\W*git\s+bisect\s+(good|bad|skip|old|new)\s+([0-9a-f]{7,64})\b"
    r"|^\W*(good|bad|skip|old|new):\s+\[([0-9a-f]{7,64})\](.*)",
    re.MULTILINE,
)
_ANY_OF = re.compile(r"could\s+be\s+any\s+of:?((?:\s*[-*]?\s*[0-9a-f]{7,64}\b[^\n]*)+)")
_ENDS_SENTENCE = re.compile(r"[.!?;]\s|\n\s*\n(?!\s*\Z)")
_WORDS: dict[str, Verdict] = {
    "good": "good",
    "old": "good",
    "bad": "bad",
    "new": "bad",
    "skip": "skip",
}
_MOST_MENTIONS = 20_000


@dataclass(frozen=True)
class Mention:
    """A word that may name a revision."""

    kind: Literal["hash", "svn", "name"]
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


def mentions(text: str) -> Iterator[Mention]:
    """`text` has been cleaned."""
    for listing in _ANY_OF.finditer(text):
        for commit in re.findall(r"^\W*([0-9a-f]{7,64})\b", listing[1], re.MULTILINE):
            yield Mention("hash", commit, "candidate", 4)
    previous, count, message_ends = 0, 0, 0
    for match in _MENTION.finditer(text):
        start, end = match.span()
        kind, word, weak = _word(match)
        before = text[max(previous, start - 160) : start]
        previous = end if word and kind != "name" else previous
        line = text[max(start - 200, 0) : start].rpartition("\n")[2] + text[start : end + 20]
        if not word or _NOISE.match(line) or _VERDICT.match(line):
            continue
        after = text[end : end + 700]
        if (weak or count > _MOST_MENTIONS) and not _CUE.search(before[-60:] + after[:40]):
            continue
        if (count := count + 1) > 2 * _MOST_MENTIONS and "first" not in before + after[:40]:
            continue
        subject, rest = _subject(before, after)
        role, weight = _role(before, rest)
        if match["version"] and role not in ("good", "bad"):
            role, weight = "version", 0
        if kind == "name" and role not in ("good", "bad"):
            continue
        # The message of a quoted commit tells of other commits.
        if start < message_ends and weight < 4:
            role, weight = "other", 0
        if header := re.match(
            r"[^\n]*\n(?:\S.*\n){1,6}\n(?:    .*\n|\n(?=    ))+", text[end : end + 8000]
        ):
            message_ends = end + header.end() if "Author" in header[0] else message_ends
        yield Mention(kind, word, role, weight, subject)


def _word(match: re.Match[str]) -> tuple[Literal["hash", "svn", "name"], str, bool]:
    """The kind and the word, and whether it is as likely to be any number."""
    if match["url"]:
        inner = [*_IN_URL.finditer(match["url"])]
        if not inner or re.search(r"[;&?]a=(?:tree|blob)|/(?:tree|blob|plain|log)/", match["url"]):
            return "hash", "", True
        last = inner[-1]
        return ("svn", last["svn"], False) if last["svn"] else ("hash", last["hash"].lower(), False)
    if match["svn"]:
        return "svn", match["svn"], False
    if match["name"]:
        return "name", match["name"], True
    word = (match["hash"] or match["version"]).lower()
    return "hash", word, word.isdigit()


def _subject(before: str, after: str) -> tuple[str | None, str]:
    """The commit's subject, if it is quoted, and what follows that."""
    after = re.sub(r"^[`*_]*\]\([^\s)]*\)", "", after)  # the target of a Markdown link
    if quoted := _SUBJECT.match(after):
        return " ".join(next(filter(None, quoted.groups())).split()), after[quoted.end() :]
    if before.endswith("[") and after.startswith("] "):
        return after[2:].partition("\n")[0].strip(), ""
    header = _HEADER.match(after)
    return header and header[1].strip(), after


def _role(before: str, after: str) -> tuple[Role, int]:
    before = " ".join(_ENDS_SENTENCE.split(before)[-1].split())
    if re.search(r"possible first \w+ commit\W*$", before):
        return "candidate", 4
    # A project's name may stand between the cue and its hash: `GOOD: mesa abc1234`.
    bare = re.sub(r"[\w.+-]+(?: [\d.]+\S*)?:?\W*$", "", before)
    ahead = next((role for rule, role in _AFTER_RULES if rule.match(after)), None)
    if ahead and ahead[1] == 4:
        return ahead
    for words in (before, bare):
        # The cue that starts first is the most specific: `not caused by`, `first bad`.
        found = [
            (m.start(), n, role)
            for n, (rule, role) in enumerate(_BEFORE_RULES)
            if (m := rule.search(words))
        ]
        if found:
            role = min(found)[2]
            return (
                ("bad", 1) if role[0] == "other" and re.search(r"(?:not|n't) work", words) else role
            )
        if ahead:
            return ahead
    return "other", 1
