"""A mark holds for the probe and the range that it was made for.

Any other mark may lead the search to its proposal, which saves builds if the mark is still right.
The search is then made again without it.
"""

from dataclasses import replace

from bisector.bisecting.proposal import AskInstead, Finding, Passed, Proposal
from bisector.text import short


def marks_are_current(proposal: Proposal) -> Finding:
    tester = proposal.tester
    if old := [short(commit) for commit, build in proposal.builds.items() if build.mark_is_old]:
        note = (
            f"The marks of {', '.join(old)} were made for another probe or another bad end, so "
            "they only chose the order of the tests. Mark a commit again if its mark still holds."
        )
        return AskInstead(tester.asking(replace(tester.question, follows_old_marks=False)), note)
    if marked := [short(c) for c in proposal.conclusion.bounds if proposal.builds[c].mark]:
        return Passed(f"The verdict on {' and '.join(marked)} is a mark, and not a run.")
    return None
