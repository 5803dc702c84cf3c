"""Carry out one build request, in a slot that bubblewrap has put at the work directory's path.

So the build sees the same paths as it would at home, and runs through the same code.
"""

import os
import pickle
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bisector.building.directory import BuildDirectory
from bisector.building.objects import Objects
from bisector.building.steps import Steps
from bisector.building.store import Build
from bisector.building.target import BuildRequest, places
from bisector.errors import BisectError
from bisector.history import Unpacking, Worktree
from bisector.history.git import Git
from bisector.layout import InWork
from bisector.masking import learn_stand_ins, stand_ins
from bisector.process import OWNER

BORROWED = "borrowed-objects"
"""Where a slot sees the git objects that its machine has of the project."""


@dataclass(frozen=True)
class Job:
    """A request, and what a machine with no recipe and no clone must know besides."""

    request: BuildRequest
    work: Path
    log_bytes: int
    repository: dict[str, str] | None
    """The contents of the files that make a bare repository out of the borrowed objects."""
    clones: Sequence[Path]
    """The user's own, which no build may write to."""
    own_clone: Path | None
    """This project's, for its submodules, if the worker is on the user's machine."""
    secrets: dict[str, str] = field(default_factory=stand_ins, repr=False)


def _carry_out(job: Job) -> Build:
    learn_stand_ins(job.secrets)
    work, project = job.work, job.request.target.project
    source, owner_env = places(work, project)["SOURCE_DIR"], {OWNER: str(work)}
    tree: Worktree | Unpacking = Unpacking(source)
    if job.repository is not None:
        repository = source.with_name("repo.git")
        files = job.repository | {"objects/info/alternates": str(work / BORROWED)}
        for name, text in (files | {"HEAD": "ref: refs/heads/none\n", "refs/.keep": ""}).items():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            (repository / name).write_text(text, encoding="utf-8")
        for lock in repository.glob("worktrees/**/*.lock"):  # left by a git that was killed
            lock.unlink()
        local = Git(job.own_clone, owner_env) if job.own_clone else None
        tree = Worktree(Git(repository, owner_env), local, source)
    steps = Steps(
        work,
        [work / InWork.STORE, work / BORROWED, *filter(Path.exists, job.clones)],
        owner_env,
        job.log_bytes,
    )
    return BuildDirectory(work, project, tree, Objects(work / InWork.STORE), steps).make(
        job.request
    )


def _die_with_the_worker() -> None:
    while os.read(0, 1):
        pass
    os.killpg(0, 9)  # the steps' reaper is in another group, and then kills their tree


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_die_with_the_worker, daemon=True).start()
    answer: Build | str
    try:
        answer = _carry_out(job)
    except (BisectError, OSError) as error:
        answer = str(error)
    (job.work / "answer").write_bytes(pickle.dumps(answer))


if __name__ == "__main__":
    main()
