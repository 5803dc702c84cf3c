"""Write the report and the logs of each finding that the dashboard links to."""

from contextlib import suppress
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

    def links(self, change: CodeChange) -> dict[str, str]:
        """Write the finding's files if need be, and give each one's label and address."""
        folder = folder_of(self._space.work, change)
        report, explanation = folder / _REPORT, folder / InWork.EXPLANATION
        explained = explanation.stat().st_mtime if explanation.exists() else 0.0
        if not report.exists() or report.stat().st_mtime < explained:
            self._write(change, folder)
        files = {label: folder / name for label, name in _FILES.items() if (folder / name).exists()}
        if not self._is_a_file:  # such as /dev/stdout
            return {label: file.as_uri() for label, file in files.items()}
        relative = folder.relative_to(self._space.work)
        if self._home != self._space.work:
            for file in files.values():
                publish(self._home / relative / file.name, file.read_text(encoding="utf-8"))
        return {label: f"{relative}/{file.name}" for label, file in files.items()}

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
