"""Find the symptom in how a process ended, and in what it printed."""

import math
import re
import signal
from dataclasses import replace

from bisector.masking import masked
from bisector.model import Kind, Symptom
from bisector.process import Finished
from bisector.recipe import Probe
from bisector.recipe.probe_schema import ProbeSpec
from bisector.search.matching import DAMAGED_MEMORY
from bisector.text import normalised, plain

PASSED = Symptom(Kind.PASS)
_SKIP_STATUS = 125
_CANNOT_START_STATUSES = (126, 127)
_SIGNAL_STATUS_BASE = 128
"""A shell exits with this plus the number of the signal that killed its command."""
_TAIL_SEARCHED = 65536
"""Characters at the end of a stream. The error that ended a run is among its last lines."""
_LONGEST_LINE = 400
"""Characters of a line that a symptom keeps."""
_FEWEST_TELLING_WORDS = 5
"""A shorter error is taken to be a summary, such as "1 test failed"."""
_HARMLESS = {"SIGCHLD", "SIGCONT", "SIGSTOP", "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGURG", "SIGWINCH"}
_KILLS = {int(number): number.name for number in signal.Signals if number.name not in _HARMLESS}
_ERROR = re.compile(
    r"error|fail|assert|mismatch|wrong|abort|panic|fatal|cannot|not found|undefined|invalid"
    rf"|denied|expected|{DAMAGED_MEMORY.pattern}",
    re.IGNORECASE,
)
_SHELL_ON_SIGNALS = re.compile(
    r"(?:.*: line \d+: +\d+ )?(?:Aborted|Segmentation fault|Killed|Illegal instruction|Bus error"
    r"|Floating point exception)\b(?: +\(core dumped\))?(?:  .*)?"
)
_OPENCL_CODE = re.compile(r"\bCL_(?:INVALID_\w+|OUT_OF_\w+|\w+_FAILURE|\w+_NOT_\w+)\b")


def _lines(text: str) -> list[str]:
    lines = (line.strip()[:_LONGEST_LINE] for line in plain(text[-_TAIL_SEARCHED:]).splitlines())
    return [line for line in lines if line and not _SHELL_ON_SIGNALS.fullmatch(line)]


def _last_error(lines: list[str]) -> str:
    errors = [line for line in lines if _ERROR.search(line)]
    if not errors:
        return ""
    last = normalised(errors[-1])
    is_summary = len(last.split()) < _FEWEST_TELLING_WORDS
    # A summary is the same for every fault, so the error before it is added.
    if is_summary and len(errors) > 1 and normalised(errors[-2]) != last:
        return f"{errors[-2]} / {errors[-1]}"
    return errors[-1]


def error_line(run: Finished, *, strict: bool = False) -> str:
    """Find the last error on each stream. With none, take stderr's last line, unless `strict`."""
    stderr = _lines(run.stderr)
    # A driver's constant complaint on one stream must not hide what the other one says.
    errors = [error for error in (_last_error(stderr), _last_error(_lines(run.stdout))) if error]
    if errors:
        return " / ".join(dict.fromkeys(errors))
    return stderr[-1] if stderr and not strict else ""


def abnormal_end(run: Finished, phase: str | None = None) -> Symptom | None:
    """Return the symptom if the process hung, ran out of memory, crashed or could not start."""
    if run.hang:
        return Symptom(Kind.HANG, run.hang.detail, phase, hang_class=run.hang.hang_class)
    if run.status is None:
        return Symptom(Kind.OUT_OF_MEMORY, f"stopped at {(run.memory_used or 0) >> 20} MiB", phase)
    if run.status < 0 or run.status - _SIGNAL_STATUS_BASE in _KILLS:
        number = -run.status if run.status < 0 else run.status - _SIGNAL_STATUS_BASE
        line = error_line(run, strict=True)
        name = _KILLS.get(number, f"signal {number}")
        return Symptom(Kind.CRASH, line, phase, name, normalised(line))
    if run.status in _CANNOT_START_STATUSES:
        line = error_line(run)
        return Symptom(Kind.FAILED, line, phase, f"exit {run.status}", normalised(line))
    return None


def exit_verdict(run: Finished) -> Symptom:
    """Read the exit status as `git bisect run` does."""
    if run.status == 0:
        return PASSED
    line = error_line(run)
    status = f"exit {run.status}"
    if run.status == _SKIP_STATUS:
        return Symptom(Kind.CANNOT_TELL, line or status, message=normalised(line))
    detail = f"{status}: {line}" if line else status
    match = _OPENCL_CODE.search(line)
    code = match[0] if match else None
    return Symptom(Kind.FAILED, detail, code=code, message=normalised(line) or detail)


def patterns(spec: ProbeSpec) -> list[re.Pattern[str]]:
    """List all the patterns that are looked for in the output."""
    texts = [spec.skip_if, spec.bad_if, spec.good_if, spec.must_print]
    if spec.metric:
        texts.append(spec.metric.pattern)
    return [re.compile(text, re.MULTILINE) for text in texts if text]


def apply_patterns(
    spec: ProbeSpec, symptom: Symptom, run: Finished
) -> tuple[Symptom, float | None]:
    """Return the symptom once the probe's patterns have overruled it, and the printed metric."""
    text = plain(run.unmasked.replace("\r", "\n"))
    if spec.kind != "command" and not symptom.passed:
        text += f"\n{symptom}"
    if (line := _matching_line(spec.skip_if, text)) is not None:
        return Symptom(Kind.CANNOT_TELL, f"skip-if matched: {line}", message="skip-if"), None
    if (line := _matching_line(spec.bad_if, text)) is not None:
        if symptom.kind in (Kind.PASS, Kind.CANNOT_TELL):
            symptom = Symptom(Kind.FAILED, f"bad-if matched: {line}")
        return replace(symptom, declared=True), None
    metric = _metric(spec, text)
    if (line := _matching_line(spec.good_if, text)) is not None:
        return Symptom(Kind.PASS, f"good-if matched: {line}"), metric
    lacking = None
    if spec.must_print and _matching_line(spec.must_print, text) is None:
        lacking = f"the output lacks {spec.must_print!r}"
    elif spec.metric and spec.metric.pattern and metric is None:
        lacking = f"the output has no number for {spec.metric.pattern!r}"
    if symptom.passed and lacking:
        line = error_line(run)
        detail = f"{lacking}: {line}" if line else lacking
        return Symptom(Kind.FAILED, detail, message=normalised(line)), None
    return symptom, metric


def judge_code(
    probe: Probe, symptom: Symptom, run: Finished, assembly: str
) -> tuple[Symptom, float | None]:
    """Apply the patterns to the assembly too, and take the probe's measure of it."""
    pattern = probe.plan["absent gpu"].get("measure")
    if symptom.passed and not assembly.strip():
        return Symptom(Kind.CANNOT_TELL, "the driver gave no assembly", message="no assembly"), None
    with_code = replace(run, unmasked=f"{run.unmasked}\n{assembly}")
    symptom, metric = apply_patterns(probe.spec, symptom, with_code)
    if pattern is None or not symptom.passed:
        return symptom, metric
    matches = list(re.finditer(pattern, assembly, re.MULTILINE))
    if not matches:
        detail = f"this release's assembly does not give the {probe.spec.measure}"
        return Symptom(Kind.CANNOT_TELL, detail, message="no measure"), None
    if not matches[0].groups():
        return symptom, len(matches)
    return symptom, sum(int(number) for match in matches for number in match.groups() if number)


def _matching_line(pattern: str | None, text: str) -> str | None:
    """Return the line on which the pattern first matches."""
    match = re.search(pattern, text, re.MULTILINE) if pattern else None
    if not match:
        return None
    start = text.rfind("\n", 0, match.start()) + 1
    line = text[start : start + _TAIL_SEARCHED].partition("\n")[0].strip() or match[0]
    return masked(line)[:_LONGEST_LINE]


def _metric(spec: ProbeSpec, text: str) -> float | None:
    """Read the number in the last match, since warm-up rounds come first."""
    if not spec.metric or not spec.metric.pattern:
        return None
    matches = list(re.finditer(spec.metric.pattern, text, re.MULTILINE))
    try:
        value = float(matches[-1][1].rstrip("."))
    except (IndexError, ValueError, AttributeError):
        return None
    return value if math.isfinite(value) else None
