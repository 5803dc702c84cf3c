"""Take back a name that the tests do not bear out, and say why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bisector.model import Kind, Status
from bisector.search.decisions import Conclusion
from bisector.search.graph import OLD
from bisector.search.state import SearchState, Suspects
from bisector.search.tally import PASS, Tally
from bisector.text import counted


@dataclass(frozen=True)
class Qualifier:
    """Looks at the tests themselves, and not at the model."""

    at: SearchState
    tested: dict[int, Tally]
    usable: dict[int, Tally]

    def qualify(self, conclusion: Conclusion, suspects: Suspects) -> Conclusion:
        members, ends = suspects.members.tolist(), self.at.ends
        if members == [OLD]:
            return ends.no_good(self.at.fault)
        reason = None
        if members[0] < self.at.graph.first:
            reason = self._outside(members)
        elif self.at.fault.accepted:
            reason = (
                f"the good end never passes: it ends in {ends.good.observations[-1].symptom}. "
                "The failure changes at the candidate, but the first may only mask the second. "
                "If the good end's failure is correct behaviour, accept it with --good-if"
            )
        elif self.at.fault.example.kind is Kind.BUILD_FAILED and (
            failing := self._fails_the_probe(suspects)
        ):
            reason = (
                f"the bad end does not build, from the candidate on; but {failing} builds and "
                "fails the probe, which is another change. Give it with --bad to find that one"
            )
        elif len(members) == 1 and self._is_hidden(members[0]):
            reason = "the other commits point to the candidate, but it cannot be tested itself"
        elif self.at.fault.signatures and any(
            self._has_the_change(n) for n in suspects.before if n in self.at.aside
        ):
            reason = "a parent of the candidate behaves as the candidate does"
        elif len(members) == 1 and self._same_files(members[0], suspects.before):
            reason = "the candidate installs the same files as its parent, so it is not the cause"
        if reason:
            inside = tuple(self.at.graph.names[n] for n in members if n >= self.at.graph.first)
            return replace(
                conclusion,
                status=Status.INCONCLUSIVE,
                reason=reason,
                candidates=inside,
                look_further=self.at.ends.settings.guess and members[0] < self.at.graph.first,
            )
        if conclusion.status is Status.RANGE:
            untested = sum(n not in self.usable for n in members)
            reason = "the commits between do not build, or another failure hides the answer there"
            if untested:
                reason += (
                    f"; {counted(untested, 'commit')} inside the stretch were not built "
                    "(--strategy git tries them all)"
                )
            return replace(conclusion, reason=reason)
        return conclusion

    def _outside(self, members: list[int]) -> str:
        if members[0] == OLD or len(members) > 1:
            return "no commit on the older side of the candidates could be tested"
        base = self.at.graph.names[members[0]]
        if self.at.ends.settings.find_fix:
            return f"the merge base {base} is good: the fault came in on the bad end's own branch"
        return (
            f"the merge base {base} is bad: the fault is older, and was fixed on the good end's "
            "branch. Give an older --good, or find that fix with --find fix"
        )

    def _fails_the_probe(self, suspects: Suspects) -> str | None:
        """A commit on the good side of a build failure, whose probe fails unlike the good end's."""
        usual = {run.symptom.signature for run in self.at.ends.good.observations} | {PASS}
        for n in suspects.after if self.at.ends.settings.find_fix else suspects.before:
            if any(
                run.symptom.signature not in usual for run in self.tested[n].evidence.observations
            ):
                return self.at.graph.names[n]
        return None

    def _has_the_change(self, node: int) -> bool:
        return bool(self.tested[node].failures) != self.at.ends.settings.find_fix

    def _same_files(self, node: int, others: Sequence[int]) -> bool:
        return any(self.tested[n].evidence.key == self.tested[node].evidence.key for n in others)

    def _is_hidden(self, node: int) -> bool:
        return node in self.tested and self.tested[node].hidden
