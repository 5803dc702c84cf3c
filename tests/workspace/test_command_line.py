import shlex
from dataclasses import fields, replace
from pathlib import Path

import pytest
import typer

from bisector import Options, Overrides
from bisector.cli.app import app
from bisector.cli.flags import Flags
from bisector.workspace.command_line import command_line, flag_words

OVERRIDES = Overrides(
    good="v1",
    bad="v2",
    repo="my clone",
    probe="p",
    run="echo 'it' $HOME",
    timeout="3s",
    good_if="",
    bad_if="-a|b",
    skip_if="s",
    must_print="m",
    variables={"A": "x=y", "B": ""},
    directory=Path("/it's here"),
    pins={"lib": "a..b"},
    toolchain="conda:18",
    test="t",
    whole_suite=True,
    settings={"options": "-DA", "global": "8,8", "local": "2", "ulps": "4", "abs": "1", "rel": "2"},
)
OPTIONS = Options(
    work_dir=Path("work"),
    jobs=2,
    find="fix",
    strategy="git",
    confidence=0.9,
    repeat=3,
    budget=90.0,
    host="box",
    workers=4,
    scheduler="tls://farm:8786",
    offline=True,
    any_failure=True,
    repair=False,
    hint=("a", "b c"),
    wait=0.5,
)


@pytest.mark.parametrize("sample", [OVERRIDES, OPTIONS], ids=["overrides", "options"])
def test_the_samples_set_every_field(sample):
    default = type(sample)()
    assert all(getattr(sample, f.name) != getattr(default, f.name) for f in fields(sample))


def test_the_command_reads_back_every_field_that_is_written():
    words = shlex.split(command_line(["r.yaml"], OVERRIDES, OPTIONS))
    assert words[:4] == ["cd", "/it's here", "&&", "bisect-driver"]
    bisect = typer.main.get_command(app).commands["bisect"]
    given = bisect.make_context("bisect", words[4:]).params
    assert (given.pop("recipe"), given.pop("capture")) == ("r.yaml", False)
    assert given.pop("regression") is None
    read = Flags(**given | {"work_dir": Path(given["work_dir"])})
    assert read.to_overrides() == replace(OVERRIDES, directory=None)
    assert read.to_options() == OPTIONS


def test_defaults_and_passwords_are_left_out():
    overrides = Overrides(repo="https://me:secret@example.org/r.git", directory=Path("/here"))
    assert command_line(["r"], overrides) == "bisect-driver r --repo https://example.org/r.git"
    assert flag_words(Overrides(), Options()) == []
