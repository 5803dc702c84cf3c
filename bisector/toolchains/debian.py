"""Make a Debian root with mmdebstrap, as an ordinary user.

mmdebstrap's own unprivileged modes need subordinate user ids or fakechroot, which many machines
lack. So it only downloads and unpacks, and the packages are then set up inside the root, under
bubblewrap and the root's own fakeroot.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

from bisector.errors import SetupError
from bisector.installed import ubuntu
from bisector.process import Limits, bubblewrap, run_process
from bisector.storage import remove
from bisector.text import plain
from bisector.toolchains.lock import Lock, Package, Request

_LIMITS = Limits(seconds=3 * 3600, log_bytes=2_000_000)
_ALWAYS = ("?essential", "fakeroot", "mawk")
_ARCHIVES = "var/cache/apt/archives"
_URI_LINE = re.compile(r"^'\S+' ([^_\s]+)_([^_\s]+)_\S+ (\d+) ?(\S*)$", re.MULTILINE)
_MERGE_USR = 'for d in bin sbin lib lib64; do mkdir -p "$1/usr/$d"; ln -s "usr/$d" "$1/$d"; done'
_SET_UP = f"""
cd /{_ARCHIVES}
printf '#!/bin/sh\\nexit 101\\n' > /usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
ln -sf mawk /usr/bin/awk
dpkg='dpkg --force-depends --force-unsafe-io'
$dpkg --install base-passwd_*.deb
$dpkg --unpack *.deb
$dpkg --configure --pending
"""


def missing_tool() -> str | None:
    """Name the program that making a root needs and this machine lacks, if there is one."""
    if not shutil.which("mmdebstrap"):
        return "mmdebstrap"
    return None if bubblewrap() else "bubblewrap"


def machine_has(packages: Sequence[str]) -> bool:
    """Say whether dpkg knows all of these as installed on this machine."""
    if not shutil.which("dpkg-query"):
        return False
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}\n", "--", *packages]
    answer = subprocess.run(query, capture_output=True, errors="replace")
    return answer.returncode == 0 and set(answer.stdout.split()) == {"installed"}


def solve(request: Request, downloads: Path) -> Lock:
    """Ask apt which packages the root needs. Only the suite's index is downloaded."""
    downloads.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=downloads) as folder:
        root, listing = Path(folder, "root"), Path(folder, "listing")
        wanted = shlex.join([*_ALWAYS, *request.packages])
        hook = (
            'export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG"; apt-get update --error-on=any && '
            f"apt-get install --print-uris --yes -- {wanted} > {shlex.quote(str(listing))}"
        )
        options = ["--variant=custom", "--skip=update", f"--setup-hook={hook}"]
        _run(_mmdebstrap(request, root, options), Path(folder), lambda output: None)
        rows = _URI_LINE.findall(listing.read_text(errors="replace"))
    packages = [
        Package(name, unquote(version), int(size), checksum)
        for name, version, size, checksum in rows
    ]
    return Lock(request, tuple(packages))


def install(lock: Lock, directory: Path, downloads: Path, tell: Callable[[float], None]) -> None:
    """Make the root in `directory`, with the locked versions. `tell` gets the share done."""
    archives = directory / _ARCHIVES
    options = ["--variant=extract", "--skip=cleanup/apt/cache", "--skip=essential/unlink"]
    options += [f"--include={package.name}={package.version}" for package in lock.packages]
    if any(package.name in ("usrmerge", "usr-is-merged") for package in lock.packages):
        options.append(f"--setup-hook={_MERGE_USR}")

    def tell_downloaded(output: str) -> None:
        tell(0.5 * len(list(archives.glob("*.deb"))) / len(lock.packages))

    def tell_set_up(output: str) -> None:
        steps = output.count("\nUnpacking ") + output.count("\nSetting up ")
        tell(0.5 + 0.25 * steps / len(lock.packages))

    downloads.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=downloads) as folder:
        _run(_mmdebstrap(lock.request, directory, options), Path(folder), tell_downloaded)
        _run(_inside(directory, _SET_UP), Path(folder), tell_set_up)
    remove(archives)


def _mmdebstrap(request: Request, root: Path, options: list[str]) -> list[str]:
    if tool := missing_tool():
        raise SetupError(f"making a root needs a working {tool}; install it")
    # No package's script runs outside the root, so the check against doing that as root is off.
    command = ["mmdebstrap", "--verbose", "--mode=chrootless", "--skip=check/chrootless"]
    command += ["--format=directory", "--skip=setup/mknod", *options]
    # The signatures of an archived suite's index have an end date, which is long past.
    command.append('--aptopt=Acquire::Check-Valid-Until "false"')
    suite = request.suite or ""
    if ubuntu.is_ubuntus(suite):
        command.append(f"--components={','.join(ubuntu.COMPONENTS)}")
    mirror = request.mirror or _machines_mirror("Ubuntu" if ubuntu.is_ubuntus(suite) else "Debian")
    return [*command, "--", suite, str(root), *filter(None, [mirror])]


def _machines_mirror(maker: str) -> str | None:
    """Without one, mmdebstrap takes the maker's own."""
    query = [
        "apt-get",
        "indextargets",
        "--format=$(REPO_URI)",
        f"Origin: {maker}",
        f"Label: {maker}",
    ]
    mirrors = subprocess.run(query, capture_output=True, errors="replace").stdout.split()
    return next((mirror for mirror in mirrors if mirror.startswith("http")), None)


def _inside(root: Path, script: str) -> list[str]:
    command = [bubblewrap() or "bwrap", "--unshare-all", "--unshare-user", "--die-with-parent"]
    command += ["--uid", "0", "--gid", "0", "--bind", str(root), "/", "--chdir", "/"]
    command += ["--dev", "/dev", "--proc", "/proc", "--clearenv"]
    command += ["--setenv", "PATH", "/usr/sbin:/usr/bin:/sbin:/bin"]
    command += ["--setenv", "DEBIAN_FRONTEND", "noninteractive"]
    command += ["--setenv", "FAKEROOTDONTTRYCHOWN", "1"]
    return [*command, "fakeroot-sysv", "sh", "-ec", script]


def _run(command: list[str], scratch: Path, watch: Callable[[str], None]) -> None:
    env = {**os.environ, "LC_ALL": "C", "TMPDIR": str(scratch)}
    log = scratch / "log"
    run = run_process(command, cwd=scratch, env=env, log=log, limits=_LIMITS, watch=watch)
    if run.status == 0:
        return
    # mmdebstrap's notes repeat its commands, which have the word `error` in an option.
    lines = [line for line in plain(run.output).splitlines() if not line.startswith("I: ")]
    errors = [line for line in lines if re.search(r"^E: |error|No space|NO_PUBKEY", line)]
    said = " ".join(" ".join(errors[:3] or lines[-3:]).split())[:800]
    if "NO_PUBKEY" in run.output:
        said += "; install that distribution's archive keyring"
    raise SetupError(said)
