"""The index of builds: which were made, how they ended, and which commits they stand for."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from bisector.building.objects import Objects
from bisector.history.submodules import MissingSubmodule
from bisector.model import Symptom
from bisector.records import Record
from bisector.storage import open_database

_SCHEMA = """
CREATE TABLE builds (key TEXT, clean INTEGER, record TEXT, PRIMARY KEY (key, clean));
CREATE TABLE commits (recipe TEXT, hash TEXT, key TEXT, PRIMARY KEY (recipe, hash))
"""
_STACKS = "SELECT 1"
"""Format 2 has the same tables. Its records may have `parts`."""
_IMPORTS = "SELECT 1"
"""Format 3 has the same tables. Its records may have `imported` and `aliases`."""
_INPUTS = """
UPDATE builds SET record = json_set(record, '$.asked_git', json('true'))
WHERE json_extract(record, '$.description') IS NOT NULL;
UPDATE builds SET record = json_set(record, '$.error', (
    SELECT substr(rest, instr(rest, ': ') + 2)
    FROM (SELECT substr(detail, instr(detail, '` exited with ')) AS rest
          FROM (SELECT json_extract(record, '$.failure.detail') AS detail))
)) WHERE instr(json_extract(record, '$.failure.detail'), '` exited with ')
"""
"""Format 4 has the same tables. Its records have more keys, such as `inputs` and `error`."""


@dataclass(frozen=True)
class Build(Record):
    """One build of one tree."""

    key: str
    clean: bool
    seconds: float
    log: str
    origin: str = ""
    """Names the last clean build in its build directory. A clean build gets a new name."""
    unoptimised: bool = False
    """Some of its files may have been compiled with `-O0`, so it is of no use to a timed probe."""
    failure: Symptom | None = None
    error: str = ""
    """The line of the failed step's output that best says why."""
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
    inputs: list[str] = field(default_factory=list)
    """The objects with what this build, and those that it rests on, used besides their source."""
    inputs_known: bool = False
    """All of that was observed. It is false for an older release's build, and an imported one."""
    parts: list[str] = field(default_factory=list)
    """For a stack: the keys of its projects' builds."""
    missing_submodules: list[MissingSubmodule] = field(default_factory=list)
    reads_trees: bool = False
    """What was installed reads its source or build directory when it runs, so those are kept."""
    asked_git: bool = False
    """Its steps used git or `$COMMIT`, so it may have compiled in the commit's name."""
    description: str | None = None
    """If they did, what git said. Another commit with the same tree cannot use this build."""
    imported: bool = False
    """Another machine made it. It steers a search, and no answer rests on it."""
    aliases: tuple[tuple[Path, Path], ...] = ()
    """Each path of that machine that it has compiled in, and where those files are here."""

    def resting_on(self, others: Collection["Build"]) -> "Build":
        """Give this build as one that has the others' files, and so holds only while they do."""
        builds = [self, *others]
        missing = (each for build in builds for each in build.missing_submodules)
        return replace(
            self,
            clean=all(build.clean for build in builds),
            unoptimised=any(build.unoptimised for build in builds),
            inputs=sorted({name for build in builds for name in build.inputs}),
            inputs_known=all(build.inputs_known for build in builds),
            missing_submodules=list(dict.fromkeys(missing)),
        )

    @property
    def descriptive_objects(self) -> list[str]:
        """The objects that describe the build. They stay when its files are pruned."""
        return [*self.inputs, *filter(None, [self.reads])]


class Store:
    """Builds by key. The key covers the tree, so several commits may share one."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(exist_ok=True)
        self.directory = directory
        self._database = open_database(
            directory / "index.sqlite", [_SCHEMA, _STACKS, _IMPORTS, _INPUTS], renewable=True
        )
        self.objects = Objects(directory / "objects")
        self.objects.sweep()
        rows = self._database.execute("SELECT hash FROM commits ORDER BY rowid")
        self._linked = dict.fromkeys(commit for (commit,) in rows)

    def close(self) -> None:
        self._database.close()

    def add(self, build: Build) -> None:
        row = (build.key, build.clean, json.dumps(build.to_json()))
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


def _build(row: tuple[str]) -> Build:
    return Build.from_json(json.loads(row[0]))
