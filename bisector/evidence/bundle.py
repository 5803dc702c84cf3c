"""One archive with all that somebody else needs to see the fault."""

import io
import json
import tarfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bisector.bisecting.checks.one_project import START
from bisector.building.targets import PlannedBuild
from bisector.errors import CannotError, InputError
from bisector.evidence.case import Case
from bisector.evidence.host_program import Files, host_program
from bisector.evidence.publish import SECRET
from bisector.evidence.reducer import with_kernel
from bisector.evidence.report import Report, read_log
from bisector.outputs.pages import render
from bisector.probing.keys import named_files
from bisector.recipe.probe_writer import CAPTURED
from bisector.storage import write_whole
from bisector.text import without_credentials
from bisector.toolchains import lock_file
from bisector.workspace.command_line import command_line
from bisector.workspace.options import Options

_LOG_BYTES = 1_000_000
"""A log is cut to this size, so that the bundle can be attached to a bug report."""
_LARGEST_NAMED_FILE = 50_000_000
"""A larger file that the probe's command names is left out, for the same reason."""
_COMPRESSION_LEVEL = 6
"""gzip's own default. Python's is 9, which is much slower on large data files."""
_DATA_SUFFIXES = (".bin", ".npy", ".raw")


def bundle(case: Case, output: Path) -> list[str]:
    """Write the archive, and return notes on what it holds or lacks."""
    if output.suffix.lower() in (".zip", ".xz", ".bz2", ".zst", ".7z"):
        raise InputError(f"--output: a bundle is a gzipped tar file; name it {output.stem}.tar.gz")
    report = Report(case)
    notes: list[str] = []
    if case.probe.plan.get("captured"):
        notes.append(f"{CAPTURED} So does the bundle; look at it before you share it.")
    files = _reports_and_logs(case, report) | _sources(case, report) | _lock_file(case)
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
    _write_archive(output, {"README.txt": readme.encode(), **files})
    return notes


def _write_archive(output: Path, files: Files) -> None:
    """Put the files under one folder, which is named after the archive."""
    folder = output.name.removesuffix(".gz").removesuffix(".tar").removesuffix(".tgz") or "bundle"
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=_COMPRESSION_LEVEL) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(content)
            entry.mtime = int(time.time())
            entry.mode = 0o755 if content.startswith(b"#!") else 0o644
            archive.addfile(entry, io.BytesIO(content))
    write_whole(output, buffer.getvalue())


def _reports_and_logs(case: Case, report: Report) -> Files:
    environment = report.environment | report.variables
    texts = {
        "report.md": report.markdown(),
        "report.html": report.html(),
        "result.json": json.dumps(report.record, indent=1),
        "environment.txt": "".join(f"{name}: {value}\n" for name, value in environment.items()),
    }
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
        variables={
            name: "HIDDEN" if SECRET.search(name) else value
            for name, value in recipe.overrides.variables.items()
        },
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


def _sources(case: Case, report: Report) -> Files:
    """Gather the recipe and the probe with their files."""
    probe = case.probe
    env = case.space.recipe.variables if case.space else {"RECIPE_DIR": str(probe.directory)}
    named = named_files(probe, env, [])
    probe_files = list(probe.files)
    defined_in = Path(probe.where.rpartition(":")[0] or probe.where).resolve()
    if defined_in.is_file():
        probe_files.append(defined_in)

    files: Files = {}
    recipes = _recipe_files(case)
    used = [*_build_files(case), *_lists(case), *named, *probe_files]
    for recipe in recipes:
        for path in [recipe, *_shareable(used, recipe.parent)]:
            _add(files, "recipe", recipe.parent, path.resolve(), report)
    for path in [*probe_files, *_shareable(named, probe.directory)]:
        if path.resolve() not in recipes:
            _add(files, "probe", probe.directory, path.resolve(), report)
    return files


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


def _build_files(case: Case) -> list[Path]:
    """List the patches and scripts that the builds on either side of the culprit use."""
    return [file for part in _parts_at_the_edge(case) for file in part.files]


def _parts_at_the_edge(case: Case) -> list[PlannedBuild]:
    if case.builds is None:
        return []
    targets = case.builds.targets
    return [part for commit in case.result.bounds for part in targets.parts(commit).values()]


def _lock_file(case: Case) -> Files:
    """Write the locks of the edge's toolchains, as a work directory keeps them."""
    parts = [part for part in _parts_at_the_edge(case) if part.plan.requests and part.plan.solved]
    locks = {lock.name: lock for part in parts for lock in part.plan.locks}
    chosen = list(dict.fromkeys(part.toolchain.name for part in parts))
    text = without_credentials(lock_file.lock_file_text(locks.values(), chosen))
    return {lock_file.NAME: text.encode()} if locks else {}


def _add(files: Files, folder: str, home: Path, path: Path, report: Report) -> None:
    """Add a file at its place relative to `home`. Text is cleaned of secrets as the report is."""
    content = path.read_bytes()
    if b"\0" not in content and path.suffix not in _DATA_SUFFIXES:
        content = report.clean_file(content)
    name = f"{folder}/{path.relative_to(home) if path.is_relative_to(home) else path.name}"
    while name in files and files[name] != content:
        name += ".2"
    files[name] = content


def _shareable(paths: Sequence[Path], home: Path) -> list[Path]:
    """Keep the files under `home` that are not huge, hidden or named like a secret."""
    kept = []
    for path in dict.fromkeys(paths):
        if not path.is_relative_to(home) or path.stat().st_size >= _LARGEST_NAMED_FILE:
            continue
        parts = path.relative_to(home).parts
        if not any(part.startswith(".") or SECRET.search(part) for part in parts):
            kept.append(path)
    return kept
