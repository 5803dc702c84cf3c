"""Read which packages changed, from the logs of dpkg, apt, pacman, dnf and zypper."""

import bz2
import glob
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from bisector.errors import InputError
from bisector.installed import dpkg, rpm
from bisector.text import plain

Family = Literal["dpkg", "pacman", "rpm"]

SYSTEM_LOGS = ("dpkg.log", "pacman.log", "dnf5.log", "dnf.rpm.log", "zypp/history")
"""These are under /var/log."""
_OPENERS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".xz": lzma.decompress,
    ".bz2": bz2.decompress,
}
_ROTATED = re.compile(r"[.-]\d+(\.(gz|xz|bz2))?")
_TIME = r"(?P<time>\d{4}-\d\d-\d\d[ T]+\d\d:\d\d(?::\d\d)?(?:[-+]\d\d:?\d\d|Z)?)"
_PAUSE_SECONDS = 5
"""apt starts dpkg many times for one upgrade, with less than this in between."""


class PackageChange(NamedTuple):
    """A version is None where the package was absent."""

    name: str
    old: str | None
    new: str | None


@dataclass
class Transaction:
    """What one command of the package manager did."""

    time: datetime
    changes: dict[str, PackageChange] = field(default_factory=dict)


class UpgradeLog(NamedTuple):
    family: Family
    transactions: list[Transaction]
    """Oldest first."""


def _dpkg_changes(line: re.Match[str]) -> list[PackageChange]:
    action, name, old, new = line["rest"].split()
    # A package that was removed and not purged is installed "over" the version that it had.
    old_version = None if action == "install" else old
    return [PackageChange(dpkg.plain_name(name), old_version, None if new == "<none>" else new)]


def _apt_changes(line: re.Match[str]) -> list[PackageChange]:
    action, _, listing = line["rest"].partition(": ")
    changes = []
    for entry in listing.split("), "):
        name, versions = entry.removesuffix(")").split(" (")
        first, *rest = versions.removesuffix(", automatic").split(", ")
        old, new = (None, first) if action == "Install" else (first, next(iter(rest), None))
        changes.append(PackageChange(dpkg.plain_name(name), old, new))
    return changes


def _pacman_changes(line: re.Match[str]) -> list[PackageChange]:
    action, name, versions = line["rest"].split(maxsplit=2)
    if not re.fullmatch(r"\(\S+( -> \S+)?\)", versions):
        raise ValueError
    first, _, second = versions[1:-1].partition(" -> ")
    old, new = (None, first) if action == "installed" else (first, second or None)
    return [PackageChange(name, old, new)]


def _dnf_changes(line: re.Match[str]) -> list[PackageChange]:
    """One line says that a version came, and another that the one before it went."""
    action, _, package = re.sub(r' start "(.*)".*', r": \1", line["rest"]).partition(": ")
    rest, architecture = package.rsplit(".", 1)
    name, version, release = rest.rsplit("-", 2)
    name, version = rpm.plain_name(f"{name}.{architecture}"), f"{version}-{release}"
    version = version.removeprefix("0:")
    comes = action in ("Installed", "Upgrade", "Downgrade", "Obsolete", "Reinstall", "install")
    return [PackageChange(name, None, version) if comes else PackageChange(name, version, None)]


def _zypper_changes(line: re.Match[str]) -> list[PackageChange]:
    action, name, version, architecture, *_ = line["rest"].split("|")
    name = rpm.plain_name(f"{name}.{architecture}")
    old, new = (None, version) if action == "install" else (version, None)
    return [PackageChange(name, old, new)]


class _Format(NamedTuple):
    family: Family
    line: str
    """Matches a line of the log. `rest` is what it says."""
    change: str
    """Matches the start of `rest` where a package changes."""
    read: Callable[[re.Match[str]], list[PackageChange]]
    start: str
    """Matches the start of `rest` where a transaction begins."""
    has_other_lines: bool = True
    """What packages' scripts print is in the log too."""
    has_halves: bool = False
    """A version that comes and then goes in one transaction was only installed again."""


_FORMATS = (
    _Format(
        "dpkg",
        rf"{_TIME} (?P<rest>(?:startup|status|install|upgrade|remove|purge|disappear|configure"
        r"|trigproc|conffile) .*)",
        "(install|upgrade|remove|disappear) ",
        _dpkg_changes,
        "startup archives install",
        has_other_lines=False,
    ),
    _Format(
        "dpkg",
        rf"(?=Start-Date: +{_TIME}|(?:Install|Upgrade|Downgrade|Remove|Purge): \S+ \()(?P<rest>.*)",
        "(?!Start)",
        _apt_changes,
        "Start-Date",
    ),
    _Format(
        "pacman",
        rf"\[{_TIME}\] \[ALPM\] (?P<rest>.*)",
        "(installed|upgraded|downgraded|removed) ",
        _pacman_changes,
        "transaction started",
    ),
    _Format(
        "rpm",
        rf"{_TIME} (?:SUBDEBUG|INFO|\[\d+\] INFO RPM callback) (?P<rest>.*)",
        "(Installed|(Upgrade|Downgrade|Obsolete)d?|Reinstall(ed)?|Erase): |(un)?install start ",
        _dnf_changes,
        "--- logging initialized|transaction start",
        has_halves=True,
    ),
    _Format(
        "rpm",
        rf"{_TIME}\|(?P<rest>.*)",
        r"(install|remove ?)\|",
        _zypper_changes,
        r"command\|",
    ),
)

_PACKAGE = r"(?<![\w.+:-])(?P<name>[A-Za-z][\w.+-]{1,80})(?::\w+)?"
_OLD, _NEW = (rf"(?P<{which}>\d[\w.+~:-]{{0,80}}(?<=\w))" for which in ("old", "new"))
_LISTED = (
    rf"{_PACKAGE} +[(\[]?{_OLD} *(?:-+>|=>|\u2192) *{_NEW}",
    rf"{_PACKAGE} \({_OLD}, {_NEW}\)",
    rf"Unpacking {_PACKAGE} \({_NEW}\) over \({_OLD}\)",
    rf"{_PACKAGE}/\S+ {_NEW} \w+ \[upgradable from: {_OLD}\]",
)
"""How pacman, apt and apt's history show an upgrade to people."""
_LONGEST_LIST = 100_000


def read_log(path: Path | None) -> UpgradeLog:
    """Read a log, or else the machine's own, with its rotated files. Raises InputError."""
    paths = [path] if path else [Path("/var/log", name) for name in SYSTEM_LOGS]
    files = [file for each in paths for file in _with_rotated(each)]
    if not files:
        if path:
            raise InputError(f"--log: there is no file {path}; name the package manager's log")
        raise InputError("this machine has no log of dpkg, pacman, dnf or zypper; give --log FILE")
    logs = [log for file in files if (log := _parse(_lines(file), str(file)))]
    if not logs:
        raise InputError(f"{files[0]} tells of no package; give another log with --log FILE")
    # A machine may have a second package manager, which is seldom used.
    latest = max(logs, key=lambda log: log.transactions[-1].time).family
    logs = sorted((log for log in logs if log.family == latest), key=lambda log: log[1][0].time)
    transactions = [each for log in logs for each in log.transactions]
    return UpgradeLog(latest, _with_old_versions(transactions))


def changes_in(line: str) -> list[PackageChange]:
    """Read one line that somebody has pasted from a log, or from a list of upgrades."""
    for form in _FORMATS:
        match = re.search(f"{form.line}$", line.strip())
        if match and re.match(form.change, match["rest"]):
            try:
                return form.read(match)
            except ValueError:
                return []
    listed = (match for pattern in _LISTED for match in re.finditer(pattern, line[:_LONGEST_LIST]))
    return [PackageChange(match["name"], match["old"], match["new"]) for match in listed]


def _with_rotated(path: Path) -> list[Path]:
    others = path.parent.glob(f"{glob.escape(path.name)}*")
    rotated = [each for each in others if _ROTATED.fullmatch(each.name.removeprefix(path.name))]
    return [file for file in (*sorted(rotated), path) if file.exists()]


def _lines(file: Path) -> list[str]:
    try:
        content = _OPENERS.get(file.suffix, bytes)(file.read_bytes())
    except (OSError, EOFError, ValueError, lzma.LZMAError, zlib.error) as error:
        why = getattr(error, "strerror", None) or error
        raise InputError(f"{file} cannot be read ({why}); give a copy of it with --log") from None
    # A crash leaves zero bytes in a log, which `plain` drops.
    return [plain(line).strip() for line in content.decode("utf-8-sig", "replace").splitlines()]


def _parse(lines: list[str], name: str) -> UpgradeLog | None:
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line]
    matching = (form for _, line in numbered for form in _FORMATS if re.fullmatch(form.line, line))
    form = next(matching, None)
    if form is None:
        if not numbered or re.search(r"\d{4}-\d\d-\d\d", numbered[0][1]):
            return None
        raise InputError(
            f"{name}:{numbered[0][0]}: this is no line of a log of dpkg, apt, pacman, dnf or "
            "zypper; give the package manager's own log, as it wrote it"
        )
    transactions = [each for each in _transactions(form, numbered, name) if each.changes]
    return UpgradeLog(form.family, transactions) if transactions else None


def _transactions(
    form: _Format, lines: Iterable[tuple[int, str]], name: str
) -> Iterator[Transaction]:
    time = datetime.fromtimestamp(0).astimezone()
    current = Transaction(time)
    for number, text in lines:
        line, before = re.fullmatch(form.line, text), time
        if line is None and form.has_other_lines:
            continue
        try:
            if line is None:
                raise ValueError
            if line["time"]:
                time = datetime.fromisoformat(" ".join(line["time"].split())).astimezone()
            changes = form.read(line) if re.match(form.change, line["rest"]) else []
        except ValueError:
            raise InputError(
                f"{name}:{number}: this line cannot be read: {text[:200]!r}; mend it or take it "
                "out in a copy of the log, and give that with --log"
            ) from None
        paused = (time - before).total_seconds() > _PAUSE_SECONDS
        starts = re.match(form.start, line["rest"]) or (
            paused and line["rest"].startswith("startup")
        )
        if starts or any(_comes_again(form, current, change) for change in changes):
            yield current
            current = Transaction(time)
        if changes and not current.changes:
            current.time = time
        for change in changes:
            earlier = current.changes.get(change.name, change)
            old, new = earlier.old or change.old, change.new or earlier.new
            current.changes[change.name] = PackageChange(change.name, old, new)
    yield current


def _comes_again(form: _Format, transaction: Transaction, change: PackageChange) -> bool:
    """Say whether the package has changed already, and this is not the other half of that."""
    earlier = transaction.changes.get(change.name)
    if earlier is None:
        return False
    has_both_halves = (earlier.new and change.new) or (earlier.old and change.old)
    is_taken_back = earlier.new and earlier.new == change.old and not form.has_halves
    return bool(has_both_halves or is_taken_back)


def _with_old_versions(transactions: list[Transaction]) -> list[Transaction]:
    """zypper logs an upgrade as an installation, so the old version is the last one logged."""
    last: dict[str, str | None] = {}
    for transaction in transactions:
        for name, change in transaction.changes.items():
            transaction.changes[name] = change._replace(old=change.old or last.get(name))
            last[name] = change.new
    return transactions
