"""Run commands in the system of a build or a probe: this machine's, a root, or a wrapper's."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from bisector.errors import SetupError
from bisector.process.sandbox import TOP, bubblewrap, seen_at, view
from bisector.text import fingerprint, plain

OUTSIDE = Path("/run/host")
"""Where this machine's own files are, seen from a root or a container."""

_FROM_A_ROOT = {"bin", "etc", "lib", "lib32", "lib64", "libx32", "opt", "sbin", "usr"}
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_FOREIGN = ("LD_LIBRARY_PATH", "LD_PRELOAD", "PKG_CONFIG_PATH", "PYTHONHOME", "PYTHONPATH")
"""These variables point at this machine's files, so they are unset inside a root."""
_CONDA_FOLDERS = {
    "PATH": ["bin"],
    "LD_LIBRARY_PATH": ["lib"],
    "LIBRARY_PATH": ["lib"],
    "C_INCLUDE_PATH": ["include"],
    "CPLUS_INCLUDE_PATH": ["include"],
    "PKG_CONFIG_PATH": ["lib/pkgconfig", "share/pkgconfig"],
    "CMAKE_PREFIX_PATH": [""],
}
_STAMP = "ls -lLn --full-time /etc/ld.so.cache /usr/bin /usr/local/bin /usr/include; true"
"""The output of this shell text changes when a package is installed."""
_ERROR_CHARACTERS = 300
"""Only the end of a failed command's output is shown, since that has the reason."""


@dataclass(frozen=True)
class Confinement:
    """The only places that a build may write to, and those inside them where it may not."""

    writable: Sequence[Path]
    protected: Sequence[Path]


@dataclass(frozen=True)
class System:
    """The place where commands run. With neither a root nor a wrapper, it is this machine."""

    root: Path | None = None
    wrapper: str | None = None
    """Shell text that runs the arguments which are put after it."""
    shared: tuple[Path, ...] = ()
    """What must be visible inside. The work directory is first."""
    conda: Path | None = None
    """A directory of conda packages, whose programs and libraries come before the system's."""
    conda_copy: Path | None = None
    """On a test host: where those packages really are. They only work at their own path."""
    aliases: tuple[tuple[Path, Path], ...] = ()
    """For an imported build: each path that it has compiled in, and where those files are here."""

    @property
    def own(self) -> bool:
        """Say whether this is the machine's own system, with or without conda packages."""
        return self.root is None and self.wrapper is None

    @cached_property
    def problem(self) -> str | None:
        """Say why the system cannot be entered, or give None if it can."""
        if self.root and not (self.root / "usr").is_dir():
            return f"there is no root at {self.root}"
        if self.root and not bubblewrap():
            return "a root is entered with bubblewrap, which is missing or does not work here"
        if not self.own and (run := self._bare.run(["true"])).returncode:
            said = plain(run.stderr)[-_ERROR_CHARACTERS:]
            return f"{self.root or 'the wrapper'} cannot be entered: {said}"
        return None

    @cached_property
    def identity(self) -> str:
        """Give a hash that changes when a package is installed. It is empty for this machine."""
        if self.own:
            return ""
        return fingerprint(self.root, self.wrapper, self.problem or self.output(_STAMP))

    @property
    def environ(self) -> Mapping[str, str]:
        """Give the variables that a build's steps start from."""
        if self.conda:
            return {**self._bare.environ, **self._conda_variables(_CONDA_FOLDERS)}
        if self.own or self.problem:
            return os.environ
        pairs = (entry.partition("=") for entry in self.output("env -0").split("\0"))
        return {name: value for name, _, value in pairs if name.isidentifier()}

    @property
    def probe_environ(self) -> Mapping[str, str]:
        """Give the variables that a probe starts from.

        Conda's programs come last here, so that its Python does not replace the user's.
        """
        bare = self._bare.environ
        if self.conda is None:
            return bare
        path = os.pathsep.join([bare.get("PATH", os.defpath), str(self.conda / "bin")])
        return {**bare, **self._conda_variables(["LD_LIBRARY_PATH"]), "PATH": path}

    @property
    def _bare(self) -> "System":
        """Give the same system without its conda packages."""
        return replace(self, conda=None) if self.conda else self

    def _conda_variables(self, names: Iterable[str]) -> dict[str, str]:
        if self.conda is None:
            return {}
        variables, bare = {"CONDA_PREFIX": str(self.conda)}, self._bare.environ
        for name in names:
            folders = [str(self.conda / folder) for folder in _CONDA_FOLDERS[name]]
            variables[name] = os.pathsep.join(filter(None, [*folders, bare.get(name)]))
        return variables

    def run(self, argv: Sequence[str]) -> subprocess.CompletedProcess[str]:
        """Run a short command inside, and capture what it prints."""
        if variables := self._conda_variables(_CONDA_FOLDERS):
            argv = ["env", *(f"{name}={value}" for name, value in variables.items()), *argv]
        return subprocess.run(
            self._entering(argv, None),
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="surrogateescape",
        )

    @cache  # noqa: B019  (there are few, and they last as long as the run)
    def output(self, script: str, *arguments: str) -> str:
        """Run shell text whose answer does not change, once, and return what it prints."""
        return "" if self.problem else self.run(["/bin/sh", "-c", script, "sh", *arguments]).stdout

    def which(self, tool: str, search: str | None) -> str | None:
        """Give the path of a tool inside, looking on `search` or else on the system's PATH."""
        if self.own:
            return shutil.which(tool, path=search or self.environ.get("PATH"))
        return self.output('PATH=${2:-$PATH}; command -v "$1"', tool, search or "").strip() or None

    def programs(self, search: str | None) -> set[str]:
        """List the names of the files on a search path."""
        folders = (search or self.environ.get("PATH", os.defpath)).split(os.pathsep)
        if not self.own:
            return set(self.output('ls -- "$@"', *folders).splitlines())
        readable = (f for f in folders if os.access(f, os.R_OK) and os.path.isdir(f))
        return {name for folder in readable for name in os.listdir(folder)}

    def command(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        scratch: Path,
        confinement: Confinement | None = None,
    ) -> tuple[list[str], Mapping[str, str]]:
        """Give the command and the variables that make `argv` run inside with `env`.

        A container passes no variables on, and a driver's variables would disturb the tool that
        enters it. So a script in `scratch` sets them once it is inside.
        """
        if self.own:
            return self._entering(argv, confinement), env
        there = self._bare.environ
        lines = [f"unset {name}" for name in there.keys() - env.keys()]
        lines += [
            f"export {name}={shlex.quote(value)}"
            for name, value in env.items()
            if name.isidentifier() and there.get(name) != value
        ]
        lines += [f"cd {shlex.quote(str(cwd))} && exec {shlex.join(argv)}"]
        script = scratch / "enter"
        script.touch(0o600)
        script.write_bytes(os.fsencode("\n".join(lines)))
        marks = {name: value for name, value in env.items() if name.startswith("BISECT_DRIVER_")}
        return self._entering(["/bin/sh", str(script)], confinement), {**os.environ, **marks}

    def _entering(self, argv: Sequence[str], confinement: Confinement | None) -> list[str]:
        """Give `argv` with the wrapper or the bubblewrap command before it, if it needs one."""
        if self.wrapper:
            work = f"WORK_DIR={self.shared[0]}"
            return ["env", work, "/bin/sh", "-c", f'{self.wrapper.strip()} "$@"', "sh", *argv]
        bwrap = bubblewrap()
        moved = dict(self.aliases)
        if self.conda and self.conda_copy:
            moved[self.conda] = self.conda_copy
        if self.own and moved:
            if bwrap is None:
                needy = "an imported build" if self.aliases else "a conda toolchain"
                raise SetupError(f"{needy} needs a working bubblewrap here; install it")
            return seen_at(moved, argv)
        if bwrap is None or (self.own and confinement is None):
            return list(argv)
        mounts: dict[Path, list[str | Path]] = {TOP: ["--ro-bind", self.root or TOP]}
        options = []
        if self.root:
            how = "--ro-bind-try" if confinement else "--dev-bind-try"
            mounts |= {path: [how, path] for path in self._from_outside()}
            mounts |= {OUTSIDE: ["--ro-bind", TOP]}
            mounts |= {path: ["--ro-bind", real] for path, real in moved.items()}
            options += ["--setenv", "PATH", _PATH]
            options += [word for name in _FOREIGN for word in ("--unsetenv", name)]
        if confinement:
            mounts |= {Path("/dev"): ["--dev"], Path("/proc"): ["--proc"]}
            for how, paths in (
                ("--ro-bind", confinement.protected),
                ("--bind", confinement.writable),
            ):
                mounts |= {path.resolve(): [how, path.resolve()] for path in paths}
            options += ["--unshare-pid", "--die-with-parent"]
        return [bwrap, *view(mounts), *options, "--", *argv]

    def _from_outside(self) -> Iterable[Path]:
        """List this machine's directories that a root shows too: all but the system's own."""
        tops = [TOP / name for name in os.listdir(TOP) if name not in {*_FROM_A_ROOT, "run"}]
        tops = [path for path in (*tops, Path("/run/udev"), Path("/run/user")) if path.is_dir()]
        rest = [path for path in self.shared if not any(map(path.is_relative_to, tops))]
        return [*tops, *(path for path in rest if len(path.parts) > 2)]
