"""One archive with all that somebody else needs to see the fault."""

import io
import json
import shlex
import tarfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bisector.errors import InputError
from bisector.evidence.case import Case
from bisector.evidence.host_program import host_program
from bisector.evidence.pair import CannotError
from bisector.evidence.publish import SECRET
from bisector.evidence.report import Report, read_log
from bisector.probing.keys import named_files
from bisector.report.pages import render
from bisector.session.bisection import START
from bisector.storage import write_whole

_LOG_BYTES, _MOST_BYTES = 1_000_000, 50_000_000


def bundle(case: Case, output: Path) -> list[str]:
    """Writes it, and returns what is worth knowing about it. Everything is under one folder."""
    if output.suffix.lower() in (".zip", ".xz", ".bz2", ".zst", ".7z"):
        raise InputError(f"--output: a bundle is a gzipped tar file; name it {output.stem}.tar.gz")
    report, notes = Report(case), list[str]()
    texts = {"report.md": report.markdown(), "report.html": report.html()}
    texts["result.json"] = json.dumps(report.record, indent=1)
    listed = report.record["environment"] | report.record["variables"]
    texts["environment.txt"] = "".join(f"{name}: {value}\n" for name, value in listed.items())
    if log := _bisect_log(case):
        texts["bisect.log"] = report.clean(log) + "\n"
    for step in case.result.steps:
        if step.commit.hash in case.result.bounds and (
            log := read_log(step.example.log, _LOG_BYTES)
        ):
            name = f"{step.verdict}-{step.commit.hash[:12]}" if case.space else step.verdict
            texts[f"logs/{name}.log"] = report.clean(log) + "\n"
    files = {name: text.encode(errors="replace") for name, text in texts.items()}
    files |= _sources(case, report)
    try:
        files |= _programs(case, notes)
    except CannotError as error:
        notes.append(f"It has no C program: {error}.")
    readme = render(
        "bundle.txt",
        names=sorted(files),
        again=_command(case, files),
        notes=report.clean(notes),
        **{k: report.record[k] for k in ("headline", "said")},
    )
    folder = output.name.removesuffix(".gz").removesuffix(".tar").removesuffix(".tgz") or "bundle"
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=6) as archive:
        for name, content in {"README.txt": readme.encode(), **files}.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size, entry.mtime = len(content), int(time.time())
            entry.mode = 0o755 if content.startswith(b"#!") else 0o644
            archive.addfile(entry, io.BytesIO(content))
    write_whole(output, buffer.getvalue())
    return notes


def _command(case: Case, files: dict[str, bytes]) -> str | None:
    """The bisection again, from the bundle's own files."""
    if case.space is None or case.result.pins or START in (case.result.good, case.result.bad):
        return None
    recipe, result = case.space.recipe, case.result
    words = [
        "bisect-driver",
        f"recipe/{recipe.path.name}",
        "--good",
        result.good,
        "--bad",
        result.bad,
    ]
    words += [] if recipe.spec.source.releases else ["--repo", "CLONE"]
    words += ["--find", "fix"] * (result.find == "fix")
    if name := recipe.overrides.probe:
        packed = f"probe/{Path(name).name}"
        words += ["--probe", packed if packed in files else name]
    return None if recipe.overrides.run else shlex.join(words)


def _bisect_log(case: Case) -> str | None:
    """The work directory's log may be a later search's."""
    log = read_log(case.result.bisect_log, _LOG_BYTES)
    return (
        log if log and all(commit.hash in log for commit in case.result.candidates[-1:]) else None
    )


def _programs(case: Case, notes: list[str]) -> dict[str, bytes]:
    probe = case.probe
    if probe.spec.kind != "kernel":
        raise CannotError("one is made only for a kernel probe")
    files = host_program(case.pair, probe, notes)
    if reduced := case.kept().get("reduced"):
        (kernel := case.pair.scratch / "reduced.cl").write_text(reduced["source"], encoding="utf-8")
        plan = reduced["plan"] | {"kernel": str(kernel)}
        try:
            small = host_program(
                case.pair, replace(probe, plan=plan, files=[*probe.files, kernel]), []
            )
            files |= {f"reduced/{name}": content for name, content in small.items()}
        except CannotError as error:
            notes.append(f"It has no C program for the reduced kernel: {error}.")
    return files


def _sources(case: Case, report: Report) -> dict[str, bytes]:
    """The recipe and the probe with their files. What is not data is cleaned like the report."""
    probe, space = case.probe, case.space
    env = space.recipe.variables if space else {"RECIPE_DIR": str(probe.directory)}
    named = named_files(probe, env, [])
    written = Path(probe.where.rpartition(":")[0] or probe.where).resolve()
    own = [*probe.files, *filter(Path.is_file, [written])]
    groups = [("probe", probe.directory, [*own, *_beside(named, probe.directory)])]
    if space:
        recipes = dict.fromkeys(
            Path(name).resolve() for name, _ in space.recipe.document.lines.values()
        )
        commits = () if START in (case.result.good, case.result.bad) else case.result.bounds
        used = [
            file for c in commits for target in space.builder.targets(c) for file in target.files
        ]
        groups = [
            ("recipe", each.parent, [each, *_beside([*used, *named, *own], each.parent)])
            for each in recipes
        ] + groups
    files: dict[str, bytes] = {}
    for folder, home, paths in groups:
        for path in dict.fromkeys(map(Path.resolve, paths)):
            name = f"{folder}/{path.relative_to(home) if path.is_relative_to(home) else path.name}"
            content = path.read_bytes()
            if b"\0" not in content and path.suffix not in (".bin", ".npy", ".raw"):
                content = report.clean_file(content)
            while files.get(name, content) != content:
                name += ".2"
            if not (folder == "probe" and space and path in recipes):
                files[name] = content
    return files


def _beside(named: Sequence[Path], home: Path) -> list[Path]:
    """Of the files that a command names, those in its folder that are not hidden or a secret."""
    return [
        path
        for path in named
        if path.is_relative_to(home) and path.stat().st_size < _MOST_BYTES
        if not any(
            part.startswith(".") or SECRET.search(part) for part in path.relative_to(home).parts
        )
    ]
