"""Turn a Debian source package into a git history with planted commits."""

from __future__ import annotations

import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

Edit = tuple[str, str, str, str]
"""A subject, a file, the text to replace and its replacement."""


def mirror() -> str:
    """The Debian mirror that apt is set up with."""
    targets = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"],
        text=True,
    ).split()
    if not targets:
        raise SystemExit("apt knows no Debian mirror; run `apt-get update`, or pass --tarball")
    return targets[0]


@contextmanager
def downloaded(package: str, suite: str, given: Path | None) -> Iterator[Path]:
    """Upstream's tarball, through a private apt state, so that the system's is left alone."""
    if given:
        yield given
        return
    with TemporaryDirectory() as name:
        into, keyring = Path(name), "/usr/share/keyrings/debian-archive-keyring.gpg"
        (into / "sources.list").write_text(f"deb-src [signed-by={keyring}] {mirror()} {suite} main")
        (into / "lists" / "partial").mkdir(parents=True)
        settings = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none"}
        settings |= {"State::Lists": "lists", "Cache": "cache"}
        apt = ["apt-get", "-qq", *(f"-oDir::{key}={into / to}" for key, to in settings.items())]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "source", "--download-only", package], cwd=into, check=True)
        yield next(into.glob("*.orig.tar.?z"))


class Planted:
    """A new repository whose first commit, tagged `good`, is the tarball or one folder of it."""

    def __init__(self, path: Path, tarball: Path, only: str = "") -> None:
        self.path = path.resolve()
        with TemporaryDirectory(dir=self.path.parent) as scratch, tarfile.open(tarball) as archive:
            members = (m for m in archive if m.name.partition("/")[2].startswith(only))
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
            archive.extractall(scratch, members)
            next(Path(scratch).iterdir()).rename(self.path)
        self.git("init", "-q", "-b", "start")
        self.git("add", "-Af")
        self.git("commit", "-qm", "Import the source")
        self.git("tag", "good")

    def git(self, *args: str) -> None:
        identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org"]
        subprocess.run(["git", "-C", self.path, *identity, *args], check=True)

    def edit(self, edit: Edit) -> None:
        subject, name, old, new = edit
        text = (self.path / name).read_text()
        assert old in text, f"{name} lacks {old!r}"
        (self.path / name).write_text(text.replace(old, new, 1))
        self.git("commit", "-qam", subject)

    def append(self, file: Path, line: str) -> None:
        with file.open("a") as source:
            print(f"\n{line}", file=source)

    def harmless(self, file: Path, line: str) -> None:
        self.append(file, line)
        self.git("commit", "-qam", f"Add a revision mark to {file.name}")
