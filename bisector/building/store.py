"""The index of builds: which were made, how they ended, and which commits they stand for."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from bisector.building.objects import Objects
from bisector.history.submodules import MissingSubmodule
from bisector.model import Symptom
from bisector.storage import open_database

_SCHEMA = """
CREATE TABLE builds (key TEXT, clean INTEGER, record TEXT, PRIMARY KEY (key, clean));
CREATE TABLE commits (recipe TEXT, hash TEXT, key TEXT, PRIMARY KEY (recipe, hash))
"""
_STACKS = "SELECT 1"
"""Format 2 has the same tables. Its records may have `parts`."""
_IMPORTS = "SELECT 1"
"""Format 3 has the same tables. Its records may have `imported` and `aliases`."""


@dataclass(frozen=True)
class Build:
    """One build of one tree."""

    key: str
    clean: bool
    seconds: float
    log: str
    failure: Symptom | None = None
    valid_while: str | None = None
    """A failure may be the machine's, so it holds only until what this names has changed."""
    install: str = ""
    """Identifies the installed files."""
    manifests: dict[str, str] = field(default_factory=dict)
    """Of `PREFIX`, and of `SOURCE_DIR` and `BUILD_DIR` where a probe wanted them."""
    libraries: list[str] = field(default_factory=list)
    """What the installed files load from the system."""
    patches: list[str] = field(default_factory=list)
    """Those that were applied, and not skipped as already there."""
    evicted: bool = False
    """Its files were pruned. What was observed of it still counts."""
    reads: str | None = None
    """The object that lists the source files that the build is known to read."""
    parts: list[str] = field(default_factory=list)
    """For a stack: the keys of its projects' builds."""
    missing_submodules: list[MissingSubmodule] = field(default_factory=list)
    reads_trees: bool = False
    """What was installed reads its source or build directory when it runs, so those are kept."""
    asked_git: bool = False
    """Its steps used git, so it may have compiled in the commit's name."""
    description: str | None = None
    """If they did, what git said. Another commit with the same tree cannot use this build."""
    imported: bool = False
    """Another machine made it. It steers a search, and no answer rests on it."""
    aliases: tuple[tuple[Path, Path], ...] = ()
    """Each path of that machine that it has compiled in, and where those files are here."""


class Store:
    """Builds by key. The key covers the tree, so several commits may share one."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        self.directory = directory
        self._database = open_database(
            directory / "index.sqlite", [_SCHEMA, _STACKS, _IMPORTS], renewable=True
        )
        self.objects = Objects(directory / "objects")
        self.objects.sweep()
        rows = self._database.execute("SELECT hash FROM commits ORDER BY rowid")
        self._linked = dict.fromkeys(commit for (commit,) in rows)

    def close(self) -> None:
        self._database.close()

    def add(self, build: Build) -> None:
        row = (build.key, build.clean, json.dumps(_record(build)))
        self._database.execute("REPLACE INTO builds VALUES (?, ?, ?)", row)

    def forget(self, build: Build) -> None:
        self._database.execute(
            "DELETE FROM builds WHERE key = ? AND clean = ?", (build.key, build.clean)
        )

    def link(self, commit: str, key: str) -> None:
        """Note that a commit's build is, or will be, under this key."""
        # The column `recipe` only has to tell one commit's rows apart, which the key does.
        self._database.execute("INSERT OR IGNORE INTO commits VALUES (?, ?, ?)", (key, commit, key))
        self._linked[commit] = None

    def linked_commits(self) -> list[str]:
        """List the commits that may have a build under some key, in the order of building."""
        return list(self._linked)

    def commits_of(self, key: str) -> list[str]:
        rows = self._database.execute("SELECT DISTINCT hash FROM commits WHERE key = ?", (key,))
        return [commit for (commit,) in rows]

    def builds(self, key: str, valid: Collection[str | None]) -> list[Build]:
        rows = self._database.execute("SELECT record FROM builds WHERE key = ?", (key,))
        return [build for build in map(_build, rows) if build.valid_while in valid]

    def every_build(self) -> list[Build]:
        """List all builds, the oldest first."""
        return list(map(_build, self._database.execute("SELECT record FROM builds ORDER BY rowid")))


def _record(build: Build) -> dict[str, object]:
    record: dict[str, object] = {
        "key": build.key,
        "clean": build.clean,
        "seconds": build.seconds,
        "log": build.log,
        "failure": build.failure.to_json() if build.failure else None,
        "valid_while": build.valid_while,
        "install": build.install,
        "manifests": build.manifests,
        "libraries": build.libraries,
        "patches": build.patches,
        "evicted": build.evicted,
        "reads": build.reads,
        "parts": build.parts,
    }
    if build.missing_submodules:
        record["missing_submodules"] = [
            [each.path, each.source, each.error] for each in build.missing_submodules
        ]
    if build.reads_trees:
        record["reads_trees"] = True
    if build.description:
        record["description"] = build.description
    if build.imported:
        record["imported"] = True
        record["aliases"] = [[str(there), str(here)] for there, here in build.aliases]
    return record


def _build(row: tuple[str]) -> Build:
    record = json.loads(row[0])
    return Build(
        key=record["key"],
        clean=record["clean"],
        seconds=record["seconds"],
        log=record["log"],
        failure=Symptom.from_json(record["failure"]) if record["failure"] else None,
        valid_while=record["valid_while"],
        install=record["install"],
        manifests=record["manifests"],
        libraries=record["libraries"],
        patches=record["patches"],
        evicted=record["evicted"],
        reads=record["reads"],
        parts=record.get("parts", []),
        missing_submodules=[MissingSubmodule(*row) for row in record.get("missing_submodules", ())],
        reads_trees=record.get("reads_trees", False),
        asked_git="description" in record,
        description=record.get("description"),
        imported=record.get("imported", False),
        aliases=tuple((Path(there), Path(here)) for there, here in record.get("aliases", ())),
    )
