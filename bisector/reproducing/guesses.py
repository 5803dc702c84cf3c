"""Guess from the English around a revision whether it is called good or bad.

A guess only chooses what is probed first, so a report in another language needs none.
"""

import re
from typing import Literal

Guess = Literal["good", "bad"]

VERDICT_WORD = re.compile(
    r"\b(?:(?P<good>good|work(?:s|ed|ing)?(?! (?:group|item|size))|pass(?:es|ed|ing)?|fine|ok)"
    r"|bad|fail\w*|crash\w*|hangs?|abort\w*|broke\w*|wrong|slow\w*)\b(?!-\w)",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"(?:\bnot?|n't|\bnever|\bstopped|\bwithout)\b(?:\s+\w+){0,2}\s*$", re.I)
_CLAUSE_END = r"[.!?;,]\s|\n\s*[-*\n]|\b(?:and|but|while|whereas|than|unlike)\b"
_WITHIN_A_LINE = re.compile(rf"{_CLAUSE_END}|(?<!:)\n", re.IGNORECASE)
_ACROSS_LINES = re.compile(_CLAUSE_END, re.IGNORECASE)


def guess(before: str, after: str) -> Guess | None:
    """Read the revision's clause. It gives no guess if its words point both ways."""
    for boundary in (_WITHIN_A_LINE, _ACROSS_LINES):
        clause = f"{boundary.split(before)[-1]} {boundary.split(after, maxsplit=1)[0]}"
        said = {_meaning(word) for word in VERDICT_WORD.finditer(clause)}
        if said:
            return said.pop() if len(said) == 1 else None
    return None


def _meaning(word: re.Match[str]) -> Guess:
    is_negated = _NEGATION.search(word.string, 0, word.start()) is not None
    return "good" if bool(word["good"]) != is_negated else "bad"
