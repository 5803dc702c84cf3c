"""Take over what an archive holds. Nothing in it is run."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bisector.errors import InputError
from bisector.handover.archive import read_contents
from bisector.handover.imported_builds import BuildImport
from bisector.handover.record import Bisection
from bisector.model import Progress
from bisector.recipe import Overrides, Recipe
from bisector.records import Record
from bisector.result import RESULT_FORMAT
from bisector.testing.imported import ImportedVerdicts, keep_imported
from bisector.testing.revisions import tip_of
from bisector.text import counted, plain, short
from bisector.workspace.command_line import command_line, from_anywhere
from bisector.workspace.options import Options
from bisector.workspace.workspace import Workspace, open_workspace

_MOST_REASONS = 10
_NOT_TRUSTED = "probes would run their code; add --builds if you trust who made them"


@dataclass(frozen=True)
class Import(Record):
    """What was taken over, and how to go on."""

    builds: int
    unused_builds: dict[str, int]
    """How many are not used, by the reason."""
    verdicts: int = 0
    command: str | None = None
    other_flags: Sequence[str] = ()
    culprit: str | None = field(default=None, metadata={"exclude": True})
    format: int = RESULT_FORMAT

    def __str__(self) -> str:
        verdicts, builds = counted(self.verdicts, "verdict"), counted(self.builds, "build")
        lines = [f"Imported {verdicts} and {builds}."]
        for reason, count in list(self.unused_builds.items())[:_MOST_REASONS]:
            lines.append(f"{counted(count, 'build')} not used: {' '.join(reason.split())}.")
        if self.culprit:
            lines.append(f"There it ended with {short(self.culprit)}, which is checked here.")
        if self.command:
            lines += ["Go on with:", f"  {self.command}"]
        if self.other_flags:
            lines += ["It had these flags too. Read them before you add them:"]
            lines += [f"  {shlex.join(self.other_flags)}"]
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
        if with_builds:
            # Builds can match only if the toolchains that were chosen there come first here too.
            space.builder.provisioner.lock_file.remember(contents.toolchains)
            unused = BuildImport(space, archive, contents).take()
        else:
            unused = Counter(_NOT_TRUSTED for _ in contents.builds)
        builds = len(contents.builds) - unused.total(), dict(unused.most_common())
        if bisection is None:
            return Import(*builds)
        ends, tip = (bisection.good, bisection.bad), tip_of(recipe, space.history)
        verdicts = ImportedVerdicts(bisection.probe, bisection.find, *ends, bisection.verdicts, tip)
        keep_imported(space.work, verdicts)
        command, count = _command(space, bisection), len(bisection.verdicts)
        return Import(*builds, count, command, bisection.other_flags, bisection.culprit)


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
