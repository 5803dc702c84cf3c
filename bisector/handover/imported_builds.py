"""Take an archive's builds into the store, where this machine would have built the same."""

import mmap
import os
import stat
from collections import Counter
from functools import cache
from pathlib import Path

from bisector.building.objects import Manifest, Objects, identity
from bisector.building.store import Build
from bisector.errors import InputError
from bisector.handover.archive import Refused, unpack_objects
from bisector.handover.made_with import first_difference, library_hash, made_with
from bisector.handover.manifests import checked_manifest, checked_names
from bisector.handover.record import Contents, ExportedBuild
from bisector.layout import InWork
from bisector.model import Event
from bisector.process import bubblewrap
from bisector.storage import remove
from bisector.workspace.workspace import Workspace

_Aliases = tuple[tuple[Path, Path], ...]


class BuildImport:
    """One archive's builds on their way into one work directory."""

    def __init__(self, space: Workspace, archive: Path, contents: Contents) -> None:
        self._space = space
        self._builds = space.builds
        self._archive = archive
        self._contents = contents
        self._objects = space.builder.store.objects
        self._staging = self._objects.path("incoming-archive")
        """What a killed import leaves here is swept up when the store is next opened."""
        self._library_hash = cache(library_hash)
        self._names = cache(self._has_text)

    def take(self) -> Counter[str]:
        """Store the builds that match, and count the others by the reason."""
        space, refused = self._space, Counter[str]()
        matching = []
        for exported in self._contents.builds:
            if reason := self._mismatch(exported):
                refused[reason] += 1
            else:
                matching.append(exported)
        if not matching:
            return refused
        space.progress(Event("doing", f"unpacking {self._archive}"))
        staged = Objects(self._staging)
        try:
            unpack_objects(self._archive, self._contents, staged, space.work)
            checked = [(each, *self._lists_of(each, staged)) for each in matching]
            for exported, manifests, reads in checked:
                aliases = self._aliases(exported, manifests)
                if reason := self._why_no_aliases(exported, aliases):
                    refused[reason] += 1
                else:
                    self._keep(exported, manifests, reads, aliases)
        except Refused as error:
            raise InputError(f"{self._archive} is refused: {error}; ask for a new one") from None
        finally:
            remove(self._staging)
        return refused

    def _mismatch(self, exported: ExportedBuild) -> str | None:
        history = self._space.history
        try:
            if history.resolve(exported.commit, "the archive") != exported.commit:
                return "the commit is not named in full"
        except InputError:
            return f"{history.name} does not have the commit"
        if self._builds.targets.refusal(exported.commit):
            return "the recipe does not build the commit here"
        facts = made_with(self._builds, exported.commit)
        if difference := first_difference(exported.made_with, facts):
            return difference
        for path in exported.libraries:
            if (here := self._library_hash(path)) != self._contents.libraries.get(path):
                return f"the library {path} is {'missing' if here == 'missing' else 'another'} here"
        return None

    def _lists_of(
        self, exported: ExportedBuild, staged: Objects
    ) -> tuple[dict[str, Manifest], list[str]]:
        there, here = Path(self._contents.work), self._space.work
        needed = {"PREFIX", "SOURCE_DIR", "BUILD_DIR"} if exported.reads_trees else {"PREFIX"}
        if not needed <= exported.manifests.keys() or len(exported.manifests) == 2:
            raise Refused("a build lacks some of its directories")
        manifests: dict[str, Manifest] = {
            place: checked_manifest(staged, digest, there, here)
            for place, digest in exported.manifests.items()
        }
        return manifests, checked_names(staged, exported.reads) if exported.reads else []

    def _aliases(self, exported: ExportedBuild, manifests: dict[str, Manifest]) -> _Aliases:
        """List the other machine's directories that the build names, each with its place here."""
        parts = self._builds.targets.parts(exported.commit).values()
        ours = [self._space.work, *(path for part in parts for path in part.plan.directories)]
        theirs = map(Path, [self._contents.work, *exported.toolchains])
        files = _files_of(manifests)
        return tuple(
            (there, here)
            for there, here in dict(zip(theirs, ours, strict=False)).items()
            if there != here and any(self._names(digest, there) for digest in files)
        )

    def _why_no_aliases(self, exported: ExportedBuild, aliases: _Aliases) -> str | None:
        """Say why a probe cannot be shown the build's files at the paths that it was made for."""
        parts = self._builds.targets.parts(exported.commit).values()
        recipe = self._space.recipe
        for there, here in aliases:
            hides = any(path.is_relative_to(there) for path in (here, recipe.directory))
            if hides or not bubblewrap() or any(part.plan.system.wrapper for part in parts):
                return (
                    f"{there} is compiled in, and bubblewrap cannot show the files there; use "
                    f"--work-dir {self._contents.work}"
                )
        return None

    def _has_text(self, digest: str, path: Path) -> bool:
        file = self._objects.path(digest)
        file = file if file.is_file() else self._staging / digest
        if file.stat().st_size == 0:
            return False
        with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as data:
            return data.find(os.fsencode(path)) >= 0

    def _keep(
        self,
        exported: ExportedBuild,
        manifests: dict[str, Manifest],
        reads: list[str],
        aliases: _Aliases,
    ) -> None:
        """Store the build, unless this machine has one of its own."""
        space, objects, commit = self._space, self._objects, exported.commit
        own = space.builder.best(self._builds.key(commit), frozenset(), clean=False)
        if own and not (own.imported or own.evicted or own.failure):
            return
        if own:
            space.builder.forget(own)
        for digest in objects.lacking(_files_of(manifests)):
            (self._staging / digest).replace(objects.path(digest))
        log = space.work / InWork.LOGS / "imported.log"
        log.parent.mkdir(exist_ok=True)
        log.write_text("This build was imported, and its log stayed behind.\n")
        build = Build(
            self._builds.key(commit),
            exported.clean,
            exported.seconds,
            str(log),
            install=identity(manifests["PREFIX"]),
            manifests={place: objects.put_json(files) for place, files in manifests.items()},
            libraries=exported.libraries,
            patches=exported.patches,
            reads=objects.put_json(reads) if reads else None,
            reads_trees=exported.reads_trees,
            asked_git=exported.asked_git,
            description=space.history.description(commit) if exported.asked_git else None,
            imported=True,
            aliases=aliases,
        )
        space.builder.keep(build)


def _files_of(manifests: dict[str, Manifest]) -> set[str]:
    entries = (entry for manifest in manifests.values() for entry in manifest.values())
    return {entry.content for entry in entries if stat.S_ISREG(entry.mode)}
