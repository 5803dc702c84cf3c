"""Judge a reporter's program by what it did. Most print a value, and exit with 0 whatever it is."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bisector.model import DeviceFacts, Kind, Observation, Symptom
from bisector.process import Finished
from bisector.recipe import Probe
from bisector.text import plain

STEADY_RUNS = 3
"""A line is a side's own once it came on this many runs there, and never on the other side."""
_MOST_LINES = 2000
_LONGEST_LINE = 300
_VARIES = "\N{HORIZONTAL ELLIPSIS}"
_USAGE = re.compile(r"(?im)^\W*(?:usage\b|.*\b(?:missing|too few|not enough|required) arg).*")
_NUMBER = r"\d+(?:[.,]\d+)?(?:e[-+]?\d+)?"
_NO_DIFFERENCE = re.compile(
    rf"{_NUMBER} ?(?:[mnuµ]?s(?:ec(?:ond)?s?)?|(?:milli|micro|nano)seconds)\b"
    rf"|{_NUMBER} ?(?:[KMGT]i?(?:B/s|FLOP/?S)|fps|cycles)\b"
    rf"|\b(?:time|elapsed|took|duration)\b[^\d\n]{{0,20}}{_NUMBER}"
    r"|\b0x(?:7f|55|56)[0-9a-f]{10}\b|\b(?:at|address|pointer|ptr)\b\W+0x[0-9a-f]{6,}"
    r"|\d\d:\d\d:\d\d(?:\.\d+)?",
    re.IGNORECASE,
)


def judged_as_a_program(
    probe: Probe, observation: Observation, run: Finished, device: DeviceFacts | None
) -> Observation:
    """Void a run that only printed its usage, and keep what a run that passed has printed."""
    symptom = observation.symptom
    has_ended_itself = symptom.kind in (Kind.PASS, Kind.FAILED) and not symptom.declared
    never_asked = device is not None and (probe.in_worker or observation.library is None)
    if has_ended_itself and never_asked and (usage := _USAGE.match(plain(run.output).lstrip())):
        detail = (
            f"it printed {usage[0][:_LONGEST_LINE]!r}, and tested nothing; give the whole command, "
            "with its arguments, with --run"
        )
        return replace(observation, symptom=Symptom(Kind.CANNOT_TELL, detail, message="usage"))
    if not (symptom.passed and probe.goes_by_what_it_prints):
        return observation
    text = plain(run.stdout)
    for name in sorted(device.names if device else (), key=len, reverse=True):
        text = re.sub(rf"(?<![\w.]){re.escape(name)}(?![\w.])", _VARIES, text)
    lines = dict.fromkeys(line.strip()[:_LONGEST_LINE] for line in text.splitlines())
    kept = [_NO_DIFFERENCE.sub(_VARIES, line) for line in list(lines)[-_MOST_LINES:] if line]
    return replace(observation, printed=tuple(kept))


@dataclass(frozen=True)
class PrintedDifference:
    """The lines that one side always prints, and the other never."""

    only_good: list[str]
    only_bad: list[str]

    def __str__(self) -> str:
        if not self.only_bad:
            return f"it does not print {self.only_good[0]!r}, as the good side does"
        instead = repr(self.only_good[0]) if self.only_good else "no such line"
        return f"it prints {self.only_bad[0]!r}, where the good side prints {instead}"

    @property
    def patterns(self) -> dict[str, str]:
        """Give the settings with which a probe tells the two sides apart by itself."""
        lines = {"must-print": self.only_good, "bad-if": self.only_bad}
        return {key: _pattern(own[0]) for key, own in lines.items() if own}


def printed_difference(
    good: Sequence[Observation], bad: Sequence[Observation]
) -> PrintedDifference | None:
    """Compare the last runs of two sides. They must all have passed."""
    good, bad = good[-STEADY_RUNS:], bad[-STEADY_RUNS:]
    if not (good and bad and all(run.symptom.passed for run in (*good, *bad))):
        return None
    found = PrintedDifference(_own_lines(good, bad), _own_lines(bad, good))
    return found if found.only_good or found.only_bad else None


def steady_difference(
    first_good: Observation,
    first_bad: Observation,
    run_good: Callable[[], Observation],
    run_bad: Callable[[], Observation],
) -> PrintedDifference | None:
    """Run both sides again while they print something else, until that is known to be steady."""
    good, bad = [first_good], [first_bad]
    while (difference := printed_difference(good, bad)) and len(bad) < STEADY_RUNS:
        good.append(run_good())
        bad.append(run_bad())
    return difference


def _own_lines(ours: Sequence[Observation], theirs: Sequence[Observation]) -> list[str]:
    always = set(ours[0].printed).intersection(*(run.printed for run in ours))
    own = always.difference(*(run.printed for run in theirs))
    return [line for line in ours[0].printed if line in own]


def _pattern(line: str) -> str:
    text = re.escape(line).replace("\\ ", " ").replace(_VARIES, ".*")
    return rf"^\s*{text}" + (r"\s*$" if len(line) < _LONGEST_LINE else "")
