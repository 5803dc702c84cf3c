"""A kernel probe as a C program and its data, for somebody who has neither this nor Python."""

import os
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bisector.evidence.pair import CannotError, Pair
from bisector.model import Kind
from bisector.probing.isolation import Driver
from bisector.probing.prober import Attempt, Prober
from bisector.probing.reference import Reference
from bisector.probing.worker.source import with_includes
from bisector.process import Limits
from bisector.recipe import Probe, typed_probe
from bisector.report.pages import render
from bisector.storage import empty, write_whole
from bisector.text import fingerprint

_ACCESS = {"in": "read-only", "out": "write-only", "inout": "read-write"}
_CHANNELS = {"f4": "FLOAT", "f2": "HALF_FLOAT"}
_CHANNELS |= {
    f"{c}{n}": f"{w}SIGNED_INT{8 * n}" for c, w in (("i", ""), ("u", "UN")) for n in (1, 2, 4)
}


def host_program(pair: Pair, probe: Probe, notes: list[str]) -> dict[str, bytes]:
    """The files by name. What the probe gives no values for is compared with the good side's."""
    plan, reference = probe.plan, None
    if pair.symptom.kind is Kind.SLOW:
        raise CannotError("a slowdown has no right or wrong for a program to check")
    if pair.good and plan["cases"]:
        run, reference = pair.outputs(probe)
        if not run.symptom.passed:
            raise CannotError(f"the good side ends in {run.symptom}")
    exported = Reference(empty(pair.scratch / "export"))
    exporter = Prober(replace(probe, plan={**plan, "export": True}), pair.scratch / "exporting", {})
    attempt = Attempt(Driver("none"), Limits(600, 100_000), Path(os.devnull), reference, exported)
    if not (run := exporter.run(attempt)).symptom.passed:
        raise CannotError(f"the inputs cannot be written: {run.symptom}")
    files = {"kernel.cl": with_includes(Path(plan["kernel"]))}
    for path in exported.files():
        files[f"data/{path.stem}.bin"] = bytes(np.load(path).data)
    if pair.symptom.kind is Kind.WRONG_RESULT and not any(
        name.endswith("-out.bin") for name in files
    ):
        raise CannotError("there are no expected outputs to compare with")
    portable = partial(_with_headers, probe, files)
    cases = [
        case
        | {"options": portable(case["options"])}
        | {
            "args": [
                _argument(each, f"data/{number}-{n}", files) for n, each in enumerate(case["args"])
            ]
        }
        for number, case in enumerate(plan["cases"])
    ]
    hang = pair.symptom.kind is Kind.HANG
    seconds = probe.spec.timeout or (pair.attempt(pair.bad).limits.seconds if hang else 600)
    env = pair.attempt(pair.bad).driver.env
    variables = {name: env[name] for name in pair.driver.env} | probe.spec.env
    files["repro.c"] = render(
        "repro.c",
        cases=cases,
        option_sets=list(map(portable, plan["option sets"])),
        variables={k: v for k, v in variables.items() if "$" not in v and "/" not in v},
        compare=plan["compare"],
        rounds=plan["runs"],
        tries=1 if hang or pair.enough <= 3 else pair.enough,
        seconds=int(seconds) + 1,
        literal=_literal,
    ).encode()
    _try_out(pair, files, notes)
    return files


def _with_headers(probe: Probe, files: dict[str, bytes], options: str) -> str:
    """The options with each `-I` folder moved into the bundle, as it is added to `files`."""

    def moved(match: re.Match[str]) -> str:
        folder = (probe.directory / match[3]).resolve()
        name = f"include-{fingerprint(folder)[:6]}"
        for header in (file.resolve() for file in probe.files):
            if header.is_relative_to(folder) and header.suffix not in (".py", ".npy", ".bin"):
                files[f"{name}/{header.relative_to(folder)}"] = header.read_bytes()
        return f"{match[1]}{match[2]}{name}{match[2]}"

    return re.sub(r"""(?<!\S)(-I\s*)("?)((?<=")[^"]+|\S+)\2""", moved, options)


def _try_out(pair: Pair, files: dict[str, bytes], notes: list[str]) -> None:
    """A program that does not tell the two sides apart would be worse than none."""
    folder = empty(pair.scratch / "program")
    for name, content in files.items():
        write_whole(folder / name, content)
    command = (
        'cc repro.c -o "$OUTPUT_DIR/repro" -lOpenCL || exit 125; "$OUTPUT_DIR/repro" "$DEVICE"'
    )
    probe = typed_probe(command, directory=folder)
    runner = pair.runner(replace(probe, files=[folder / name for name in files]))
    for side in filter(None, (pair.bad, pair.good)):
        attempt = pair.attempt(side)
        if attempt.options:  # the program has the bad side's options
            continue
        driver = replace(
            attempt.driver, env={**attempt.driver.env, "DEVICE": attempt.driver.device or ""}
        )
        limits = replace(attempt.limits, seconds=3600, extendable=False)
        symptom = runner.run(replace(attempt, driver=driver, limits=limits)).symptom
        if symptom.kind is Kind.CANNOT_TELL:
            notes.append(
                f"The C program does not compile here, so it is untried: {symptom.detail}. "
                "On Debian, ocl-icd-opencl-dev has the headers."
            )
            return
        if symptom.passed == (side == pair.bad):
            how = (
                "passes on the bad side"
                if symptom.passed
                else f"fails on the good side too ({symptom})"
            )
            raise CannotError(f"it {how}, so it would not show this fault")


def _literal(text: str) -> str:
    return (
        '"' + re.sub(rb"[^\w =.,/+-]", lambda m: b"\\%03o" % m[0][0], text.encode()).decode() + '"'
    )


def _constant(prefix: str, word: str) -> str:
    return f"CL_{prefix}_{word.upper().replace('-', '_')}"


def _argument(plan: dict[str, Any], stem: str, files: dict[str, bytes]) -> dict[str, Any]:
    """Its fields in the C program's table."""
    words, kind = list(plan["flags"]), plan["kind"]
    fields: dict[str, Any] = {"name": _literal(plan["name"]), "kind": kind.upper()}
    if kind == "sampler":
        modes = sorted({*words} - {"normalized", "linear", "nearest"}) or ["clamp-to-edge"]
        filtering = _constant("FILTER", "linear" if "linear" in words else "nearest")
        addressing, normalised = _constant("ADDRESS", modes[0]), int("normalized" in words)
        return fields | {"sampler": f"{{{normalised}, {addressing}, {filtering}}}"}
    layout = plan["layout"]
    fields |= {"count": plan["count"], "size": layout["size"]}
    if kind == "local":
        return fields
    fields["input"] = _literal(f"{stem}-in.bin")
    if kind == "image":
        words += [] if {*words} & {*_ACCESS.values()} else [_ACCESS[plan["role"]]]
        member = layout["members"][0]
        order = {1: "CL_R", 2: "CL_RG", 4: "CL_RGBA"}[member["lanes"]]
        fields["format"] = f"{{{order}, CL_{_CHANNELS[member['format']]}}}"
        fields["extent"] = f"{{{', '.join(map(str, plan['size']))}}}"
    if kind != "scalar":
        words += [] if "use-host-ptr" in words else ["copy-host-ptr"]
        fields["flags"] = " | ".join(_constant("MEM", word) for word in dict.fromkeys(words))
        fields["align"] = plan["align"] or 4096
        fields["guarded"] = int(kind == "buffer" and plan["guard"] and plan["role"] != "in")
    if f"{stem}-out.bin" in files:
        members = (
            f"{{'{m['format'][0]}', {m['format'][1]}, {m['lanes']}, {m['offset']}}}"
            for m in layout["members"]
        )
        fields |= {
            "expected": _literal(f"{stem}-out.bin"),
            "members": f"(const Member[]){{{', '.join(members)}, {{0}}}}",
        }
    return fields
