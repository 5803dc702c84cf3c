"""Choose toolchains for a range of commits as an expert would. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from bisector.toolchains.lock import Request

_GRACE = timedelta(days=30)
"""Projects are built against LLVM's release candidates, which come about a month early."""


@dataclass(frozen=True)
class Toolchain:
    """One way to get the tools that a commit is built with. Equal ones give the same tools."""

    name: str
    """What `--toolchain` takes."""
    tools: tuple[tuple[str, str], ...] = ()
    """For variables of `build.tools`: which of the installed programs each one names."""
    conda: tuple[str, ...] = ()
    debian: Request | None = None
    root: str = ""
    wrapper: str = ""
    env: tuple[tuple[str, str], ...] = ()
    """Variables for the steps that only this toolchain needs."""
    version: tuple[int, ...] = field(default=(), compare=False)
    """Of the tool that it was chosen for."""
    released: date | None = field(default=None, compare=False)
    where: str = field(default="", compare=False)
    """The file and line that describe it."""

    @property
    def fetched(self) -> bool:
        return bool(self.conda or self.debian)


def timely(fitting: Sequence[Toolchain], committed: date) -> list[Toolchain]:
    """Leave out what was released well after the commit, or keep the oldest if that is all.

    Upstream's stated maximum often names an LLVM that did not exist yet, and does not compile.
    """
    dates = [toolchain.released or date.min for toolchain in fitting]
    latest = max(committed + _GRACE, min(dates, default=date.min))
    return [toolchain for toolchain, day in zip(fitting, dates, strict=True) if day <= latest]


def best(options: Sequence[Toolchain], preferred: Sequence[str]) -> Toolchain:
    """Take the first preferred one, or else the machine's own, or else the newest."""
    return min(options, key=lambda toolchain: _rank(toolchain, preferred, 0))


def for_range(commits: Sequence[Sequence[Toolchain]], preferred: Sequence[str]) -> list[str]:
    """Name as few toolchains as can build the range, the one for the newest commits first.

    `commits` has, oldest first, the toolchains that each commit can be built with.
    """
    names = [{toolchain.name for toolchain in options} for options in commits]
    stretches: list[list[Toolchain]] = []
    for options, own_names in zip(commits, names, strict=True):
        shared = [each for each in stretches[-1] if each.name in own_names] if stretches else []
        if shared:
            stretches[-1] = shared
        elif options:
            stretches.append(list(options))

    def rank(toolchain: Toolchain) -> tuple[object, ...]:
        # One that also fits beyond its stretch lets both sides of the change be built with it.
        return _rank(toolchain, preferred, sum(toolchain.name in own for own in names))

    return list(dict.fromkeys(min(options, key=rank).name for options in reversed(stretches)))


def _rank(toolchain: Toolchain, preferred: Sequence[str], coverage: int) -> tuple[object, ...]:
    """Sort the better toolchain first. A root comes after conda, since it needs more tools."""
    place = preferred.index(toolchain.name) if toolchain.name in preferred else len(preferred)
    newest_first = [-part for part in (*toolchain.version, 0, 0, 0)]
    return place, toolchain.fetched, -coverage, toolchain.debian is not None, newest_first
