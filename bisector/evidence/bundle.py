"""One archive with all that somebody else needs to see the fault."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from bisector.bisecting.checks.one_project import START
from bisector.building.targets import PlannedBuild
from bisector.errors import CannotError, InputError
from bisector.evidence.case import Case
from bisector.evidence.host_program import Files, host_program
from bisector.evidence.reducer import with_kernel
from bisector.evidence.report import Report, read_log
from bisector.layout import InWork
from bisector.outputs.pages import render
from bisector.outputs.sharing import new_archive, shareable_file, why_private
from bisector.probing.keys import named_files
from bisector.recipe.probe_writer import CAPTURED
from bisector.records import Record
from bisector.result import RESULT_FORMAT
from bisector.text import plain
from bisector.toolchains import lock_file
from bisector.workspace.command_line import command_line
from bisector.workspace.options import Options

_LOG_BYTES = 1_000_000
"""A log is cut to this size, so that the bundle can be attached to a bug report."""
_LARGEST_NAMED_FILE = 50_000_000
"""A larger file that the probe's command names is left out, for the same reason."""
_DATA_SUFFIXES = (".bin", ".npy", ".raw")
_README = "README.txt"


@dataclass(frozen=True)
class Bundle(Record):
    """What was written."""

    bundle: str
    files: list[str]
    left_out: dict[str, str]
    """The files that the probe or the builds use and that it lacks, each with the reason."""
    notes: list[str]
    format: int = RESULT_FORMAT

    def __str__(self) -> str:
        lines = [f"Wrote {self.bundle}, with these files:", *(f"  {name}" for name in self.files)]
        return plain("\n".join([*lines, *self.notes]))


def bundle(case: Case, output: Path, included: Collection[Path] = ()) -> Bundle:
    """Write the archive. The `included` files are packed even if they look private."""
    if output.suffix.lower() in (".zip", ".xz", ".bz2", ".zst", ".7z"):
        raise InputError(f"--output: a bundle is a gzipped tar file; name it {output.stem}.tar.gz")
    report = Report(case)
    notes: list[str] = []
    if case.space and not case.result.status.names_commits:
        status = case.result.status.value
        notes.append(f"It names no commit, since the last search there ended `{status}`.")
    if case.probe.plan.get("captured"):
        notes.append(f"{CAPTURED} So does the bundle; look at it before you share it.")
    sources = _Sources(included)
    sources.gather(case)
    notes += [
        f"{name} was left out, since {why}; --include packs it."
        for name, why in sources.left_out.items()
    ]
    files = _reports_and_logs(case, report) | sources.files | _lock_file(case)
    try:
        files |= _programs(case, notes)
    except CannotError as error:
        notes.append(f"It has no C program: {error}.")
    readme = render(
        "bundle.txt",
        names=sorted(files),
        again=report.clean(_command(case, files)),
        notes=report.clean(notes),
        headline=report.headline,
        symptom=report.result.symptom,
    )
    files = {_README: readme.encode(), **files}
    folder = output.name.removesuffix(".gz").removesuffix(".tar").removesuffix(".tgz") or "bundle"
    with new_archive(output, _README) as archive:
        for name, content in files.items():
            is_data = b"\0" in content or name.endswith(_DATA_SUFFIXES)
            is_kept = is_data or name in sources.asked_for
            archive.add(f"{folder}/{name}", content if is_kept else shareable_file(content))
    return Bundle(str(output), list(files), sources.left_out, notes)


def _reports_and_logs(case: Case, report: Report) -> Files:
    environment = report.environment | report.variables
    texts = {
        "report.md": report.markdown(),
        "report.html": report.html(),
        "result.json": json.dumps(report.record, indent=1),
        "environment.txt": "".join(f"{name}: {value}\n" for name, value in environment.items()),
    }
    for number, stage in enumerate(report.explanation.ir or (), 1):
        if stage["diff"]:
            texts[f"code/stage-{number}.diff"] = f"In {stage['stage']}:\n{stage['diff']}\n"
    if log := _bisect_log(case):
        texts["bisect.log"] = report.clean(log) + "\n"
    for step in case.result.steps:
        if step.commit.hash not in case.result.bounds:
            continue
        if log := read_log(step.example.log, _LOG_BYTES):
            name = f"{step.verdict}-{step.commit.hash[:12]}" if case.space else step.verdict
            texts[f"logs/{name}.log"] = report.clean(log) + "\n"
    return {name: text.encode(errors="replace") for name, text in texts.items()}


def _command(case: Case, files: Files) -> str | None:
    """Return the command that repeats the bisection from the bundle's files, if one can."""
    result = case.result
    if case.space is None or result.pins or START in (result.good, result.bad):
        return None
    recipe = case.space.recipe
    probe = recipe.overrides.probe
    if probe and (packed := f"probe/{Path(probe).name}") in files:
        probe = packed
    # The files that a typed command names are packed under `probe`, so it is run there.
    in_probe = recipe.overrides.run and any(name.startswith("probe/") for name in files)
    overrides = replace(
        recipe.overrides,
        good=result.good,
        bad=result.bad,
        repo=None if recipe.spec.source.releases else "CLONE",
        probe=probe,
        directory=Path("probe") if in_probe else None,
    )
    options = Options(
        find="fix" if result.find == "fix" else "regression",
        any_failure=case.space.options.any_failure,
        repair=case.space.options.repair,
    )
    folder = "../recipe" if in_probe else "recipe"
    return command_line([f"{folder}/{recipe.path.name}"], overrides, options)


def _bisect_log(case: Case) -> str | None:
    """Read git's log, unless a later search in the same work directory has replaced it."""
    log = read_log(case.result.bisect_log, _LOG_BYTES)
    candidates = case.result.candidates
    if not log or (candidates and candidates[-1].hash not in log):
        return None
    return log


def _programs(case: Case, notes: list[str]) -> Files:
    """Make the C program for the kernel, and another for the reduced kernel if there is one."""
    if case.probe.spec.kind != "kernel":
        raise CannotError("one is made only for a kernel probe")
    files = host_program(case.pair, case.pair.probe_with_its_inputs(), notes)
    if reduced := case.stored_parts().reduced:
        kernel = case.pair.scratch / "reduced.cl"
        kernel.write_text(reduced.source, encoding="utf-8")
        try:
            small = host_program(case.pair, with_kernel(case.probe, reduced.plan, kernel), [])
            files |= {f"reduced/{name}": content for name, content in small.items()}
        except CannotError as error:
            notes.append(f"It has no C program for the reduced kernel: {error}.")
    return files


class _Sources:
    """The recipe and the probe with their files, each at its place relative to them."""

    def __init__(self, included: Collection[Path]) -> None:
        for path in included:
            if not path.is_file():
                raise InputError(f"--include: there is no file {path}")
        self._included = [path.resolve() for path in included]
        self.files: Files = {}
        self.left_out: dict[str, str] = {}
        self.asked_for: set[str] = set()

    def gather(self, case: Case) -> None:
        probe = case.probe
        env = case.space.recipe.variables if case.space else {"RECIPE_DIR": str(probe.directory)}
        named = [path for path in named_files(probe, env, []) if not _is_a_python(path)]
        own = list(probe.files)
        defined_in = Path(probe.where.rpartition(":")[0] or probe.where).resolve()
        if defined_in.is_file():
            own.append(defined_in)
        recipes = _recipe_files(case)
        for_builds = [file for part in _parts_at_the_edge(case) for file in part.files]
        used = [*for_builds, *_lists(case), *named, *own]
        for recipe in recipes:
            self._add("recipe", recipe.parent, recipe, is_the_subject=True)
            for path in used:
                if path.is_relative_to(recipe.parent):
                    self._add("recipe", recipe.parent, path, is_the_subject=path in recipes)
        beside = [path for path in named if path.is_relative_to(probe.directory)]
        for path in [*own, *beside, *self._included]:
            if path.resolve() not in recipes:
                self._add("probe", probe.directory, path, is_the_subject=path == defined_in)

    def _add(self, folder: str, home: Path, path: Path, *, is_the_subject: bool) -> None:
        place = path.relative_to(home) if path.is_relative_to(home) else Path(path.name)
        real = path.resolve()
        why = why_private(place) or why_private(Path(real.name))
        if real.stat().st_size >= _LARGEST_NAMED_FILE and not path.name.endswith(_DATA_SUFFIXES):
            why = "it is too large"
        if why and not is_the_subject and real not in self._included:
            self.left_out[str(place)] = why
            return
        name, content = f"{folder}/{place}", real.read_bytes()
        while name in self.files and self.files[name] != content:
            name += ".2"
        self.files[name] = content
        if real in self._included:
            self.asked_for.add(name)


def _is_a_python(path: Path) -> bool:
    """A virtual environment may lie beside the probe. Its interpreter is of no use elsewhere."""
    return path.name.startswith("python") and (path.parent.parent / "pyvenv.cfg").is_file()


def _recipe_files(case: Case) -> list[Path]:
    """List the recipe's own file, and those that it extends."""
    if case.space is None:
        return []
    lines = case.space.recipe.document.lines
    names = dict.fromkeys(name for name, _ in lines.values())
    return list(dict.fromkeys(Path(name).resolve() for name in names))


def _lists(case: Case) -> list[Path]:
    """List the files of known failures, flakes and skips, without which a suite does not load."""
    if case.space is None or not case.probe.is_suite:
        return []
    recipe = case.space.recipe
    return [
        (recipe.document.home("hunt", key) / name).resolve()
        for key in ("fails", "flakes", "skips")
        for name in getattr(recipe.spec.hunt, key)
    ]


def _parts_at_the_edge(case: Case) -> list[PlannedBuild]:
    """List the builds on either side of the culprit."""
    if case.builds is None:
        return []
    targets = case.builds.targets
    return [part for commit in case.result.bounds for part in targets.parts(commit).values()]


def _lock_file(case: Case) -> Files:
    """Write the locks of the edge's toolchains, as a work directory keeps them."""
    parts = [part for part in _parts_at_the_edge(case) if part.plan.requests and part.plan.solved]
    locks = {lock.name: lock for part in parts for lock in part.plan.locks}
    chosen = list(dict.fromkeys(part.toolchain.name for part in parts))
    text = lock_file.lock_file_text(locks.values(), chosen)
    return {InWork.TOOLCHAINS: text.encode()} if locks else {}
