"""Put a work directory's last bisection, and perhaps its builds, into an archive."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from bisector.bisecting.checks.one_project import START
from bisector.errors import InputError
from bisector.handover.archive import write_archive
from bisector.handover.exported_builds import BuildPacker
from bisector.handover.made_with import library_hash
from bisector.handover.record import FORMAT, Bisection, Contents
from bisector.history.bisect import verdicts_in
from bisector.layout import InWork
from bisector.model import Event, Progress, Verdict
from bisector.outputs.sharing import shareable
from bisector.recipe import Recipe
from bisector.records import Record
from bisector.result import RESULT_FORMAT
from bisector.session.stored_bisection import result_so_far
from bisector.text import counted, megabytes, plain
from bisector.workspace.command_line import flag_words
from bisector.workspace.ending import Ending, read_ending
from bisector.workspace.options import Options
from bisector.workspace.workdir import work_dir_of
from bisector.workspace.workspace import Workspace, open_workspace

_MOST_LISTED = 40


@dataclass(frozen=True)
class Export(Record):
    """What was written."""

    archive: str
    verdicts: int
    builds: int
    files: list[str]
    """The table of contents, and the builds' files."""
    left_out: dict[str, str]
    """The builds' files that it lacks, each with the reason."""
    format: int = RESULT_FORMAT

    def __str__(self) -> str:
        held = f"{counted(self.verdicts, 'verdict')} and {counted(self.builds, 'build')}"
        size = megabytes(Path(self.archive).stat().st_size)
        lines = [f"Wrote {self.archive} ({size}), with {held}. Its files:"]
        lines += _some([f"  {name}" for name in self.files])
        lines += _some(
            [f"{name} was left out, since {why}." for name, why in self.left_out.items()]
        )
        if self.left_out:
            lines.append("--include packs such a file.")
        if self.builds:
            lines.append("Builds hold the paths at which they were made, and so does the archive.")
        return plain("\n".join(lines))


def _some(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LISTED
    return lines if more <= 0 else [*lines[:_MOST_LISTED], f"  and {more} more, which --json lists"]


def export(
    recipe: Recipe,
    output: Path,
    options: Options,
    progress: Progress,
    *,
    with_builds: bool,
    included: Collection[Path] = (),
) -> Export:
    """Write the archive. The `included` files of builds are packed even if they look private."""
    work = work_dir_of(recipe, options)
    ending = read_ending(work)
    if not (work / InWork.JOURNAL).exists():
        raise InputError(f"{work} holds nothing; give the --repo or --work-dir of an earlier run")
    if ending is None and not with_builds:
        raise InputError(f"{work} holds no bisection; to hand over its builds, add --builds")
    with open_workspace(recipe, options, progress) as space:
        objects = space.builder.store.objects
        if with_builds or (ending and ending.result is None):
            recipe.require_secrets()
        packer = BuildPacker(space, included)
        builds = packer.pack() if with_builds else []
        libraries = sorted({path for build in builds for path in build.libraries})
        contents = Contents(
            format=FORMAT,
            recipe=recipe.name,
            work=str(space.work) if builds else "/unused",
            bisection=_bisection(space, ending) if ending else None,
            toolchains=space.builder.provisioner.lock_file.chosen,
            builds=builds,
            libraries={path: library_hash(path) for path in libraries},
            objects={name: objects.path(name).stat().st_size for name in sorted(packer.digests)},
        )
        progress(Event("doing", f"writing {output}"))
        write_archive(output, contents, objects)
    verdicts = len(contents.bisection.verdicts) if contents.bisection else 0
    files = ["contents.json", *sorted(packer.names)]
    return Export(str(output), verdicts, len(builds), files, packer.left_out)


def _bisection(space: Workspace, ending: Ending) -> Bisection:
    result = ending.result or result_so_far(space)
    verdicts: dict[str, Verdict] = {step.commit.hash: step.verdict for step in result.steps}
    good, bad = result.good or None, result.bad or None
    if not verdicts:  # It was cut off before it had ends, or the directory has been moved.
        verdicts = verdicts_in(space.work / InWork.BISECT_LOG)
    if START in (good, bad):
        verdicts = {}
    if result.project or START in (good, bad):
        good = bad = None
    overrides = ending.overrides
    is_the_recipes = overrides.probe in space.recipe.spec.probes
    choice = {"--probe": overrides.probe if is_the_recipes else None, "--test": overrides.test}
    others = replace(overrides, good=None, bad=None, repo=None, test=None)
    if is_the_recipes:
        others = replace(others, probe=None)
    return Bisection.model_validate(
        {
            "probe": shareable(space.recipe.probe.name),
            "find": result.find,
            "good": good,
            "bad": bad,
            "verdicts": verdicts,
            "culprit": result.culprit if verdicts else None,
            "choice": {flag: value for flag, value in choice.items() if value},
            "other_flags": shareable(flag_words(others)),
        }
    )
