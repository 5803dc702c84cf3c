"""`triage` from end to end, on packages and logs that the real tools have written."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest

from bisector import InputError, Options, Overrides, triage
from bisector.demo.cases import CASES
from bisector.installed.package import Need, Package
from bisector.installed.upgrade_log import read_log
from bisector.triaging.dependencies import Dependencies
from tests.helpers import cli, cli_json, snapshot, teaching_driver, wait_for
from tests.triaging.machines import AS_A_USER, Dnf, Dpkg, Pacman, Zypper, guilty


@pytest.fixture
def machine(tmp_path):
    return Dpkg(tmp_path)


@pytest.mark.parametrize("kind", [Dpkg, Pacman, Dnf, Zypper])
def test_an_upgrade_and_a_removal_that_are_harmless_alone(kind, tmp_path):
    m = kind(tmp_path)
    m.install(m.build("1", compiler="ok", headers="ok", other="1"))
    m.install(m.build("2", compiler="bad", other="2"))
    m.remove("headers")
    found = m.triage("grep -q . other && grep -q ok compiler && test -e headers")
    assert guilty(found) == [("compiler", "1-1", "2-1"), ("headers", "1-1", None)]
    command = m.inside(found["launcher"], "sh", "-c", "cat /opt/t/*")
    launched = subprocess.check_output(command, stderr=subprocess.STDOUT)
    assert launched.replace(b"\n", b"") == b"okok2"


def test_an_older_transaction_in_a_rotated_log_and_a_package_that_it_needs(machine):
    m = machine
    m.install(m.build("1", {"driver": "llvm15"}, driver="ok", llvm15="x", other="1"))
    m.install(m.build("2", driver="bad"))
    m.remove("llvm15")
    Path(f"{m.log}.2.gz").write_bytes(gzip.compress(m.log.read_bytes()))
    m.log.unlink()
    m.install(m.build("2", other="2"))
    test = "grep -q . other && grep -q ok driver && cat llvm15"
    found = m.triage(test)
    assert [(p["name"], p["only_needed"]) for p in found["packages"]] == [
        ("driver", False),
        ("llvm15", True),
    ]
    assert m.triage(test, "--since", "2999-01-01")["status"] == "inconclusive"


def test_a_new_package_changes_what_the_program_prints(machine):
    m = machine
    m.install(m.build("1", driver="ok"))
    m.install(m.build("1", rival="x"))
    assert guilty(m.triage("ls")) == [("rival", None, "1-1")]


def test_a_slowdown_and_a_change_of_the_packaging_alone(machine):
    m = machine
    m.install(m.build("1.0-0", driver="100"))
    m.install(m.build("1.0-1", driver="50"))
    probe = m.folder / "speed.yaml"
    probe.write_text("command: cat /opt/t/driver\nmetric: {pattern: '(\\d+)', better: higher}")
    command = m.command("true")
    command[command.index("--run") : command.index("--run") + 2] = ["--probe", str(probe)]
    found = json.loads(subprocess.run(command, capture_output=True).stdout)
    assert (guilty(found), found["symptom"]["kind"]) == ([("driver", "1.0-0-1", "1.0-1-1")], "slow")
    assert "the packaging differs" in found["notes"][-1]


def test_a_file_that_was_changed_by_hand_blames_no_package(machine):
    m = machine
    m.install([*m.build("1", driver="ok"), *m.build("1", **{"linux-firmware": "1"})])
    m.install([*m.build("2", driver="ok"), *m.build("2", **{"linux-firmware": "2"})])
    (m.root / "opt/t/driver").write_text("edited")
    found = m.triage("grep -q ok driver")
    assert (found["status"], found["packages"]) == ("outside", [])
    assert [each["name"] for each in found["not_swapped"]] == ["linux-firmware"]
    assert "/opt/t/driver was changed by hand" in found["notes"][0]
    assert subprocess.run(m.inside(found["test_script"])).returncode == 1
    (m.root / "opt/t/driver").write_text("ok")
    assert subprocess.run(m.inside(found["test_script"])).returncode == 0


def test_a_package_that_cannot_be_had_stays_a_suspect(machine):
    m = machine
    old = m.build("1", driver="ok", other="1")
    m.install(old)
    m.log.unlink()
    m.install(m.build("2", driver="bad", other="2"))
    old[0].unlink()
    found = m.triage("grep -q ok driver")
    assert (found["status"], found["unavailable"][0][:10]) == ("inconclusive", "driver 1-1")


def test_a_missing_package_of_an_older_upgrade_is_not_cleared_by_a_later_one(machine):
    m = machine
    old = m.build("1", driver="ok", other="1")
    m.install(old)
    m.install(m.build("2", driver="bad"))
    m.install(m.build("2", other="2"))
    old[0].unlink()
    found = m.triage("grep -q . other && grep -q ok driver")
    assert found["status"] == "inconclusive"
    assert found["unavailable"][0].startswith("driver 1-1")


def test_a_package_may_have_a_folder_that_the_user_cannot_list(machine):
    m = machine
    m.install(m.build("1", driver="ok"))
    m.install(m.build("2", driver="bad"))
    (m.root / "opt/t").chmod(0o311)
    run = subprocess.run([*AS_A_USER, *m.command("grep -q ok driver")], capture_output=True)
    (m.root / "opt/t").chmod(0o755)
    assert guilty(json.loads(run.stdout)) == [("driver", "1-1", "2-1")]


def triage_without_run(machine, *flags):
    """The machine's `.icd` files are those of its packages."""
    machine.env.append("OCL_ICD_VENDORS=/opt/t")
    command = machine.command("true")
    command[command.index("--run") : command.index("--run") + 2] = map(str, flags)
    return json.loads(subprocess.run(command, capture_output=True).stdout)


def test_with_no_program_the_package_that_took_the_device_away_is_found(machine, teaching):
    m = machine
    m.install(m.build("1", **{"a.icd": str(teaching)}, other="1"))
    m.install(m.build("2", **{"a.icd": "libgone.so.1"}, other="2"))
    found = triage_without_run(m)
    assert (guilty(found), found["command"]) == ([("a.icd", "1-1", "2-1")], "clinfo --list")


@pytest.mark.slow
def test_a_kernel_runs_on_the_driver_that_the_old_icd_file_names(machine, teaching):
    m = machine
    batching = teaching_driver(m.folder / "driver", CASES["vector-add"].edits[23])
    m.install(m.build("1", **{"a.icd": str(teaching)}))
    m.install(m.build("2", **{"a.icd": str(batching)}))
    found = triage_without_run(m, "--probe", "vector-add")
    assert guilty(found) == [("a.icd", "1-1", "2-1")]
    assert found["symptom"]["kind"] == "wrong-result"


def test_an_old_package_that_only_takes_the_device_away_is_not_blamed(machine, teaching):
    """The driver has moved to another `.icd` file. With no device, the program uses the CPU."""
    m, there, gone = machine, str(teaching), "libgone.so.1"
    m.install(m.build("1", **{"a.icd": gone, "b.icd": there}, compiler="ok"))
    m.log.unlink()
    m.install(m.build("2", **{"a.icd": there, "b.icd": gone}, compiler="bad"))
    m.env.append("OCL_ICD_VENDORS=/opt/t")
    found = m.triage("! clinfo -l | grep -q Teaching || grep -q ok compiler")
    assert guilty(found) == [("compiler", "1-1", "2-1")]


def test_a_new_driver_that_breaks_the_program_is_named_with_the_device_that_goes(machine, teaching):
    m = machine
    m.install(m.build("1", other="1"))
    m.install(m.build("1", **{"a.icd": str(teaching)}))
    m.env.append("OCL_ICD_VENDORS=/opt/t")
    found = m.triage("grep -q . other && ! clinfo -l | grep Teaching")
    assert guilty(found) == [("a.icd", None, "1-1")]
    assert "has no device, as it had none then" in " ".join(found["notes"])


def test_a_file_that_the_program_writes_is_compared_with_that_of_the_old_packages(machine):
    m = machine
    m.install(m.build("1", driver="1.5", other="1"))
    m.install(m.build("2", driver="2.5", other="2"))
    probe = m.folder / "writes.yaml"
    probe.write_text("command: cp /opt/t/driver $OUTPUT_DIR/out\noutput: {file: out}")
    found = triage_without_run(m, "--probe", probe)
    assert guilty(found) == [("driver", "1-1", "2-1")]
    assert found["symptom"]["kind"] == "wrong-result"


@pytest.mark.parametrize(
    ("test", "status", "reason"),
    [
        pytest.param(
            "cat driver > /dev/null",
            "not-reproduced",
            "it passes as installed",
            marks=pytest.mark.slow,
        ),
        ("exit 125", "inconclusive", "as installed, it ends in cannot-tell"),
        ("grep -q old driver && exit 125", "inconclusive", "which is no verdict"),
    ],
)
def test_no_package_is_blamed_without_a_failure_and_a_pass(machine, test, status, reason):
    m = machine
    m.install(m.build("1", driver="old"))
    m.log.unlink()
    m.install(m.build("2", driver="new"))
    found = m.triage(test)
    assert (found["status"], found["packages"]) == (status, [])
    assert reason in found["reason"]


def test_a_library_that_is_needed_by_its_files_name_goes_back_too():
    def mesa(version, library):
        return Package("mesa", version, needs=((Need(library),),))

    def llvm(version, library):
        return Package("llvm-libs", version, provides=frozenset([library]))

    old = [mesa("1", "libLLVM.so=18-64"), llvm("1", "libLLVM.so=18-64"), Package("llvm-doc", "1")]
    new = [mesa("2", "libLLVM.so=19-64"), llvm("2", "libLLVM.so=19-64"), Package("llvm-doc", "2")]
    on_the_shelf = {package.name: package for package in old}
    installed = {package.name: package for package in new}
    dependencies = Dependencies(installed, lambda name, version: on_the_shelf[name])
    state = {"llvm-doc": "1", "llvm-libs": "1", "mesa": "1"}
    for name in ("mesa", "llvm-libs"):
        assert dependencies.put_back([name], state) == {"mesa": "1", "llvm-libs": "1"}


@pytest.mark.parametrize(
    ("flags", "keywords", "words"),
    [
        ({"run": "true", "probe": "vector-add"}, {}, "--run and --probe exclude each other"),
        ({"run": "true"}, {"icd": Path("a.icd")}, "--icd: name an .icd file"),
        ({"run": "true"}, {"packages": [Path("absent")]}, "--packages: there is no folder absent"),
        ({"run": "true"}, {"packages": [Path("torn")]}, "a.deb cannot be read .* fetch it again"),
    ],
)
def test_flags_that_do_not_fit_are_named(tmp_path, monkeypatch, flags, keywords, words):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DPKG_ADMINDIR", str(tmp_path))
    Path("log").write_text("2026-01-02 03:04:05 upgrade a:all 1 2\n")
    Path("torn").mkdir()
    Path("torn/a.deb").write_text("!<arch>")
    options = Options(tmp_path / "work", offline=True)
    with pytest.raises(InputError, match=words):
        triage(Overrides(**flags), options, log=Path("log"), **keywords)


def test_killed_as_an_ordinary_user_it_changes_nothing_and_goes_on(machine):
    m = machine
    m.install(m.build("1", driver="ok"))
    m.install(m.build("2", driver="bad"))
    before, go_on = snapshot(m.root), m.folder / "go-on"
    test = f"grep -q ok driver && until [ -e {go_on} ]; do touch {go_on}.waits; sleep 0.1; done"
    command = [
        *AS_A_USER,
        "--unshare-pid",
        "--proc",
        "/proc",
        "--die-with-parent",
        *m.command(test),
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_for(Path(f"{go_on}.waits").exists)
        process.kill()
    assert snapshot(m.root) == before
    go_on.touch()
    assert guilty(m.triage(test)) == [("driver", "1-1", "2-1")]
    assert snapshot(m.root) == before


def test_it_goes_on_to_the_commit(project):
    p = project("ok ok bad bad")
    subprocess.run(["git", "-C", p.repo, "tag", "v1.0", p.commits[0]], check=True)
    subprocess.run(["git", "-C", p.repo, "tag", "v2.0", p.commits[3]], check=True)
    p.load()
    m = Dpkg(p.root)
    m.install(m.build("1.0", state="ok"))
    m.install(m.build("2.0", state="bad"))
    flags = ["--packages", m.files, "--offline", "--to-commit", "--set", f"SOURCE_RECIPE={p.path}"]
    found = m.triage('grep -q ok "${PREFIX:-.}/state"', *flags)
    assert found["commit"]["culprit"] == p.commits[2]
    assert p.commits[2] in Path(found["report"]).read_text()


def test_a_mistyped_program_is_refused_before_any_package_is_tried(machine):
    machine.install(machine.build("1", other="1"))
    run = subprocess.run(machine.command("no-such-program in.raw"), capture_output=True, text=True)
    assert run.returncode == 2
    assert "there is no program no-such-program; correct its name" in run.stderr


def test_the_demo():
    status, found = cli_json("demo", "upgrade")
    assert (status, guilty(found)) == (0, [("teaching-opencl-icd", "1.1-1", "1.2-1")])


def test_doctor_says_why_a_driver_has_no_device(tmp_path, monkeypatch):
    monkeypatch.delenv("RUSTICL_ENABLE", raising=False)
    said = cli("doctor").stdout
    assert "set RUSTICL_ENABLE=llvmpipe" in said
    assert "pocl.icd (from pocl-opencl-icd " in said
    (tmp_path / "gone.icd").write_text("libgone.so.1")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert "the library libgone.so.1 is missing" in cli("doctor").stdout


@pytest.mark.parametrize(
    "text",
    [
        "Start-Date: 2026-01-02  03:04:05\nCommandline: apt upgrade\n"
        "Upgrade: a:all (1:1-1, 1:2-1)\nInstall: b:all (3-1, automatic)\n",
        "[2026-01-02 03:04] [ALPM] upgraded a (1:1-1 -> 1:2-1)\r\n\0\0"
        "[2026-01-02 03:04] [ALPM] installed b (3-1)",
        '2026-01-02T03:04:05+0000 [7] INFO RPM callback install start "a-1:2-1.noarch" total 9\n'
        '2026-01-02T03:04:05+0000 [7] INFO RPM callback install start "b-0:3-1.noarch" total 9\n'
        '2026-01-02T03:04:05+0000 [7] INFO RPM callback uninstall start "a-1:1-1.noarch" total 9',
    ],
    ids=["apt", "old pacman", "dnf5"],
)
def test_other_logs(text, tmp_path):
    (tmp_path / "log").write_text(text, encoding="utf-8-sig")
    (transaction,) = read_log(tmp_path / "log").transactions
    assert list(transaction.changes.values()) == [("a", "1:1-1", "1:2-1"), ("b", None, "3-1")]


@pytest.mark.parametrize(
    "text",
    [
        "2026-01-02T03:04:05+0000 SUBDEBUG Reinstall: a-1-1.noarch\n"
        "2026-01-02T03:04:05+0000 SUBDEBUG Reinstalled: a-1-1.noarch",
        '2026-01-02T03:04:05+0000 [7] INFO RPM callback install start "a-0:1-1.noarch" total 9\n'
        '2026-01-02T03:04:05+0000 [7] INFO RPM callback uninstall start "a-0:1-1.noarch" total 9',
    ],
    ids=["dnf", "dnf5"],
)
def test_a_package_that_was_installed_again_is_not_a_new_one(text, tmp_path):
    (tmp_path / "log").write_text(text)
    changes = [each.changes["a"] for each in read_log(tmp_path / "log").transactions]
    assert changes == [("a", "1-1", "1-1")]


@pytest.mark.parametrize("line", ["2026-01-02 03:04:05 upgrade a:all 1", "what is this"])
def test_a_line_that_cannot_be_read_is_named(line, tmp_path):
    (tmp_path / "log").write_text(f"2026-01-02 03:04:05 upgrade b:all 1 2\n{line}\n")
    with pytest.raises(InputError, match="log:2: this line cannot be read"):
        read_log(tmp_path / "log")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("log", b"", "tells of no package"),
        ("log", b"Dear diary", "log:1: this is no line of a log"),
        ("log", b"[2026-01-02 03:04] [ALPM] upgraded a (1 ->", "log:1: this line cannot be read"),
        ("log.1.gz", gzip.compress(b"text")[:-4], "log.1.gz cannot be read"),
    ],
    ids=["empty", "no log", "torn line", "torn archive"],
)
def test_a_log_that_is_of_no_use_is_refused(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=words):
        read_log(tmp_path / "log")
