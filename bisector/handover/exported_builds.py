"""Choose the stored builds for an archive, and leave out those of their files that are private."""

import os
import stat
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath

from bisector.building.objects import Entry, Manifest
from bisector.building.store import Build
from bisector.errors import BisectError
from bisector.handover.made_with import made_with
from bisector.handover.record import ExportedBuild
from bisector.masking import holds_a_secret
from bisector.model import Event
from bisector.outputs.sharing import why_private
from bisector.text import short
from bisector.workspace.workspace import Workspace


class BuildPacker:
    def __init__(self, space: Workspace, included: Collection[Path]) -> None:
        """A file in `included` is named by its path inside a build."""
        self._space = space
        self._objects = space.builder.store.objects
        self._included = included
        self._holds_a_secret = cache(lambda digest: holds_a_secret(self._objects.path(digest)))
        self.digests: set[str] = set()
        self.names: set[str] = set()
        self.left_out: dict[str, str] = {}

    def pack(self) -> list[ExportedBuild]:
        """List each commit's best build that worked."""
        space, builds, packed = self._space, self._space.builds, []
        for commit in space.builder.store.linked_commits():
            # The store also has other projects' commits, and builds whose files are gone.
            with suppress(BisectError):
                space.history.resolve(commit, "the store")
                if not builds.targets.solved(commit):
                    continue
                build = space.builder.best(builds.key(commit), frozenset(), clean=False)
                if build is None or build.failure or build.evicted or build.aliases:
                    continue
                space.progress(Event("doing", f"listing the build of {short(commit)}"))
                reads = {build.reads} if build.reads else set()
                if not self._objects.lacking(
                    self._objects.contents(build.manifests.values()) | reads
                ):
                    packed.append(self._exported(commit, build))
                    self.digests |= reads
        return packed

    def _exported(self, commit: str, build: Build) -> ExportedBuild:
        builds, objects = self._space.builds, self._objects
        manifests = {
            place: objects.put_json(self._shareable(place, objects.manifest(digest)))
            for place, digest in build.manifests.items()
        }
        self.digests |= objects.contents(manifests.values())
        parts = builds.targets.parts(commit).values()
        return ExportedBuild.model_validate(
            vars(build)
            | {
                "commit": commit,
                "manifests": manifests,
                "made_with": made_with(builds, commit),
                "toolchains": [str(path) for part in parts for path in part.plan.directories],
            }
        )

    def _shareable(self, place: str, manifest: Manifest) -> Manifest:
        kept = {}
        for name, entry in manifest.items():
            title = os.path.join(f"${place}", name)
            if why := self._why_not(PurePath(name), entry):
                self.left_out[title] = why
            else:
                kept[name] = entry
                if not stat.S_ISDIR(entry.mode):
                    self.names.add(title)
        return kept

    def _why_not(self, name: PurePath, entry: Entry) -> str | None:
        if stat.S_ISDIR(entry.mode) or Path(name) in self._included:
            return None
        if stat.S_ISREG(entry.mode) and self._holds_a_secret(entry.content):
            return "it holds a secret"
        return why_private(name)
