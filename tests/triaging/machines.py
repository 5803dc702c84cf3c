"""Small machines whose packages are built and installed by the real tools, under /opt/t."""

import json
import subprocess
from pathlib import Path

from bisector.process.sandbox import seen_at
from tests.helpers import COMMAND

AS_ROOT = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "0", "--cap-add", "ALL"]
AS_A_USER = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "1000"]


def run(*command, **keywords):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr


class Machine:
    """`build` takes each package's name, and the text of its one file, which has that name."""

    def __init__(self, folder):
        self.folder, self.root, self.files = folder, folder / "root", folder / "packages"
        self.files.mkdir()
        (self.root / "opt/t").mkdir(parents=True)
        self.mounts, self.env = {Path("/opt/t"): self.root / "opt/t"}, []

    def inside(self, *command):
        return seen_at(self.mounts, ["env", *self.env, *map(str, command)])

    def command(self, test, *flags):
        program = f"cd /opt/t && {test}"
        flags = flags or ("--packages", self.files, "--offline")
        words = ["--run", program, "--log", self.log, "--work-dir", self.folder / "work", *flags]
        return self.inside(*COMMAND, "triage", *words, "--json")

    def triage(self, test, *flags):
        done = subprocess.run(self.command(test, *flags), capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return json.loads(done.stdout)


def guilty(found):
    assert found.get("status") == "found", found
    return sorted((each["name"], each["good"], each["bad"]) for each in found["packages"])


class Dpkg(Machine):
    def __init__(self, folder):
        super().__init__(folder)
        self.log = folder / "dpkg.log"
        (self.root / "var/lib/dpkg").mkdir(parents=True)
        self.env.append(f"DPKG_ADMINDIR={self.root}/var/lib/dpkg")

    def build(self, version, needs=None, **texts):
        for name, text in texts.items():
            tree = self.folder / f"{name}-{version}"
            for part in ("DEBIAN", "opt/t"):
                (tree / part).mkdir(parents=True)
            (tree / "opt/t" / name).write_text(text)
            depends = f"Depends: {needs[name]}\n" if name in (needs or {}) else ""
            (tree / "DEBIAN/control").write_text(
                f"Package: {name}\nVersion: {version}-1\nArchitecture: all\n{depends}"
                "Maintainer: Test <test@example.org>\nDescription: a test\n"
            )
            run("dpkg-deb", "-Znone", "-b", tree, self.files / f"{name}_{version}-1_all.deb")
        return [self.files / f"{name}_{version}-1_all.deb" for name in texts]

    def _dpkg(self, *words):
        flags = ["--force-not-root", "--force-bad-path", "--force-unsafe-io"]
        run("dpkg", f"--root={self.root}", f"--log={self.log}", *flags, *words)

    def install(self, files):
        self._dpkg("-i", *files)

    def remove(self, name):
        self._dpkg("-r", name)


class Pacman(Machine):
    def __init__(self, folder):
        super().__init__(folder)
        self.log, self.settings = folder / "pacman.log", folder / "pacman.conf"
        self.settings.write_text("[options]\nSigLevel = Never\n")
        (self.root / "var/lib/pacman").mkdir(parents=True)
        self.mounts[Path("/var/lib/pacman")] = self.root / "var/lib/pacman"
        self.mounts[Path("/etc/pacman.conf")] = self.settings

    def build(self, version, **texts):
        recipe = f"pkgname=({' '.join(texts)}); pkgver={version}; pkgrel=1; arch=(any)\n"
        recipe += "options=(!strip !zipman !purge !debug)\n"
        for name, text in texts.items():
            write = f'mkdir -p "$pkgdir/opt/t"; echo {text} > "$pkgdir/opt/t/{name}"'
            recipe += f"package_{name}() {{\n{write}\n}}\n"
        (self.folder / "PKGBUILD").write_text(recipe)
        variables = [f"PKGDEST={self.files}", "PKGEXT=.pkg.tar.zst", "PACMAN=true"]
        run(
            *AS_A_USER,
            "env",
            *variables,
            "FAKEROOTDONTTRYCHOWN=1",
            "makepkg",
            "-d",
            cwd=self.folder,
        )
        return [self.files / f"{name}-{version}-1-any.pkg.tar.zst" for name in texts]

    def _pacman(self, *words):
        places = ["--root", self.root, "--config", self.settings, "--logfile", self.log]
        run(*AS_ROOT, "pacman", *places, "--cachedir", self.folder, "--noconfirm", *words)

    def install(self, files):
        self._pacman("-U", *files)

    def remove(self, name):
        self._pacman("-R", name)


class Dnf(Machine):
    def __init__(self, folder):
        super().__init__(folder)
        self.log = self.root / "var/log/dnf.rpm.log"
        (folder / ".rpmmacros").write_text("%_dbpath /opt/t/.rpm\n")
        self.env.append(f"HOME={folder}")

    def build(self, version, architecture="noarch", **texts):
        head = "Summary: a test\n%description {}\na test\n"
        spec = f"Name: all\nVersion: {version}\nRelease: 1\nLicense: MIT\n"
        spec += head.format("")
        for name in texts:
            spec += (
                f"%package -n {name}\n{head.format(f'-n {name}')}%files -n {name}\n/opt/t/{name}\n"
            )
        spec += "%install\nmkdir -p %{buildroot}/opt/t\n"
        spec += "".join(
            f"echo {text} > %{{buildroot}}/opt/t/{name}\n" for name, text in texts.items()
        )
        (self.folder / "all.spec").write_text(spec)
        places = [f"--define=_topdir {self.folder}/top", f"--define=_rpmdir {self.files}"]
        target = f"--target={architecture}"
        run("env", *self.env, "rpmbuild", "-bb", target, *places, self.folder / "all.spec")
        ending = f"{version}-1.{architecture}.rpm"
        return [self.files / architecture / f"{name}-{ending}" for name in texts]

    def _manage(self, *words):
        flags = [f"--installroot={self.root}", "--releasever=1", "--noplugins", "-y"]
        run(*AS_ROOT, "env", *self.env, "dnf", *flags, "--setopt=reposdir=/nothing", *words)

    def install(self, files):
        self._manage("install", *files)

    def remove(self, name):
        self._manage("remove", name)


class Zypper(Dnf):
    def __init__(self, folder):
        super().__init__(folder)
        self.log = self.root / "var/log/zypp/history"
        self.env.append(f"ZYPP_LOGFILE={folder}/zypper.log")

    def _manage(self, *words):
        run(
            *AS_ROOT,
            "env",
            *self.env,
            "zypper",
            "--root",
            self.root,
            "-n",
            "--no-gpg-checks",
            *words,
        )
