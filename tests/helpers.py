"""Real repositories, recipes, drivers and runs of the command, made in a few lines."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import yaml

import bisector
from bisector.demo.cases import DemoCase
from bisector.demo.history import write_history
from tests.forking import run_forked

COMMAND = [sys.executable, "-m", "bisector"]
PYTHON = shlex.quote(sys.executable)
VENDORS = Path("/etc/OpenCL/vendors")
POCL = VENDORS / "pocl.icd"
OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
CHECK = 'cat "$PREFIX/state" >&2; ! grep -q bad "$PREFIX/state"'


def git(repo, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    command = ["git", "-C", repo, "-c", "protocol.file.allow=always", *identity, *args]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(repo, subject, **files):
    for name, text in files.items():
        (repo / name).write_text(text)
    git(repo, "add", "-A")
    git(repo, "commit", "--allow-empty", "-qm", subject)
    return git(repo, "rev-parse", "HEAD")


def new_repo(path):
    path.mkdir(parents=True)
    git(path, "init", "-qb", "main")
    return path


class Project:
    """A history whose commits each hold a word in the file `state`, and a recipe for it."""

    def __init__(self, root, states):
        self.root, self.repo, self.work = root, new_repo(root / "repo"), root / "work"
        self.commits = [
            commit(self.repo, f"Change {n}", state=f"{state}\n", number=f"{n}\n")
            for n, state in enumerate(states.split())
        ]
        self.path = root / "recipe.yaml"
        self.recipe = {
            "version": 1,
            "source": {"repo": "repo", "good": self.commits[0], "bad": "main"},
            "build": {"steps": ["! grep broken state", 'cp state number "$PREFIX"']},
            "probes": {"check": {"command": CHECK}},
        }

    @property
    def probe(self):
        return self.recipe["probes"]["check"]

    def load(self, **overrides):
        self.path.write_text(yaml.safe_dump(self.recipe, sort_keys=False, width=1000))
        return bisector.load_recipe(self.path, bisector.Overrides(**overrides))

    def bisect(self, options=None, **overrides):
        options = bisector.Options(self.work, **(options or {}))
        return bisector.bisect(self.load(**overrides), options)

    def test(self, revision="main", repeat=1, **overrides):
        options = bisector.Options(self.work, repeat=repeat)
        return bisector.test(self.load(**overrides), revision, options).example

    def arguments(self, *more):
        self.load()
        return [self.path, "--work-dir", self.work, *more]


def cli(*args, **keywords):
    words = list(map(str, args))
    if keywords.keys() <= {"env", "cwd", "input"} and not {"--workers", "--scheduler"} & set(words):
        run = run_forked(words, **keywords)
    else:
        run = subprocess.run([*COMMAND, *words], capture_output=True, text=True, **keywords)
    assert "Traceback" not in run.stderr
    return run


def cli_json(*args, **keywords):
    run = cli(*args, "--json", **keywords)
    return run.returncode, json.loads(run.stdout)


def teaching_driver(folder, *edits, flags=()):
    """The demo's driver, with these edits, as a library."""
    folder.mkdir(parents=True)
    write_history(DemoCase("", "", dict(enumerate(edits, 1))), folder)
    library = folder / "libteaching.so"
    sources = folder.glob("src/*.c")
    options = ["-shared", "-fPIC", "-fvisibility=hidden", "-g"]
    subprocess.run(["cc", *options, *sources, "-o", library, *flags], check=True)
    return library


def write_probe(folder, source=None, **keys):
    if source is not None:
        (folder / "k.cl").write_text(source)
        keys["kernel"] = "k.cl"
    path = folder / "probe.yaml"
    path.write_text(yaml.safe_dump({k.strip("_").replace("_", "-"): v for k, v in keys.items()}))
    return path


def run_probe(probe, icd=POCL, **keywords):
    loaded = probe if isinstance(probe, bisector.Probe) else bisector.load_probe(probe)
    return bisector.probe(loaded, icd, **keywords).example


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def running(mark):
    """The live processes with `mark` in their command line."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if mark in " ".join(process.info["cmdline"] or ()) and process.pid != os.getpid()
    ]


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def fake_tool(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def before_path(folder):
    return {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}


@contextmanager
def in_a_browser(path):
    """The page in Chromium with no network. It must ask for nothing else, and run nothing."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page, events = browser.new_context(offline=True).new_page(), []
        page.on("request", lambda request: events.append(request.url))
        page.on("dialog", lambda dialog: events.append(dialog.message))
        page.goto(path.as_uri())
        yield page
        assert set(events) == {path.as_uri()}
        assert page.locator("script, img, iframe, a:not(.finding)").count() == 0
        browser.close()
