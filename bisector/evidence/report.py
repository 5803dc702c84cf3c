"""Write a case as Markdown for a bug tracker, and as one self-contained page."""

import platform
from contextlib import suppress
from dataclasses import astuple
from importlib.metadata import version
from pathlib import Path

from bisector.errors import BisectError
from bisector.evidence.case import Case
from bisector.evidence.explain import explanation_of, shown, title
from bisector.masking import remember
from bisector.model import Status
from bisector.outputs.pages import render
from bisector.outputs.plot import LEFT, MARGIN, WIDTH, Mark, plot
from bisector.outputs.sharing import Scrubber
from bisector.outputs.terminal import describe_carried, describe_confidence
from bisector.probing.keys import DRIVER_VARIABLE, inherited
from bisector.recipe.probe_writer import CAPTURED
from bisector.records import Json
from bisector.result import Step
from bisector.session.repeat_command import repeat_command
from bisector.text import short

# These keep a report short enough to paste into a bug tracker.
_LOG_BYTES = 6000
_MOST_LISTED = 30
_MOST_KERNELS = 5
_HEADINGS = {
    Status.FOUND: "Bisected",
    Status.RANGE: "Bisected to a range",
    Status.NO_GOOD: "No good commit",
    Status.NOT_REPRODUCED: "Not reproduced",
    Status.INCONCLUSIVE: "Inconclusive",
}


class Report:
    """A case, ready to publish: all of its text has been through the scrubber."""

    def __init__(self, case: Case) -> None:
        self._case = case
        result, variables = case.result, _variables(case)
        remember(variables)
        commits = [*result.candidates, *(step.commit for step in result.steps)]
        commit_facts = [text for commit in commits for text in astuple(commit)]
        self.clean = Scrubber(variables, [*commit_facts, result.good, result.bad]).clean
        self.result = self.clean(result)
        self.headline = self.clean(title(case))
        self.environment = self.clean(_environment(case))
        self.variables = self.clean(variables)
        self.explanation = self.clean(explanation_of(case))

    @property
    def record(self) -> Json:
        """What `report --json` prints."""
        about = {"environment": self.environment, "variables": self.variables}
        return {**self.result.to_json(), **self.explanation.to_json(), **about}

    def markdown(self) -> str:
        heading = _HEADINGS[self.result.status]
        if self.result.culprit:
            heading += f" to {self.result.culprit}"
        if self.result.status is Status.INCONCLUSIVE and not self._case.space:
            heading = "A fault in an installed driver"
        return self._render("report.md", heading=heading, most=_MOST_LISTED)

    def html(self) -> str:
        """Give the page, with drawings of the range of commits and of their runs."""
        places = {commit: place for place, commit in enumerate(self._commits_in_order())}
        last = max(len(places) - 1, 1)

        def place_of(step: Step) -> int:
            return places.get(step.commit.hash, 0)

        def x_of(commit: str) -> float:
            return round(LEFT + (WIDTH - LEFT - MARGIN) * places.get(commit, 0) / last, 1)

        steps = sorted(self.result.steps, key=place_of)
        measured = [step for step in steps if step.metric is not None]
        marks = [
            _mark(step, place_of(step)) for step in measured or steps if step.verdict != "skip"
        ]
        return self._render(
            "report.html",
            size=len(places) - 1,
            placed=[(x_of(step.commit.hash), step) for step in steps],
            shaded=sorted(x_of(commit.hash) for commit in self.result.candidates),
            plotted="The metric" if measured else "Runs that showed the symptom, in per cent",
            plot=plot(marks, 0, last) if marks else None,
        )

    def _render(self, template: str, **values: object) -> str:
        """Fill a template. `edges` are the steps that the ending rests on, each with its log."""
        result = self._case.result
        steps = [step for step in result.steps if step.commit.hash in result.bounds]
        steps.sort(key=lambda step: step.verdict)
        return render(
            template,
            result=self.result,
            headline=self.headline,
            environment=self.environment,
            variables=self.variables,
            history=self._case.space is not None,
            confidence=describe_confidence(result),
            carried=describe_carried(self.result),
            edges=self.clean([(step, read_log(step.example.log)) for step in steps]),
            kernels=self.clean(_kernels(self._case)),
            sides=self.clean(_sides(self._case)),
            repeat=self.clean(_repeat_elsewhere(self._case)),
            **shown(self.explanation),
            **values,
        )

    def _commits_in_order(self) -> list[str]:
        """List the whole range, or only what was tested if the history cannot give the range."""
        span = self._case.result.span
        if self._case.builds:
            with suppress(BisectError, ValueError):
                between = self._case.builds.history.between(span.older, span.newer)
                return [span.older, *(line[0] for line in between)]
        return [step.commit.hash for step in self.result.steps]


def _mark(step: Step, place: int) -> Mark:
    """Place a step at its metric, or at its share of failed runs if it has no metric."""
    height = 100 * step.failures / step.runs if step.metric is None else step.metric
    shown = step.failures if step.metric is None else step.metric
    return place, height, step.verdict, f"{short(step.commit.hash)}: {shown} ({step.runs} runs)"


def read_log(path: str | None, most: int = _LOG_BYTES) -> str | None:
    """Read a log. If it is over `most` bytes, keep whole lines from its start and its end."""
    if not path:
        return None
    try:
        content = Path(path).read_bytes()
    except OSError:
        return None
    if len(content) > most:
        # The end gets two thirds of the room, since a failure is usually there.
        head = content[: most // 3].rpartition(b"\n")[0]
        tail = content[-2 * most // 3 :].partition(b"\n")[2]
        content = head + b"\n[...]\n" + tail
    return content.decode(errors="replace").strip() or None


def _variables(case: Case) -> dict[str, str]:
    """List the variables that the recipe sets, and those of the user's that drivers read."""
    found = {k: v for k, v in inherited(case.probe).items() if DRIVER_VARIABLE.fullmatch(k)}
    if case.space:
        recipe = case.space.recipe
        found |= recipe.variables | recipe.spec.build.env | recipe.spec.driver.env
    return {k: v for k, v in (found | case.probe.spec.env).items() if v and k != "RECIPE_DIR"}


def _kernels(case: Case) -> list[str]:
    launches = case.probe.plan.get("cases", ())
    return list(dict.fromkeys(launch["entry"] for launch in launches))[:_MOST_KERNELS]


def _name_of_the_probe(case: Case) -> str:
    if case.probe.spec.about == CAPTURED:
        return f"captured from an application: {', '.join(_kernels(case)) or 'its programs'}"
    return case.probe.directory.name if case.probe.name == "probe" else case.probe.name


def _sides(case: Case) -> dict[str, list[str]]:
    """Give each side's exact packages, and what its driver says of itself."""
    sides = {}
    edges = {"Fails on": case.result.edge("bad"), "Works on": case.result.edge("good")}
    for label, step in edges.items():
        if step is None:
            continue
        facts = [step.example.device] if step.example.device else []
        facts += [f"{name}: {text}" for name, text in step.example.versions.items()]
        if case.builds and case.space and case.space.recipe.spec.source.releases:
            parts = case.builds.targets.parts(step.commit.hash).values()
            locks = [lock for part in parts if part.plan.solved for lock in part.plan.locks]
            facts[:0] = [package.exactly for lock in locks for package in lock.requested]
        if facts:
            sides[label] = facts
    return sides


def _repeat_elsewhere(case: Case) -> str | None:
    """Give the result's repeat command as it works on another machine, beside a bundle's files."""
    result, bad = case.result, case.result.edge("bad")
    if not (case.space and case.builds and bad and result.repeat_command):
        return result.repeat_command
    return repeat_command(case.space, case.space.recipe, case.builds, result, bad, elsewhere=True)


def _environment(case: Case) -> dict[str, str]:
    """Describe the device, the machine, the recipe and the probe."""
    runs = [step.example for step in case.result.steps]
    found = {"Device": ", ".join(dict.fromkeys(run.device for run in runs if run.device))}
    if hosts := {run.host for run in runs if run.host}:
        found["Test host"] = ", ".join(hosts)
    with suppress(OSError):
        found["Built on" if hosts else "System"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    if not hosts:
        found["Linux"] = f"{platform.release()} {platform.machine()}"
    if case.space:
        found["Recipe"] = case.space.recipe.name
        if not case.space.recipe.spec.source.releases:
            found["Repository"] = (case.builds or case.space).history.name
    if "Repository" in found:
        found["Toolchain"] = "; ".join(", ".join(each.versions) for each in case.result.toolchains)
    for launch in list(case.probe.plan.get("cases", ()))[:1]:
        groups = launch["local"] or "a size that the driver chooses"
        found["Launch"] = f"{launch['global']} work-items, in groups of {groups}"
        found["Build options"] = launch["options"]
    found["Repairs"] = "; ".join(
        f"{'a revert' if each.reverts else 'part'} of {short(each.source)}, at "
        + " ".join(map(short, each.commits))
        for each in case.result.repairs
        if not each.carried
    )
    found |= {
        "Probe": case.probe.spec.command or _name_of_the_probe(case),
        "bisect-driver": version("bisect-driver"),
    }
    return {name: value for name, value in found.items() if value}
