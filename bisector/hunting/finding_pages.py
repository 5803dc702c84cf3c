"""Write the report and the logs of each finding that the dashboard links to."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bisector.building.target import OWN
from bisector.errors import BisectError, CannotError
from bisector.evidence.case import Case
from bisector.evidence.report import Report, read_log
from bisector.hunting.findings import folder_of, key_of
from bisector.hunting.forge import commit_pages_of
from bisector.hunting.records import CodeChange
from bisector.layout import InWork
from bisector.outputs.sharing import publish
from bisector.recipe import Probe, typed_probe
from bisector.workspace.workspace import Workspace

_LOG_BYTES = 500_000
_MOST_NAMED = 100
_REPORT = "report.html"
_FILES = {
    "report": _REPORT,
    "failing log": "bad.txt",
    "passing log": "good.txt",
    "bisect log": "bisect.txt",
}
"""The logs are named as text, so that a browser shows them."""


class FindingPages:
    """The links of one dashboard. They lead into `findings` beside it, wherever it is served."""

    def __init__(self, space: Workspace, page: Path) -> None:
        self._space = space
        self._home = page.resolve().parent
        self._is_a_file = page.is_file() or not page.exists()
        projects = space.builder.stack.projects
        self._forges = {name: commit_pages_of(each.history) for name, each in projects.items()}

    def forge(self, project: str | None) -> str | None:
        return self._forges.get(project or OWN)

    def links(self, changes: Sequence[CodeChange]) -> dict[str, str]:
        """Write the files of one culprit's finding if need be, and give their labels and addresses.

        The report is about the first of its changes, or the one that was explained last.
        """
        change = max(changes, key=self._time_explained)
        folder = folder_of(self._space.work, change)
        report = folder / _REPORT
        if not report.exists() or report.stat().st_mtime < self._time_explained(change):
            self._write(_naming_the_others(change, changes), folder)
        files = {label: folder / name for label, name in _FILES.items() if (folder / name).exists()}
        if not self._is_a_file:  # such as /dev/stdout
            return {label: file.as_uri() for label, file in files.items()}
        relative = folder.relative_to(self._space.work)
        if self._home != self._space.work:
            for file in files.values():
                publish(self._home / relative / file.name, file.read_text(encoding="utf-8"))
        return {label: f"{relative}/{file.name}" for label, file in files.items()}

    def _time_explained(self, change: CodeChange) -> float:
        explanation = folder_of(self._space.work, change) / InWork.EXPLANATION
        return explanation.stat().st_mtime if explanation.exists() else 0.0

    def _write(self, change: CodeChange, folder: Path) -> None:
        space, result = self._space, change.result
        builds = None if result.project else space.builds
        not_run = CannotError("nothing is run for the dashboard")
        report = Report(
            Case(result, self._probe(change), folder, key_of(result), space, not_run, builds)
        )
        logs = {"bisect.txt": result.bisect_log}
        for step in filter(None, (result.edge("bad"), result.edge("good"))):
            logs[f"{step.verdict}.txt"] = step.example.log
        for name, log in logs.items():
            if text := read_log(log, _LOG_BYTES):
                publish(folder / name, report.clean(text) + "\n")
            elif log and Path(log).exists():
                publish(folder / name, "(It printed nothing.)\n")
        publish(folder / _REPORT, report.html())

    def _probe(self, change: CodeChange) -> Probe:
        """Load the finding's probe. One that the recipe no longer has is shown by its name."""
        recipe = self._space.recipe
        if change.probe == recipe.probe.name:
            return recipe.probe
        if change.probe in recipe.spec.probes:
            with suppress(BisectError):
                return recipe.with_probe(change.probe).probe
        return typed_probe(change.probe)


def _naming_the_others(change: CodeChange, changes: Sequence[CodeChange]) -> CodeChange:
    others = [other.name for other in changes if other is not change]
    if not others:
        return change
    more = f", and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
    note = f"These changed there too: {', '.join(others[:_MOST_NAMED])}{more}."
    return replace(change, result=replace(change.result, notes=(*change.result.notes, note)))
