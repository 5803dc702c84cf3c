"""Take over what an archive holds. Nothing in it is run."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bisector.errors import InputError
from bisector.handover.archive import read_contents
from bisector.handover.imported_builds import BuildImport, TakenBuilds
from bisector.handover.record import Bisection, Contents
from bisector.model import Progress
from bisector.recipe import Overrides, Recipe
from bisector.result import RESULT_FORMAT
from bisector.session import Options
from bisector.testing.imported import ImportedVerdicts, keep_imported
from bisector.testing.revisions import tip_of
from bisector.text import counted, plain, short
from bisector.workspace.command_line import command_line, from_anywhere
from bisector.workspace.workspace import Workspace, open_workspace

_MOST_REASONS = 10


@dataclass(frozen=True)
class Import:
    """What was taken over, and how to go on."""

    contents: Contents
    builds: TakenBuilds
    command: str | None

    @property
    def unused(self) -> dict[str, int]:
        """Count the builds that are not used, by the reason."""
        if self.builds.used or self.builds.refused or not self.contents.builds:
            return dict(self.builds.refused.most_common())
        reason = "probes would run their code; add --builds if you trust who made them"
        return {reason: len(self.contents.builds)}

    def to_json(self) -> dict[str, Any]:
        bisection = self.contents.bisection
        return {
            "format": RESULT_FORMAT,
            "verdicts": len(bisection.verdicts) if bisection else 0,
            "builds": self.builds.used,
            "unused_builds": self.unused,
            "command": self.command,
            "other_flags": bisection.other_flags if bisection else [],
        }

    def __str__(self) -> str:
        bisection = self.contents.bisection
        verdicts = counted(len(bisection.verdicts) if bisection else 0, "verdict")
        lines = [f"Imported {verdicts} and {counted(self.builds.used, 'build')}."]
        for reason, count in list(self.unused.items())[:_MOST_REASONS]:
            lines.append(f"{counted(count, 'build')} not used: {' '.join(reason.split())}.")
        if bisection and bisection.culprit:
            lines.append(f"There it ended with {short(bisection.culprit)}, which is checked here.")
        if self.command:
            lines += ["Go on with:", f"  {self.command}"]
        if bisection and bisection.other_flags:
            lines += ["It had these flags too. Read them before you add them:"]
            lines += [f"  {shlex.join(bisection.other_flags)}"]
        return plain("\n".join(lines))


def import_archive(
    recipe: Recipe, archive: Path, options: Options, progress: Progress, *, with_builds: bool
) -> Import:
    """Keep the archive's verdicts for the next bisection, and with `with_builds` its builds."""
    contents = read_contents(archive, recipe.spec.limits.store)
    bisection = contents.bisection
    with open_workspace(recipe, options, progress) as space:
        for end in filter(None, (bisection.good, bisection.bad) if bisection else ()):
            try:
                space.history.resolve(end, str(archive))
            except InputError:
                raise InputError(
                    f"{archive} is about {short(end)}, which {space.history.name} does not have; "
                    f"fetch it, or name the recipe {contents.recipe[:100]!r} that it was made with"
                ) from None
        builds = BuildImport(space, archive, contents).take() if with_builds else TakenBuilds()
        if bisection is None:
            return Import(contents, builds, None)
        ends, tip = (bisection.good, bisection.bad), tip_of(recipe, space.history)
        verdicts = ImportedVerdicts(bisection.probe, bisection.find, *ends, bisection.verdicts, tip)
        keep_imported(space.work, verdicts)
        return Import(contents, builds, _command(space, bisection))


def _command(space: Workspace, bisection: Bisection) -> str:
    recipe = space.recipe
    probe = bisection.choice.get("--probe")
    overrides = Overrides(
        good=bisection.good,
        bad=bisection.bad,
        repo=from_anywhere(recipe).repo,
        probe=probe if probe in recipe.spec.probes else None,
        test=bisection.choice.get("--test"),
    )
    options = Options(space.work if space.options.work_dir else None, find=bisection.find)
    return command_line([str(recipe.path)], overrides, options)
