"""Check the model's answer against the tests, and withdraw it with a reason if they disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from bisector.model import Kind, Status
from bisector.search.decisions import Conclusion
from bisector.search.graph import OLD
from bisector.search.matching import NO_VERDICT
from bisector.search.state import SearchState, Suspects
from bisector.search.tally import PASS, Tally
from bisector.text import counted


@dataclass(frozen=True)
class Qualifier:
    """The checks of an answer that read the tests themselves, and not the model."""

    state: SearchState
    tested: dict[int, Tally]
    usable: dict[int, Tally]

    def qualify(self, conclusion: Conclusion, suspects: Suspects) -> Conclusion:
        """Return the conclusion, or a weaker one if the tests do not bear it out."""
        members = suspects.members.tolist()
        graph, ends = self.state.graph, self.state.ends
        if members == [OLD]:
            return ends.no_good(self.state.fault)
        if objection := self._objection(suspects):
            return replace(
                conclusion,
                status=Status.INCONCLUSIVE,
                reason=objection,
                candidates=tuple(graph.names[n] for n in members if n >= graph.first),
                look_further=ends.settings.guess and members[0] < graph.first,
            )
        match conclusion.status:
            case Status.RANGE:
                return replace(conclusion, reason=self._why_a_range(members))
            case Status.FOUND | Status.NOT_REPRODUCED | Status.NO_GOOD | Status.INCONCLUSIVE:
                return conclusion
            case _:
                assert_never(conclusion.status)

    def _objection(self, suspects: Suspects) -> str | None:
        """Say why the suspects cannot be blamed, if there is a reason."""
        members = suspects.members.tolist()
        fault = self.state.fault
        if members[0] < self.state.graph.first:
            return self._outside(members)
        if len(members) == 1 and not suspects.before:
            return "the candidate has no parent that could show it to be the change"
        if fault.accepted:
            symptom = self.state.ends.good.observations[-1].symptom
            return (
                f"the good end never passes: it ends in {symptom}. "
                "The failure changes at the candidate, but the first may only mask the second. "
                "If the good end's failure is correct behaviour, accept it with --good-if"
            )
        if fault.example.kind is Kind.BUILD_FAILED and (failing := self._fails_the_probe(suspects)):
            return (
                f"the bad end does not build, from the candidate on; but {failing} builds and "
                "fails the probe, which is another change. Give it with --bad to find that one"
            )
        if len(members) == 1 and self._is_hidden(members[0]):
            return "the other commits point to the candidate, but it cannot be tested itself"
        parents_set_aside = [n for n in suspects.before if n in self.state.aside]
        if fault.pattern and any(self._has_the_change(n) for n in parents_set_aside):
            return "a parent of the candidate behaves as the candidate does"
        if len(members) == 1 and self._same_files(members[0], suspects.before):
            return "the candidate installs the same files as its parent, so it is not the cause"
        return None

    def _why_a_range(self, members: list[int]) -> str:
        reason = "the commits between do not build, or another failure hides the answer there"
        untested = [n for n in members if n not in self.usable]
        if untested:
            reason += (
                f"; {counted(len(untested), 'commit')} inside the stretch were not built "
                "(--strategy git tries them all)"
            )
        return reason + self._if_they_are_one(members)

    def _if_they_are_one(self, members: list[int]) -> str:
        """Where another failure of the probe borders on the symptom, say what it would mean."""
        graph = self.state.graph
        hidden = [n for n in members if self._is_hidden(n)]
        failures = [self.tested[n].evidence.observations[-1].symptom for n in hidden]
        if not hidden or any(failure.kind in NO_VERDICT for failure in failures):
            return ""
        # With one fault, every hidden commit is bad. A fix is then the last of the candidates.
        answer = members[-1] if self.state.ends.settings.find_fix else members[0]
        return (
            f". The symptom is {self.state.fault.example}; the other failure is {failures[0]}. "
            f"If the two are one fault, the answer is {graph.names[answer]}: add --any-failure "
            "to say so"
        )

    def _outside(self, members: list[int]) -> str:
        if members[0] == OLD or len(members) > 1:
            return "no commit on the older side of the candidates could be tested"
        base = self.state.graph.names[members[0]]
        if self.state.ends.settings.find_fix:
            return f"the merge base {base} is good: the fault came in on the bad end's own branch"
        return (
            f"the merge base {base} is bad: the fault is older, and was fixed on the good end's "
            "branch. Give an older --good, or find that fix with --find fix"
        )

    def _fails_the_probe(self, suspects: Suspects) -> str | None:
        """Find a commit on the good side of a build failure that fails unlike the good end."""
        usual = {run.symptom.signature for run in self.state.ends.good.observations} | {PASS}
        good_side = suspects.after if self.state.ends.settings.find_fix else suspects.before
        for n in good_side:
            if any(
                run.symptom.signature not in usual for run in self.tested[n].evidence.observations
            ):
                return self.state.graph.names[n]
        return None

    def _has_the_change(self, node: int) -> bool:
        fails = self.tested[node].failures > 0
        return not fails if self.state.ends.settings.find_fix else fails

    def _same_files(self, node: int, others: Sequence[int]) -> bool:
        return any(self.tested[n].evidence.key == self.tested[node].evidence.key for n in others)

    def _is_hidden(self, node: int) -> bool:
        return node in self.tested and self.tested[node].hidden
