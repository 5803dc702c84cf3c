"""One archive with all that somebody else needs to see the fault."""

import io
import json
import os
import tarfile
import time
from dataclasses import replace
from pathlib import Path

from bisector.evidence.case import Case
from bisector.evidence.host_program import host_program
from bisector.evidence.pair import CannotError
from bisector.evidence.report import Report, read_log
from bisector.probing.keys import named_files
from bisector.report.pages import render
from bisector.storage import write_whole

_LOG_BYTES = 1_000_000


def bundle(case: Case, output: Path) -> list[str]:
    """Writes it, and returns what is worth knowing about it. Everything is under one folder."""
    report, notes = Report(case), []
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
        files |= _programs(case)
    except CannotError as error:
        notes.append(f"It has no C program: {error}.")
    readme = render(
        "bundle.txt",
        names=sorted(files),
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


def _bisect_log(case: Case) -> str | None:
    """The work directory's log may be a later search's."""
    log = read_log(case.result.bisect_log, _LOG_BYTES)
    return (
        log if log and all(commit.hash in log for commit in case.result.candidates[-1:]) else None
    )


def _programs(case: Case) -> dict[str, bytes]:
    probe = case.probe
    if probe.spec.kind != "kernel":
        raise CannotError("one is made only for a kernel probe")
    files = host_program(case.pair, probe)
    if reduced := case.kept().get("reduced"):
        (kernel := case.pair.scratch / "reduced.cl").write_text(reduced["source"], encoding="utf-8")
        small = replace(
            probe, plan=reduced["plan"] | {"kernel": str(kernel)}, files=[*probe.files, kernel]
        )
        files |= {f"reduced/{name}": data for name, data in host_program(case.pair, small).items()}
    return files


def _sources(case: Case, report: Report) -> dict[str, bytes]:
    """The recipe and the probe with their files. What is not data is cleaned like the report."""
    probe, space = case.probe, case.space
    env = space.recipe.variables if space else {"RECIPE_DIR": str(probe.directory)}
    named = [
        f for f in named_files(probe, env, [case.directory]) if f.is_relative_to(probe.directory)
    ]
    written = Path(probe.where.rpartition(":")[0] or probe.where).absolute()
    groups = {"probe": {*probe.files, *named, *([written] if written.is_file() else [])}}
    if space:
        document = space.recipe.document
        recipes = {Path(name).absolute() for name, _ in document.lines.values()}
        homes = {path.resolve().parent for path in recipes}
        used = {
            file
            for commit in case.result.bounds
            if commit in case.result.to_json()["commits"] and "start" not in case.result.bounds
            for target in space.builder.targets(commit)
            for file in target.files
        }
        groups["recipe"] = recipes | {
            f for f in used if any(map(f.is_relative_to, homes)) and f.stat().st_size < 1 << 20
        }
        groups["probe"] -= recipes
    files: dict[str, bytes] = {}
    for folder, paths in groups.items():
        for path in sorted(paths):
            home = (
                probe.directory
                if folder == "probe"
                else max(
                    (h for h in homes if path.resolve().is_relative_to(h)),
                    default=path.parent,
                    key=lambda h: len(h.parts),
                )
            )
            name = os.path.relpath(path, home) if path.is_relative_to(home) else path.name
            name = f"{folder}/{path.name if name.startswith('..') else name}"
            while name in files:
                name += ".base"
            content = path.read_bytes()
            if b"\0" not in content and path.suffix not in (".bin", ".npy", ".raw"):
                content = report.clean_file(content)
            files[name] = content
    return files
