"""Run a recipe's steps on a commit, and put any stored build back where it was installed."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir

from bisector.building.failure import step_failure, was_killed
from bisector.building.objects import DamagedError, Manifest, Mirror, identity
from bisector.building.reads import files_read
from bisector.building.store import Build, Store
from bisector.building.toolchain import Inputs, ccache_variables, system_libraries, system_stamp
from bisector.history import Clone, GitError, Worktree
from bisector.history.git import REPOSITORY_VARIABLES
from bisector.model import Kind, Symptom
from bisector.process import Limits, Sandbox, run_process
from bisector.recipe import Recipe
from bisector.recipe.named import expand
from bisector.storage import empty, remove, require_room
from bisector.text import fingerprint

_NOT_INHERITED = (*REPOSITORY_VARIABLES, "DESTDIR")


class Builder:
    """Owns `$SOURCE_DIR`, `$BUILD_DIR` and `$PREFIX`, which keep their paths throughout."""

    def __init__(
        self, recipe: Recipe, clone: Clone, work: Path, *, jobs: int, marks: Mapping[str, str]
    ) -> None:
        """`marks` are variables that every process started from here must carry."""
        self._recipe, self._clone, self._work = recipe, clone, work
        self.places = {"SOURCE_DIR": work / "source", "BUILD_DIR": work / "build"}
        self.places["PREFIX"] = work / "prefix"
        env = recipe.variables | {name: str(path) for name, path in self.places.items()}
        env["JOBS"] = str(jobs)
        env |= {k: expand(v, {**os.environ, **env}) for k, v in recipe.spec.build.env.items()}
        self._env, self._marks = env, marks
        self._writable = [
            (recipe.directory / os.path.expanduser(expand(path, {**os.environ, **env}))).resolve()
            for path in recipe.spec.build.writable
        ]
        self.scratch = [p for p in self._writable if not recipe.directory.is_relative_to(p)]
        """Where builds keep files of their own, which are no part of any key."""
        self._inputs = Inputs(recipe, env, [work, *self.scratch])
        self._worktree = Worktree(clone, self.places["SOURCE_DIR"])
        self._warm = work / "build.state"
        """Exists while `$BUILD_DIR` holds a finished build of this recipe, and says which."""
        self._machine = fingerprint(system_stamp(), recipe.spec.build.timeout)
        self._sitting = os.urandom(8).hex()
        self.store = Store(work / "store")
        self._mirrors = {k: Mirror(path, self.store.objects) for k, path in self.places.items()}
        self._manifests: dict[str, Manifest] = {}
        self._keys = self.store.commits(self._inputs.key)
        self._builds: dict[str, list[Build]] = {}
        self._tools: dict[str, str] | None = None
        self.made = 0

    def stored(self) -> Iterator[tuple[str, Build]]:
        """Every commit with a build that this recipe and its probe can use."""
        for commit in self._keys:
            yield from ((commit, build) for build in self._of(commit))

    def find(self, commit: str, *, clean: bool) -> Build | None:
        usable = [build for build in self._of(commit) if build.clean or not clean]
        return max(usable, key=lambda build: build.clean, default=None)

    def forget(self, build: Build) -> None:
        self.store.forget(build)
        self._builds.pop(build.key, None)

    def reads(self, build: Build) -> list[str]:
        with suppress(DamagedError):
            return list(self.store.objects.get_json(build.reads)) if build.reads else []
        return []

    def build(self, commit: str, *, clean: bool) -> Build:
        """A failure is only believed of an incremental build if a clean one has failed alike."""
        build = self._attempt(commit, clean=clean)
        if build.failure and not build.clean:
            known = {b.failure.signature for _, b in self.stored() if b.failure and b.clean}
            if build.failure.signature not in known:
                build = self._attempt(commit, clean=True)
        self.store.add(build)
        self._builds.pop(build.key, None)
        return build

    def place(self, commit: str, build: Build) -> None:
        """Put the build's files in place, checked by hash. Raises DamagedError."""
        names = ["PREFIX"]
        if self._recipe.trees:
            names += ["SOURCE_DIR", "BUILD_DIR"]
            remove(self._warm)
            if self._worktree.commit != commit:
                self._worktree.check_out(commit, pristine=False)
        for name in names:
            digest = build.manifests[name]
            if digest not in self._manifests:
                self._manifests[digest] = self.store.objects.manifest(digest)
            self._mirrors[name].restore(self._manifests[digest])
        if self._recipe.trees:
            self._warm.write_text(self._inputs.key)

    def _key(self, commit: str) -> str:
        if commit not in self._keys:
            source = commit if self._inputs.names_commit else self._clone.tree(commit)
            self._keys[commit] = fingerprint(self._inputs.key, source)
            self.store.link(self._inputs.key, commit, self._keys[commit])
        return self._keys[commit]

    def _of(self, commit: str) -> list[Build]:
        key = self._key(commit)
        if key not in self._builds:
            self._builds[key] = [
                build
                for build in self.store.builds(key, (None, self._machine, self._sitting))
                if build.failure or self._recipe.trees <= build.manifests.keys()
            ]
        return self._builds[key]

    def _attempt(self, commit: str, *, clean: bool) -> Build:
        started = time.monotonic()
        build_dir, prefix = self.places["BUILD_DIR"], self.places["PREFIX"]
        warm = self._warm.is_file() and self._warm.read_bytes() == self._inputs.key.encode()
        clean = clean or not warm or not build_dir.is_dir()
        # A build that is killed may leave half-written objects that look up to date.
        remove(self._warm)
        if clean:
            empty(build_dir)
        empty(prefix)
        key = self._key(commit)
        log = self._work / "logs" / f"build-{commit[:12]}-{key[:6]}{'-clean' * clean}.log"
        log.parent.mkdir(exist_ok=True)
        log.write_bytes(b"")
        self.made += 1
        self._worktree.check_out(commit, pristine=clean)
        build = Build(key, clean, 0.0, str(log))
        build = self._fetch_submodules(build) or self._run_steps(commit, build) or self._save(build)
        self._warm.write_text(self._inputs.key)
        return replace(build, seconds=time.monotonic() - started)

    def _fetch_submodules(self, build: Build) -> Build | None:
        try:
            self._worktree.update_submodules(pristine=build.clean)
        except GitError as error:
            require_room([self._work], str(error))
            Path(build.log).write_text(f"{error}\n", encoding="utf-8")
            failure = Symptom(Kind.BUILD_FAILED, str(error)[:400], message="submodules")
            return replace(build, failure=failure, valid_while=self._sitting)
        return None

    def _run_steps(self, commit: str, build: Build) -> Build | None:
        """The failed build, if a step fails."""
        spec, log = self._recipe.spec, Path(build.log)
        env = self._environment(commit)
        for path in self._writable:
            if not path.exists():
                path.mkdir(parents=True)
        origin = self._clone.origin
        sandbox = Sandbox(
            writable=[Path("/tmp"), self._work, *self._writable],
            protected=[self.store.directory, *([origin] if isinstance(origin, Path) else [])],
        )
        deadline = time.monotonic() + spec.build.timeout
        for step in spec.build.steps:
            with log.open("a", encoding="utf-8") as file:
                print("$", step, file=file)
            limits = Limits(max(deadline - time.monotonic(), 0.01), spec.limits.log)
            argv = sandbox.wrap(["/bin/sh", "-c", step])
            run = run_process(argv, cwd=self._worktree.path, env=env, log=log, limits=limits)
            if run.status != 0:
                require_room([self._work, Path(gettempdir())], run.output)
                failure = step_failure(step, run)
                passing = was_killed(run) or failure.code is not None
                holds = self._sitting if passing else self._machine
                return replace(build, failure=failure, valid_while=holds)
        return None

    def _environment(self, commit: str) -> dict[str, str]:
        # The user's own ccache settings could make it sloppy, or write to their cache.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in _NOT_INHERITED and not name.startswith("CCACHE_")
        }
        cache = self._work / "cache"
        inherited |= {"XDG_CACHE_HOME": str(cache), "TMPDIR": str(empty(cache / "tmp"))}
        own = {name: expand(value, {"COMMIT": commit}) for name, value in self._env.items()}
        env = {**inherited, **own, **self._marks, "COMMIT": commit}
        if self._tools is None:
            self._tools = ccache_variables(cache, env.get("PATH", os.defpath))
        return env | self._tools

    def _save(self, build: Build) -> Build:
        objects, prefix = self.store.objects, self.places["PREFIX"]
        trees = [self.places["SOURCE_DIR"], self.places["BUILD_DIR"]]
        manifests = {"PREFIX": self._mirrors["PREFIX"].save(moving=trees)}
        if self._recipe.trees:
            manifests |= {name: self._mirrors[name].save() for name in ("SOURCE_DIR", "BUILD_DIR")}
        installed = manifests["PREFIX"]
        reads = files_read(trees[0], trees[1], installed)
        libraries = system_libraries((prefix / name for name in installed), prefix)
        return replace(
            build,
            install=identity(installed),
            manifests={name: objects.put_json(manifest) for name, manifest in manifests.items()},
            libraries=[path for path in libraries if not Path(path).is_relative_to(self._work)],
            reads=objects.put_json(reads) if reads else None,
        )
