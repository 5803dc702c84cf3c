"""Run apt with lists, a cache and a record of installed packages of its own. It only downloads."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from email.message import Message
from pathlib import Path

import dpkg
from settings import FetchError, Settings, UnusableError

from bisector.installed import ubuntu

_HOOKS = ("APT::Update", "APT::Install", "AptCli::Hooks", "DPkg")
"""The machine's settings are kept for their proxies, but these would run its programs."""
_EXACT_DEPENDENCY = re.compile(r"\s*([a-z0-9+.-]+)(?::\w+)?\s*\(=\s*([^\s)]+)\s*\)\s*")
_ACCEPTS_EXPIRED_KEYS = "/usr/libexec/mmdebstrap/gpgvnoexpkeysig"
_MOST_ERROR_LINES = 8


def machine_sources() -> list[Path]:
    """List the files that name this machine's sources."""
    query = ["FILE", "Dir::Etc::sourcelist/f", "PARTS", "Dir::Etc::sourceparts/d"]
    words = shlex.split(dpkg.output("apt-config", "shell", *query))
    file, parts = (Path(word.partition("=")[2]) for word in words)
    files = [file, *sorted(parts.glob("*.list")), *sorted(parts.glob("*.sources"))]
    return [path for path in files if path.is_file()]


def source_line(settings: Settings, url: str, suite: str, *options: str) -> str:
    signed_by = [f"signed-by={','.join(settings.keyrings)}"] if settings.keyrings else []
    return f"deb [{' '.join([f'arch={dpkg.architecture()}', *signed_by, *options])}] {url} {suite}"


def suite_lines(settings: Settings) -> list[str]:
    """Write a source for each of `SUITES` that the machine does not have already."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI) $(RELEASE)"]
    present = dpkg.output(*query).splitlines() if settings.suites else []
    lines = []
    for suite in settings.suites:
        own, components = settings, "main"
        if ubuntu.is_ubuntus(suite):
            own, components = settings.for_ubuntu(), " ".join(ubuntu.COMPONENTS)
        if f"{own.mirror}/ {suite}" not in present:
            lines.append(f"{source_line(own, own.mirror, suite)} {components}")
    return lines


class Apt:
    """One set of sources. The lists that it downloads are shared with the other sets."""

    def __init__(self, settings: Settings, files: Sequence[Path], lines: Sequence[str]) -> None:
        self._settings = settings
        self._home = home = settings.cache / "state"
        shutil.rmtree(home, ignore_errors=True)
        for folder in ("sources", "archives/partial", "../lists/partial"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        for number, file in enumerate(files):
            suffix = ".sources" if file.suffix == ".sources" else ".list"
            shutil.copyfile(file, home / "sources" / f"{number:03}{suffix}")
        (home / "sources.list").write_text("".join(f"{line}\n" for line in lines))
        (home / "status").touch()
        (home / "apt.conf").write_text("".join(f"#clear {hook};\n" for hook in _HOOKS))
        self._options = {
            "Dir::State": home,
            "Dir::State::Lists": settings.cache / "lists",
            "Dir::State::status": home / "status",
            "Dir::Cache": home,
            "Dir::Cache::Archives": home / "archives",
            "Dir::Cache::pkgcache": "packages.bin",
            "Dir::Cache::srcpkgcache": "sources.bin",
            "Dir::Log": home,
            "Dir::Etc::SourceList": home / "sources.list",
            "Dir::Etc::SourceParts": home / "sources",
            "Dir::Etc::Preferences": home / "preferences",
            "Dir::Etc::PreferencesParts": os.devnull,
            "APT::Get::List-Cleanup": "false",
            "APT::Default-Release": "",
            "APT::Sandbox::User": "root",  # apt's own user may not be able to read the cache
            "Acquire::Check-Valid-Until": "false",  # Old versions are wanted, and still signed.
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
        }
        if settings.snapshot and os.path.exists(_ACCEPTS_EXPIRED_KEYS):
            self._options["Apt::Key::gpgvcommand"] = _ACCEPTS_EXPIRED_KEYS

    def update(self) -> str:
        """Download the lists. Return what apt said of sources that failed, or else nothing."""
        run = self._run("apt-get", "update", "--error-on=any")
        return _errors(run) if run.returncode else ""

    def offers(self) -> list[tuple[str, str]]:
        """List the package's versions, each with a suite that has it."""
        listing = self._run("apt-cache", "madison", self._settings.package).stdout
        rows = [[cell.strip() for cell in line.split("|")] for line in listing.splitlines()]
        return [
            (version, place.split()[1].rpartition("/")[0])
            for name, version, place in rows
            if name == self._settings.package and place.endswith("Packages")
        ]

    def has(self, version: str) -> bool:
        return any(offered == version for offered, _ in self.offers())

    def download(self, version: str) -> list[Path]:
        """Download the package, with what it needs of its own source and what the machine lacks."""
        suites = [suite for offered, suite in self.offers() if offered == version]
        exact = self._exact_dependencies(version)
        self._write_preferences(version, suites[0])
        self._write_status(exact[self._settings.package])
        wanted = [f"{name}={package['Version']}" for name, package in exact.items()]
        wanted += self._also(exact[self._settings.package])
        install = ["install", "--yes", "--allow-downgrades", "--no-install-recommends"]
        solved = self._run("apt-get", *install, "--print-uris", "--", *wanted)
        if solved.returncode:
            raise UnusableError(f"apt cannot meet the needs of {wanted[0]}: {_errors(solved)}")
        fetched = self._run("apt-get", *install, "--download-only", "--", *wanted)
        if fetched.returncode:
            raise FetchError(f"apt cannot download {wanted[0]}: {_errors(fetched)}")
        # apt also fetches new versions of installed packages that the new libraries would break.
        names = [name.partition("=")[0] for name in wanted]
        return dpkg.needed_by(names, (self._home / "archives").glob("*.deb"))

    def _also(self, package: Message) -> list[str]:
        """Name what apt has of `ALSO`. One that is built with the package must have its version."""
        found = []
        for name in self._settings.also:
            offers = dpkg.paragraphs(self._run("apt-cache", "show", "--", name).stdout)
            if "=" not in name and any(
                dpkg.source_of(each) == dpkg.source_of(package) for each in offers
            ):
                same = [each for each in offers if each["Version"] == package["Version"]]
                found += [f"{name}={each['Version']}" for each in same[:1]]
            elif offers:
                found.append(name)
        return found

    def _exact_dependencies(self, version: str) -> dict[str, Message]:
        """Follow the dependencies with `=`. Left alone, apt would try only the newest of each."""
        found: dict[str, Message] = {}
        waiting = [(self._settings.package, version)]
        for name, wanted in waiting:
            if name in found:
                continue
            shown = dpkg.paragraphs(self._run("apt-cache", "show", f"{name}={wanted}").stdout)
            if not shown:
                continue
            found[name] = shown[0]
            needs = f"{shown[0].get('Depends', '')},{shown[0].get('Pre-Depends', '')}".split(",")
            matches = filter(None, map(_EXACT_DEPENDENCY.fullmatch, needs))
            waiting += [(match[1], match[2]) for match in matches]
        return found

    def _write_preferences(self, version: str, suite: str) -> None:
        """Take what is lacking from the package's own suite, and from another only if need be."""
        pins = [("/./", f"version {version}", 1001)]
        for name in filter(None, dict.fromkeys([suite, *self._settings.suites])):
            is_its_base = suite == "experimental" and name in ("sid", "unstable")
            priority = 990 if name == suite else 900 if is_its_base else 100
            pins += [("*", f"release {field}={name}", priority) for field in ("n", "a")]
        entries = [f"Package: {name}\nPin: {pin}\nPin-Priority: {n}\n" for name, pin, n in pins]
        (self._home / "preferences").write_text("\n".join(entries))

    def _write_status(self, package: Message) -> None:
        """Tell apt what the machine has, less this package's kin and the compilers."""
        others = [
            each
            for each in dpkg.installed()
            if dpkg.source_of(each) != dpkg.source_of(package)
            and each["Package"] != package["Package"]
            and not dpkg.is_compiler(each)
        ]
        (self._home / "status").write_text("\n".join(_paragraph(each.items()) for each in others))

    def _run(self, program: str, *words: str) -> subprocess.CompletedProcess[str]:
        options = [f"-o{name}={value}" for name, value in self._options.items()]
        command = [program, "-c", str(self._home / "apt.conf"), *options, *words]
        env = {**os.environ, "LC_ALL": "C"}
        return subprocess.run(command, env=env, capture_output=True, errors="replace")


def _paragraph(fields: Iterable[tuple[str, str]]) -> str:
    return "".join(f"{name}: {value}\n" for name, value in fields if value)


def _errors(run: subprocess.CompletedProcess[str]) -> str:
    lines = f"{run.stdout}\n{run.stderr}".splitlines()
    telling = [line.strip() for line in lines if re.search(r"^E: |Depends: |Breaks: |NO_PUB", line)]
    return " ".join(telling[:_MOST_ERROR_LINES]) or run.stderr.strip()
