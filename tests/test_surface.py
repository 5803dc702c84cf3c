"""What is released: the Python API, the flags and the JSON's fields.

No line of surface.txt may go or change. After an addition, write it again with
`UPDATE_SURFACE=1 pytest tests/test_surface.py`.
"""

import dataclasses
import enum
import inspect
import os
from pathlib import Path

import typer

import bisector
from bisector.cli.app import app
from tests.helpers import POCL, cli_json, commit

SNAPSHOT = Path(__file__).with_name("surface.txt")
BY_NAME = ("commits", "facts", "tests", "pins", "metrics", "variables", "environment", "not_run")
NESTED = ("symptom", "check", "search", "tip", "with_patch", "without_patch", "observations")


def api():
    for name in bisector.__all__:
        thing = getattr(bisector, name)
        if isinstance(thing, enum.EnumType):
            yield from (f"api {name}.{member.name} = {member.value}" for member in thing)
        elif inspect.isfunction(thing) or dataclasses.is_dataclass(thing):
            for n, each in enumerate(inspect.signature(thing).parameters.values()):
                place = "*" if each.kind is each.KEYWORD_ONLY else n
                yield f"api {name}({place}: {each.name}{'' if each.default is each.empty else '='})"
            yield from (
                f"api {name}.{k}"
                for k, v in vars(thing).items()
                if k[0] != "_" and (callable(v) or isinstance(v, property))
            )
        else:
            yield f"api {name}({thing.__base__.__name__})"


def flags():
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        yield from (f"flag {name} argument {n}" for n in range(len(arguments)))
        yield from (
            f"flag {name} {word}" for each in command.params for word in each.opts if word[0] == "-"
        )


def fields(name, value):
    for item in value if isinstance(value, list) else [value]:
        for key, inner in item.items() if isinstance(item, dict) else ():
            yield f"json {name}.{key}"
            shared = (key in NESTED and name not in ("bisect", "test")) or (
                key == "symptom" and name != "bisect"
            )
            if key not in BY_NAME and not shared and (key != "steps" or name == "bisect"):
                yield from fields(f"{name}.{key}", inner)


def outputs(p):
    yield "hunt", cli_json("hunt", *p.arguments())[1]
    commit(p.repo, "Break the build", state="broken\n")
    commit(p.repo, "Mend it", state="ok\n")
    culprit = commit(p.repo, "Break", state="bad\n")
    yield "hunt", cli_json("hunt", *p.arguments())[1]
    yield "reproduce", cli_json("reproduce", *p.arguments("--commit", culprit))[1]
    yield "bisect", cli_json(*p.arguments())[1]
    yield "test", cli_json("test", *p.arguments("main"))[1]
    yield "explain", cli_json("explain", *p.arguments())[1]
    yield "bundle", cli_json("bundle", *p.arguments("--output", p.root / "b.tar.gz"))[1]
    yield "probe", cli_json("probe", "--run", "true", "--icd", POCL)[1]
    yield "error", cli_json("no-such-recipe")[1]


def test_the_surface_is_as_released(project):
    lines = {*api(), *flags()}
    lines |= {line for name, output in outputs(project("ok")) for line in fields(name, output)}
    if os.environ.get("UPDATE_SURFACE"):
        SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(lines)))
    assert lines == set(SNAPSHOT.read_text().splitlines())
