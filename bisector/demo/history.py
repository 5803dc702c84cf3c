"""Write the teaching driver's repository, and an ordinary recipe for it."""

import json
import re
from ctypes.util import find_library
from importlib.metadata import distribution
from pathlib import Path

from bisector.demo.cases import CASES, DemoCase
from bisector.errors import InputError, SetupError
from bisector.history.git import Git
from bisector.process import System
from bisector.storage import empty, write_whole
from bisector.text import plain

COMMITS = 32
"""This many take five halvings, which shows a search at work and is over in seconds."""
# The dates are fixed, a day apart, so that the hashes are the same on every machine.
_FIRST_DATE = 1_700_000_000
_DAY = 86_400
_NEWS_EVERY = 3
"""Every third harmless commit touches no source, to show that the search tries those last."""
_DRIVER = Path(__file__).with_name("driver")
_BEGUN = "made-by-the-demo"
_RECIPE = """\
version: 1
name: teaching
source:
  repo: driver
  good: v1.0
  bad: v1.1
  paths: [src]
build:
  requires: [cc]
  steps:
    - mkdir "$PREFIX/lib"
    - cc -shared -fPIC -fvisibility=hidden -g src/*.c -o "$PREFIX/lib/libteaching.so" -ldl
driver:
  library: lib/libteaching.so
  ir: {{stage: the kernel's assembly, env: {{TEACHING_DUMP: "1"}}}}
probes:
  demo: {probe}
"""


def write_demo(name: str, directory: Path) -> Path:
    """Write the repository and the recipe, unless they are there, and return the recipe's path."""
    if name not in CASES:
        raise InputError(f"there is no demo {name!r}; choose from: upgrade, {', '.join(CASES)}")
    recipe = directory / "recipe.yaml"
    if not recipe.exists():
        claim_for_the_demo(directory)
        write_history(CASES[name], empty(directory / "driver"))
        probe = CASES[name].probe
        if CASES[name].is_application:
            build_application(directory / "application")
            probe = probe.replace("}", f", env: {{LOADER: {json.dumps(_loader())}}}}}")
        recipe.write_text(_RECIPE.format(probe=probe))
    return recipe


def claim_for_the_demo(directory: Path) -> None:
    if any(directory.glob("*")) and not (directory / _BEGUN).exists():
        raise InputError(f"{directory} is not the demo's; give --work-dir a new directory")
    write_whole(directory / _BEGUN, "")


def build_application(program: Path) -> None:
    source = Path(__file__).with_name("application.c")
    run = System().run(
        ["sh", "-c", 'cc "$@" -ldl', "sh", str(source), "-o", str(program.absolute())]
    )
    if run.returncode:
        raise SetupError(f"the demo needs a C compiler named `cc`: {plain(run.stderr).strip()}")


def _loader() -> str:
    """Name the system's OpenCL loader, or else the one in pyopencl's wheel."""
    wheel = distribution("pyopencl")
    bundled = [file for file in wheel.files or () if file.name.startswith("libOpenCL")]
    return find_library("OpenCL") or (str(wheel.locate_file(bundled[0])) if bundled else "")


def write_history(case: DemoCase, repository: Path, commits: int = COMMITS) -> None:
    """Create the repository with `git fast-import`, and tag its ends v1.0 and v1.1."""
    files = {f"src/{path.name}": path.read_text() for path in sorted(_DRIVER.glob("*.[ch]"))}
    files["NEWS"] = ""
    stream = []
    for number in range(commits + 1):
        subject = _change(case, number, files)
        stream += ["commit refs/heads/main", f"mark :{number + 1}"]
        stream += [f"committer Demo <demo@example.org> {_FIRST_DATE + _DAY * number} +0000"]
        stream += [f"data {len(subject)}", subject]
        for path, text in files.items():
            stream += [f"M 100644 inline {path}", f"data {len(text)}", text]
    stream += ["reset refs/tags/v1.0", "from :1", "reset refs/tags/v1.1", f"from :{commits + 1}"]
    git = Git(repository, {})
    git("init", "--quiet", "--initial-branch=main")
    git("fast-import", "--quiet", lines=stream)
    git("reset", "--quiet", "--hard")


def _change(case: DemoCase, number: int, files: dict[str, str]) -> str:
    """Make one commit's change to `files`, and return its subject."""
    if edit := case.edits.get(number):
        path = f"src/{edit.file}"
        assert files[path].count(edit.old) == 1, edit
        files[path] = files[path].replace(edit.old, edit.new)
    if number == 0:
        return "Start a teaching driver"
    if edit:
        return edit.subject
    if number % _NEWS_EVERY == 0:
        files["NEWS"] += f"Revision {number} changes nothing that users see.\n"
        return f"Add news for revision {number}"
    header = files["src/driver.h"]
    files["src/driver.h"] = re.sub(r'REVISION "\d+"', f'REVISION "{number + 1}"', header)
    return f"Move to revision {number + 1}"
