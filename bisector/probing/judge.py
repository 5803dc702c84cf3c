"""From how a process ended, and what it printed, to a symptom."""

import math
import re
import signal
from dataclasses import replace

from bisector.model import Kind, Symptom
from bisector.process import Finished
from bisector.recipe.probe_schema import ProbeSpec
from bisector.text import normalised, plain

PASSED = Symptom(Kind.PASS)
_SKIP = 125
_HARMLESS = {"SIGCHLD", "SIGCONT", "SIGSTOP", "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGURG", "SIGWINCH"}
_KILLS = {int(number): number.name for number in signal.Signals if number.name not in _HARMLESS}
_ERROR = re.compile(
    r"error|fail|assert|mismatch|wrong|abort|panic|fatal|cannot|not found|undefined|invalid"
    r"|denied|expected",
    re.IGNORECASE,
)
_SHELL_ON_SIGNALS = re.compile(
    r"(?:.*: line \d+: +\d+ )?(?:Aborted|Segmentation fault|Killed|Illegal instruction|Bus error"
    r"|Floating point exception)\b(?: +\(core dumped\))?(?:  .*)?"
)
_OPENCL_CODE = re.compile(r"\bCL_(?:INVALID_\w+|OUT_OF_\w+|\w+_FAILURE|\w+_NOT_\w+)\b")


def _lines(text: str) -> list[str]:
    lines = (line.strip()[:400] for line in plain(text[-65536:]).splitlines())
    return [line for line in lines if line and not _SHELL_ON_SIGNALS.fullmatch(line)]


def _last_error(lines: list[str]) -> str:
    found = [line for line in lines if _ERROR.search(line)]
    # A summary such as "1 test failed" is the same for every fault, so add what precedes it.
    if len(found) > 1 and len((last := normalised(found[-1])).split()) < 5:
        return found[-1] if normalised(found[-2]) == last else " / ".join(found[-2:])
    return found[-1] if found else ""


def error_line(run: Finished, *, strict: bool = False) -> str:
    """The last errors on both streams; failing that, unless `strict`, the last line of stderr."""
    errors, output = _lines(run.stderr), _lines(run.stdout)
    # A driver's constant complaint on one stream must not hide what the other one says.
    if found := list(dict.fromkeys(filter(None, map(_last_error, (errors, output))))):
        return " / ".join(found)
    return errors[-1] if errors and not strict else ""


def fate(run: Finished, phase: str | None = None) -> Symptom | None:
    """The symptom, if the process hung, ran out of memory, crashed or could not start."""
    if run.hang:
        return Symptom(Kind.HANG, run.hang.detail, phase, hang_class=run.hang.hang_class)
    if run.status is None:
        return Symptom(Kind.OUT_OF_MEMORY, f"stopped at {(run.memory_used or 0) >> 20} MiB", phase)
    if run.status < 0 or run.status - 128 in _KILLS:
        number = -run.status if run.status < 0 else run.status - 128
        line = error_line(run, strict=True)
        name = _KILLS.get(number, f"signal {number}")
        return Symptom(Kind.CRASH, line, phase, name, normalised(line))
    if run.status in (126, 127):
        line = error_line(run)
        return Symptom(Kind.FAILED, line, phase, f"exit {run.status}", normalised(line))
    return None


def exit_verdict(run: Finished) -> Symptom:
    """As `git bisect run` reads an exit code."""
    if run.status == 0:
        return PASSED
    line = error_line(run)
    if run.status == _SKIP:
        return Symptom(Kind.CANNOT_TELL, line or "exit 125", message=normalised(line))
    detail = f"exit {run.status}" + (line and f": {line}")
    code = _OPENCL_CODE.search(line)
    return Symptom(Kind.FAILED, detail, code=code and code[0], message=normalised(line) or detail)


def patterns(spec: ProbeSpec) -> list[re.Pattern[str]]:
    """All that is looked for in the output."""
    texts = (spec.skip_if, spec.bad_if, spec.good_if, spec.must_print)
    metric = spec.metric and spec.metric.pattern
    return [re.compile(text, re.MULTILINE) for text in (*texts, metric) if text]


def apply_patterns(
    spec: ProbeSpec, symptom: Symptom, run: Finished
) -> tuple[Symptom, float | None]:
    """Let the probe's patterns have the last word, and read its metric."""
    text = plain(run.output.replace("\r", "\n"))
    if spec.kind != "command" and not symptom.passed:
        text += f"\n{symptom}"

    def found(pattern: str | None) -> str | None:
        match = re.search(pattern, text, re.MULTILINE) if pattern else None
        if not match:
            return None
        start = text.rfind("\n", 0, match.start()) + 1
        return text[start : start + 400].partition("\n")[0].strip() or match[0]

    if (line := found(spec.skip_if)) is not None:
        return Symptom(Kind.CANNOT_TELL, f"skip-if matched: {line}", message="skip-if"), None
    if (line := found(spec.bad_if)) is not None:
        if symptom.kind in (Kind.PASS, Kind.CANNOT_TELL):
            symptom = Symptom(Kind.FAILED, f"bad-if matched: {line}")
        return replace(symptom, declared=True), None
    metric = _metric(spec, text)
    if (line := found(spec.good_if)) is not None:
        return Symptom(Kind.PASS, f"good-if matched: {line}"), metric
    lacking = None
    if spec.must_print and found(spec.must_print) is None:
        lacking = f"the output lacks {spec.must_print!r}"
    elif spec.metric and spec.metric.pattern and metric is None:
        lacking = f"the output has no number for {spec.metric.pattern!r}"
    if symptom.passed and lacking:
        line = error_line(run)
        return Symptom(
            Kind.FAILED, lacking + (line and f": {line}"), message=normalised(line)
        ), None
    return symptom, metric


def _metric(spec: ProbeSpec, text: str) -> float | None:
    """The last match, since warm-up rounds come first."""
    if not spec.metric or not spec.metric.pattern:
        return None
    matches = list(re.finditer(spec.metric.pattern, text, re.MULTILINE))
    try:
        value = float(matches[-1][1].rstrip("."))
    except (IndexError, ValueError, AttributeError):
        return None
    return value if math.isfinite(value) else None
