"""Find the words that blame a revision, clear it, or call it a fix, good or bad.

Good and bad only choose what is probed first, so a report in another language needs neither.
"""

import re
from typing import Literal, NamedTuple

Guess = Literal["good", "bad"]
Role = Literal["claimed", "candidate", "good", "bad", "fix", "cleared", "bare"]
"""`cleared` is said not to be the culprit, and `good` and `bad` are only guesses."""

# A weight says how explicit the words are.
NO_WEIGHT = 0
HINTED = 1
STATED = 2
EMPHASISED = 3
GITS_VERDICT = 4


class Cue(NamedTuple):
    """A role, with the weight of the words that gave it."""

    role: Role
    weight: int


RANGE_START = Cue("good", STATED)
"""The first revision of `A..B` or `between A and B`. The next one is the bad end."""
RANGE_END = Cue("bad", STATED)

_FILLER = (
    r"(?:\W|\b(?:the|a|this|is|was|seems|appears|to|be|commit|commits|rev|revision|hash|at|in|one"
    r"|of|following|upstream|known|down|it|as|version|tag|release|sha|id|change|git|either)\b)*$"
)
_FAILS = r"fail(?:s|ed|ing)?|crash\w*|hangs?|broken|wrong|slow\w*|(?:not|n't|no longer) work\w*"
_BEFORE: dict[str, Cue] = {
    r"first\W+(?:bad|broken|failing)|culprit|\b(?:offending|guilty|breaking)": Cue(
        "claimed", EMPHASISED
    ),
    r"\bfixes:|\bthis reverts|\b(?:fix|revert) (?:for|of)|\bthe bad commit (?:is|was)": Cue(
        "claimed", STATED
    ),
    rf"\b(?:{_FAILS}|stopped \w+)(?: \w+){{0,2}}? (?:since|after|because of|due to)": Cue(
        "claimed", STATED
    ),
    r"\bstopped \w+ (?:with|at|in)|\b(?:work\w*|fine|good|ok) (?:until|before)": Cue(
        "claimed", STATED
    ),
    r"(?:\bnot|n't|\bnever|\brather than|\binstead of)(?: \w+)?(?: (?:by|to))?": Cue(
        "cleared", NO_WEIGHT
    ),
    r"first\W+fixed|\b(?:fix(?:ed|es)?|resolved|cured|addressed|solved|reverted|closed|gone)"
    r"(?: \w+){0,2}?,? (?:by|in|with|as|since|after|via|see)|\bfix|(?<!git )\brevert": Cue(
        "fix", STATED
    ),
    r"\bbisect\w*\b(?! started)(?: \w+){0,5}? (?:to|at|on|got)|\bblames?|\breverting|\bcause"
    r"|\bbisect\w*(?: (?:says|blames|gives|gave|found|shows|result|identified))?"
    r"|\b(?:introduced|caused|broke|regress\w+|triggered|started)(?: \w+){0,2}?"
    r" (?:by|in|with|since|from|after)|\bbroken by|\bregressed": Cue("claimed", STATED),
}
_AFTER: dict[str, Cue] = {
    r"is\s+the\s+first\s+'?(?:bad|new|broken)'?\s+commit": Cue("claimed", GITS_VERDICT),
    r"is\s+the\s+first\s+'?(?:fixed|good)'?": Cue("fix", GITS_VERDICT),
    r"(?:is|was|did|does)\s?(?:not|n't|innocent|unrelated)(?! (?:work|crash|fail|hang))"
    r"|makes no diff": Cue("cleared", NO_WEIGHT),
    r"(?:is|was|seems to be|looks like|as)\s+the\s+(?:culprit|cause|first\s+bad|offend\w+)"
    r"|(?:broke|breaks|introduce[sd]|cause[sd]|regressed|is to blame)\b": Cue("claimed", STATED),
    r"(?:fixe[sd]|resolve[sd]|cure[sd]|should fix|is the fix|reverts)\b(?!:)": Cue("fix", STATED),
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
_RANGE = r"[`*\s]*(?:commit\s+)?`?[\w.-]*\d"
_VERDICT_WORD = re.compile(
    r"\b(?:(?P<good>good|work(?:s|ed|ing)?(?! (?:group|item|size))|pass(?:es|ed|ing)?|fine|ok)"
    r"|bad|fail\w*|crash\w*|hangs?|abort\w*|broke\w*|wrong|slow\w*)\b(?!-\w)",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"(?:\bnot?|n't|\bnever|\bstopped|\bwithout)\b(?:\s+\w+){0,2}\s*$", re.I)
_CLAUSE_END = r"[.!?;,]\s|\n\s*[-*\n]|\b(?:and|but|while|whereas|than|unlike)\b"
_WITHIN_A_LINE = re.compile(rf"{_CLAUSE_END}|(?<!:)\n", re.IGNORECASE)
_ACROSS_LINES = re.compile(_CLAUSE_END, re.IGNORECASE)


def cue(before: str, after: str, previous: Cue | None) -> tuple[Cue, int]:
    """Read a revision's role from the text around it. Also return how much of `after` was used.

    `before` starts after the previous revision, whose cue is `previous`.
    """
    words = " ".join(_SENTENCE.split(before)[-1].split())
    if re.search(r"possible first \w+ commit\W*$", words):
        return Cue("candidate", GITS_VERDICT), 0
    trailing, length = _trailing(after)
    if trailing and (trailing.weight == GITS_VERDICT or trailing.role == "cleared"):
        return trailing, length
    if _opens_a_range(words, after):
        return RANGE_START, 0
    if previous == RANGE_START:
        return RANGE_END, 0
    if leading := _leading(words):
        return leading, 0
    if trailing:
        return trailing, length
    # A project's name may stand between the words and its hash: `First bad: mesa abc1234`.
    project = _PROJECT.search(words)
    is_a_project = project and not _VERDICT_WORD.search(project[0])
    if is_a_project and (leading := _leading(_PROJECT.sub("", words))):
        return leading, 0
    if guessed := _guess(before, after):
        return Cue(guessed, HINTED), 0
    continues_a_list = _JOINED.fullmatch(before) or _another_project(before)
    if previous and HINTED < previous.weight < GITS_VERDICT and continues_a_list:
        return previous, 0
    return Cue("bare", HINTED), 0


def _leading(words: str) -> Cue | None:
    """Read the words before a revision. The rule that starts first is the most specific."""
    matches = [
        (match.start(), found) for rule, found in _BEFORE_RULES if (match := rule.search(words))
    ]
    if not matches:
        return None
    _, found = min(matches, key=lambda each: each[0])
    return found


def _trailing(after: str) -> tuple[Cue | None, int]:
    """Read the words after a revision, and return their length too."""
    for rule, found in _AFTER_RULES:
        if match := rule.match(after):
            return found, match.end()
    return None, 0


def _guess(before: str, after: str) -> Guess | None:
    """Read the revision's clause. It gives no guess if its words point both ways."""
    for boundary in (_WITHIN_A_LINE, _ACROSS_LINES):
        clause = f"{boundary.split(before)[-1]} {boundary.split(after, maxsplit=1)[0]}"
        said = {_meaning(word) for word in _VERDICT_WORD.finditer(clause)}
        if said:
            return said.pop() if len(said) == 1 else None
    return None


def _meaning(word: re.Match[str]) -> Guess:
    is_negated = _NEGATION.search(word.string, 0, word.start()) is not None
    return "good" if bool(word["good"]) != is_negated else "bad"


def _opens_a_range(words: str, after: str) -> bool:
    link = r"\.\.\.?"
    if opening := re.search(r"\b(between|from)(?: commits?)?\W*$", words, re.IGNORECASE):
        link += r"|\s+and\s" if opening[1].lower() == "between" else r"|\s+to\s"
    return re.match(rf"`?(?:{link}){_RANGE}", after) is not None


def _another_project(before: str) -> bool:
    return _NEXT_PROJECT.fullmatch(before) is not None and bool(_PROJECT.search(before))
