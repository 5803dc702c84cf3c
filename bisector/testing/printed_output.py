"""Notice a command that passes at both ends, and prints something else at each."""

import re
import shlex
from collections.abc import Sequence

from bisector.logs import log_lines
from bisector.model import BuildRuns, Kind, Observation, Status, Symptom, best_builds
from bisector.recipe import Probe, Recipe
from bisector.search import Conclusion, Test
from bisector.span import Span
from bisector.workspace.workspace import Workspace

_LEAST_RUNS = 3
"""A line is taken to be an end's own once it came on this many runs, and never at the other end."""
_MOST_LINES_SHOWN = 4
_LONGEST_LINE = 200


class OutputComparison:
    """Stops the search early where a typed command always exits with 0, and its output differs."""

    def __init__(self, recipe: Recipe, span: Span, space: Workspace) -> None:
        self._span = span
        self._sitting = space.sitting
        is_typed = recipe.overrides.run is not None and goes_by_exit_status(recipe.probe)
        self._applies = is_typed and space.options.repeat == 1

    def next(self, evidence: Sequence[BuildRuns]) -> Test | Conclusion | None:
        """Give the next run that the comparison needs, its ending, or None to search as usual."""
        span = self._span
        runs = {
            commit: build.observations
            for commit, build in best_builds(evidence).items()
            if build.clean or commit == span.good
        }
        good, bad = runs.get(span.good, ()), runs.get(span.bad, ())
        if not (self._applies and good and bad):
            return None
        all_pass = all(run.symptom.passed for run in (*good, *bad))
        difference = printed_difference(good, bad) if all_pass else None
        if difference is None:
            self._applies = False
            return None
        for commit, made in ((span.bad, bad), (span.good, good)):
            if sum(run.sitting == self._sitting for run in made) < _LEAST_RUNS:
                return Test((commit,), "comparing what the ends print")
        return Conclusion(
            Status.INCONCLUSIVE,
            Symptom(Kind.PASS),
            reason=difference,
            bounds=(span.good, span.bad),
            verdicts={span.good: "good", span.bad: "good"},
        )


def goes_by_exit_status(probe: Probe) -> bool:
    spec = probe.spec
    judged_otherwise = spec.output or spec.metric or spec.bad_if or spec.good_if or spec.must_print
    return spec.kind == "command" and not judged_otherwise


def printed_difference(good: Sequence[Observation], bad: Sequence[Observation]) -> str | None:
    """Describe the lines that each end always prints and the other never does, and what to do."""
    at_good = [log_lines(run.log) for run in good[-_LEAST_RUNS:]]
    at_bad = [log_lines(run.log) for run in bad[-_LEAST_RUNS:]]
    only_good, only_bad = _own_lines(at_good, at_bad), _own_lines(at_bad, at_good)
    if not only_good and not only_bad:
        return None
    shown = [f"  good: {line[:_LONGEST_LINE]}" for line in only_good[:_MOST_LINES_SHOWN]]
    shown += [f"  bad:  {line[:_LONGEST_LINE]}" for line in only_bad[:_MOST_LINES_SHOWN]]
    if only_bad:
        pattern = re.escape(only_bad[0][:_LONGEST_LINE]).replace("\\ ", " ")
        end = r"\s*$" if len(only_bad[0]) <= _LONGEST_LINE else ""
        cure = f"add --bad-if {shlex.quote(pattern + end)}"
    else:
        cure = f"end the command with `2>&1 | grep -F -- {shlex.quote(only_good[0])}`"
    return "\n".join(
        [
            "both ends exit with 0, but they print different things:",
            *shown,
            f"If that is the fault, {cure}. If the fault is a rare failure, add --repeat 100",
        ]
    )


def _own_lines(ours: list[list[str]], theirs: list[list[str]]) -> list[str]:
    if not ours or not theirs:
        return []
    always = set(ours[0]).intersection(*ours[1:]).difference(*theirs)
    return [line for line in dict.fromkeys(ours[0]) if line in always]
