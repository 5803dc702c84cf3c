"""The role that the English words before and after a revision give it."""

import re
from typing import Literal

Role = Literal["claimed", "candidate", "good", "bad", "fix", "cleared", "aside", "bare"]
"""`cleared` is said not to be the culprit, and `aside` is named for some other reason."""
Cue = tuple[Role, int]
"""With how explicit it is. Git's own verdict has the most weight, 4."""

_FILLER = (
    r"(?:\W|\b(?:the|a|this|is|was|seems|appears|to|be|commit|commits|rev|revision|hash|at|in|one"
    r"|of|following|upstream|known|down|it|as|version|tag|release|sha|id|change|git|either)\b)*$"
)
_FAILS = r"fail(?:s|ed|ing)?|crash\w*|hangs?|broken|wrong|slow\w*|(?:not|n't|no longer) work\w*"
_BEFORE: dict[str, Cue] = {
    r"first\W+(?:bad|broken|failing)|culprit|\b(?:offending|guilty|breaking)": ("claimed", 3),
    r"\bfixes:|\bthis reverts|\b(?:fix|revert) (?:for|of)|\bthe bad commit (?:is|was)": (
        "claimed",
        2,
    ),
    rf"\b(?:{_FAILS}|stopped \w+)(?: \w+){{0,2}}? (?:since|after|because of|due to)": (
        "claimed",
        2,
    ),
    r"\bstopped \w+ (?:with|at|in)|\b(?:work\w*|fine|good|ok) (?:until|before)": ("claimed", 2),
    r"(?:\bnot|n't|\bno longer) work\w*(?: \w+){0,2}?(?: (?:with|on))?": ("bad", 1),
    r"(?:\bnot|n't|\bnever|\brather than|\binstead of)(?: \w+)?(?: (?:by|to))?": ("cleared", 0),
    r"\b(?:parent of|before|prior to|predecessor of)": ("aside", 0),
    r"first\W+fixed|\b(?:fix(?:ed|es)?|resolved|cured|addressed|solved|reverted|closed|gone)"
    r"(?: \w+){0,2}?,? (?:by|in|with|as|since|after|via|see)|\bfix|\brevert": ("fix", 2),
    r"\bbisect\w*(?: \w+){0,5}? (?:to|at|on)|\bblames?|\breverting|\bcause"
    r"|\bbisect\w*(?: (?:says|blames|gives|gave|found|shows|result|identified))?"
    r"|\b(?:introduced|caused|broke|regress\w+|triggered|started)(?: \w+){0,2}?"
    r" (?:by|in|with|since|from|after)|\bbroken by|\bregressed": ("claimed", 2),
    r"\b(?:good|work(?:s|ed|ing)|pass(?:es|ed|ing)|fine|ok)(?: \w+){0,2}?(?: (?:with|on))?": (
        "good",
        1,
    ),
    rf"\b(?:bad|{_FAILS})(?: for me)?(?: (?:with|on))?": ("bad", 1),
}
_IS = r"(?:is|was|still|the|last|known|[-:=>(]|\s)*"
_AFTER: dict[str, Cue] = {
    r"is\s+the\s+first\s+'?(?:bad|new|broken)'?\s+commit": ("claimed", 4),
    r"is\s+the\s+first\s+'?(?:fixed|good)'?": ("fix", 4),
    r"(?:does|did)\s?(?:not|n't) work": ("bad", 1),
    r"(?:is|was|did|does)\s?(?:not|n't|innocent|unrelated)|makes no diff": ("cleared", 0),
    r"(?:is|was|seems to be|looks like|as)\s+the\s+(?:culprit|cause|first\s+bad|offend\w+)"
    r"|(?:broke|breaks|introduce[sd]|cause[sd]|regressed|is to blame)\b": ("claimed", 2),
    r"(?:fixe[sd]|resolve[sd]|cure[sd]|should fix|is the fix|reverts)\b(?!:)": ("fix", 2),
    rf"{_IS}(?:good|works|worked|pass(?:es|ed)?|fine|ok)\b(?!:)": ("good", 1),
    rf"{_IS}(?:bad|{_FAILS})\b(?!:)": ("bad", 1),
}
_BEFORE_RULES = [(re.compile(f"(?:{k}){_FILLER}", re.I), cue) for k, cue in _BEFORE.items()]
_AFTER_RULES = [
    (re.compile(rf"[`*_)\]>]*\s{{0,4}}(?:{k})", re.I), cue) for k, cue in _AFTER.items()
]
_SENTENCE = re.compile(r"[.!?;]\s|\n\s*\n(?![\W]*(?:commit)?\W*\Z)")
_PROJECT = re.compile(
    r"(?<![\w.+-])(?!(?:since|after|until|before|between|from|and|or|got|but|then|is|was|in|on|to"
    r"|by|with|at|of|vs|not)\b)[\w.+-]+(?: \d\S*)?\W*$"
)
_JOINED = re.compile(r"[\s`*]*(?:,|/|,? (?:or|and))[\s`*]*(?:maybe |perhaps )?(?:commit )?`?")
_NEXT_PROJECT = re.compile(r"[\s,]*[\w+-]+:?\s*")
_ELSE = re.compile(r"fix|revert|running|tested|testing|using|built|updated|HEAD|\btip\b", re.I)
_RANGE = r"[`*\s]*(?:commit\s+)?`?[\w.-]*\d"


def cue(before: str, after: str, previous: Cue | None) -> tuple[Cue, int]:
    """`before` starts after the previous revision. Also returns how much of `after` is used up."""
    words = " ".join(_SENTENCE.split(before)[-1].split())
    ahead = next(
        ((found, m.end()) for rule, found in _AFTER_RULES if (m := rule.match(after))), None
    )
    if re.search(r"possible first \w+ commit\W*$", words):
        return ("candidate", 4), 0
    if ahead and (ahead[0][1] == 4 or ahead[0][0] == "cleared"):
        return ahead
    if _opens_a_range(words, after):
        return ("good", 2), 0
    if previous == ("good", 2):
        return ("bad", 1), 0
    if found := _leading(words):
        return found, 0
    if ahead:
        return ahead
    # A project's name may stand between the words and its hash: `GOOD: mesa abc1234 llvm def5678`.
    if found := _leading(_PROJECT.sub("", words)):
        return found, 0
    if previous and previous[1] < 4 and (_JOINED.fullmatch(before) or _another_project(before)):
        return previous, 0
    return (("aside", 0) if _ELSE.search(words) else ("bare", 1)), 0


def _leading(words: str) -> Cue | None:
    """Of the rules that reach the revision, the one that starts first is the most specific."""
    starts = ((rule.search(words), n) for n, (rule, _) in enumerate(_BEFORE_RULES))
    first = min(((match.start(), n) for match, n in starts if match), default=None)
    return first and _BEFORE_RULES[first[1]][1]


def _opens_a_range(words: str, after: str) -> bool:
    word = re.search(r"\b(between|from)(?: commits?)?\W*$", words, re.IGNORECASE)
    link = r"\.\.\.?" + (
        (word and {"between": r"|\s+and\s", "from": r"|\s+to\s"}[word[1].lower()]) or ""
    )
    return re.match(rf"`?(?:{link}){_RANGE}", after) is not None


def _another_project(before: str) -> bool:
    return _NEXT_PROJECT.fullmatch(before) is not None and bool(_PROJECT.search(before))
