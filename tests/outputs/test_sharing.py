"""Nothing private is published, and nothing of the user's is deleted, by any command."""

import json
import os
import re
import tarfile
from pathlib import Path

import pytest

from bisector.cli.app import COMMANDS
from bisector.errors import InputError
from bisector.layout import NAMES_IN_WORK
from bisector.masking import masked, remember
from bisector.outputs.sharing import new_archive
from bisector.process import Limits, run_process
from bisector.workspace.ending import question_key
from tests.helpers import cli, cli_json, snapshot

SECRETS = {
    "variable": "v4r14ble-s3cr3t-value",
    "set": "s3t-s3cr3t-value",
    "url": "url-s3cr3t",
    "probe output": "ghp_" + "Pr0be" * 7,
    "build output": "glpat-" + "Bu1ld" * 4,
    "file": "f1le-s3cr3t",
    "command": "xoxb-" + "C0mmand" * 3,
}


def command_lines(recipe, work, out, icd):
    """Give every command with all of its outputs, in an order in which each has something to do."""
    here = [recipe, "--work-dir", work]
    flags = [*here, "--set", f"API_TOKEN={SECRETS['set']}"]
    flags += ["--set", f"MIRROR=https://me:{SECRETS['url']}@example.org/x"]
    run = ["--run", f"echo error: $CI_JOB_TOKEN {SECRETS['command']}; false"]
    return [
        ["hunt", *flags, "--bad-if", "error", "--html", out / "page.html"],
        ["test", *flags, "main", *run],
        ["mark", *flags, "main~1", "bad"],
        [
            "check",
            *flags,
            "main",
            "--base",
            "main~3",
            "--markdown",
            out / "c.md",
            "--junit",
            out / "c.xml",
        ],
        ["reproduce", *flags, "--commit", "main~1"],
        ["bisect", *flags],
        ["explain", *flags, "--only", "revert"],
        ["reduce", *here, "--output", out / "small"],
        ["report", *here, "--markdown", out / "r.md", "--html", out / "r.html"],
        ["bundle", *here, "--output", out / "b.tar.gz"],
        ["export", *flags, "--builds", "--output", out / "e.tar.gz"],
        ["import", *flags, out / "e.tar.gz"],
        ["shell", *flags, "main"],
        ["cache", "list", *here],
        ["doctor", *flags],
        ["probe", *run, "--icd", icd],
        ["capture", *run, "--icd", icd, "--against", "-DGOOD", "--output", out / "launch"],
        ["triage", *run, "--icd", icd, "--log", recipe.parent / "dpkg.log", "--work-dir", work],
        ["demo", "no-such-case", "--work-dir", work],
        ["init", recipe.parent / "repo", "--output", out / "draft.yaml"],
        ["schema"],
    ]


def test_every_command_is_covered():
    assert {line[0] for line in command_lines(*[Path()] * 4)} == set(COMMANDS)


def texts_under(folder):
    for file in filter(Path.is_file, folder.rglob("*")):
        if file.name.endswith(".tar.gz"):
            with tarfile.open(file) as archive:
                yield from ((m.name, archive.extractfile(m).read()) for m in archive)
        else:
            yield str(file), file.read_bytes()


def test_no_secret_reaches_an_output_or_the_work_directory(project, teaching, tmp_path):
    p, out = project("ok ok bad bad"), tmp_path / "out"
    (p.root / ".env").write_text(f"DATABASE={SECRETS['file']}\n")
    (p.root / "deploy.pem").write_text(SECRETS["file"])
    (p.root / ".print").write_text(f"echo {SECRETS['build output']} $API_TOKEN $MIRROR")
    (p.root / ".token").write_text(SECRETS["probe output"])
    p.recipe["vars"] = {"API_TOKEN": "none", "MIRROR": ""}
    p.recipe["build"]["steps"] += ['. "$RECIPE_DIR/.print"', 'echo $API_TOKEN > "$PREFIX/conf"']
    said = 'echo "error: $CI_JOB_TOKEN $API_TOKEN $MIRROR $(cat .token) $HOME/x"'
    p.probe["command"] = f'grep -q ok "$PREFIX/state" || {{ {said}; false; }}'
    p.probe["files"] = [".env", "deploy.pem"]
    p.recipe["hunt"] = {"notify": f"cat > {out}/news.json"}
    env = {
        **os.environ,
        "CI_JOB_TOKEN": SECRETS["variable"],
        "HOME": str(tmp_path),
        "SHELL": "true",
    }
    first, *lines = command_lines(p.arguments()[0], p.work, out, teaching)
    git_branch = p.repo / ".git/refs/heads/main"
    git_branch.write_text(p.commits[1])
    cli(*first, env=env)
    git_branch.write_text(p.commits[-1])
    printed = {}
    for line in ([*first, "--junit", out / "night.xml"], *lines):
        is_shared_later = line[0] in ("report", "bundle")
        run = cli(*line, env={**env, "CI_JOB_TOKEN": ""} if is_shared_later else env)
        printed[line[0]] = (run.stdout + run.stderr).encode()

    shared = dict(texts_under(out))
    assert {"c.md", "night.xml", "news.json", "r.html", "bad.txt"} <= {Path(n).name for n in shared}
    assert b"$API_TOKEN" in shared[str(out / "r.md")]
    assert b".env was left out" in printed["bundle"]
    assert b"$PREFIX/conf was left out, since it holds a secret" in printed["export"]
    stored = {n: t for n, t in texts_under(p.work) if not re.search("/(store/objects|prefix)/", n)}
    for name, text in (printed | shared | stored).items():
        # A message has an N for each number, so the letters alone must be gone too.
        letters = re.sub(rb"[\dN]", b"", text)
        found = [way for way, s in SECRETS.items() if re.sub(r"\d", "", s).encode() in letters]
        assert found == [], name
    with_home = [name for name, text in shared.items() if str(tmp_path).encode() in text]
    assert [Path(name).name for name in with_home] == ["contents.json"]


def test_a_secret_is_asked_for_when_it_is_needed_again_and_its_builds_are_found(project):
    p = project("ok bad")
    p.recipe["vars"] = {"API_TOKEN": ""}
    p.recipe["build"]["steps"].append('test "$(echo $API_TOKEN | rev)" = 2retnuh')
    result = cli_json(*p.arguments("--set", "API_TOKEN=hunter2"))[1]
    assert '--set API_TOKEN="$API_TOKEN"' in result["repeat_command"]
    explain = ["explain", *p.arguments("--only", "revert")]
    assert "needs the secret API_TOKEN" in cli(*explain).stderr
    found = cli_json(*explain, env={**os.environ, "API_TOKEN": "hunter2"})[1]
    assert found["revert"][0]["outcome"] == "cures"


def test_a_changed_token_is_no_changed_symptom_and_masking_changes_no_verdict(project, monkeypatch):
    p = project("ok")
    p.probe["command"] = "echo error: $JOB_TOKEN refused; false"
    symptoms = set()
    for token in ("first-token", "another-value"):
        monkeypatch.setenv("JOB_TOKEN", token)
        symptoms.add(p.test().symptom.signature)
    assert len(symptoms) == 1
    monkeypatch.setenv("SORT_KEY", "mismatches")
    assert p.test(run="echo 3 mismatches", bad_if="mismatches").symptom.declared


def test_a_secret_that_a_read_or_a_cut_goes_through_is_masked(tmp_path):
    key = r"-----BEGIN PRIVATE KEY-----\n'; sleep .1; printf -- 'MIIEvQIBADANBgkqhkiG9w0B\n-----END PRIVATE KEY-----\n"
    script = f"printf abcdefgh; sleep .1; printf 'ijklmnop\\n{key}'; yes $A_TOKEN | head -99"
    env, log = {"A_TOKEN": "abcdefghijklmnop"}, tmp_path / "log"
    run = run_process(
        ["/bin/sh", "-c", script], cwd=tmp_path, env=env, log=log, limits=Limits(9, 450)
    )
    assert "bytes left out" in run.output
    assert re.findall("abc|nop|MII", log.read_text() + run.output + run.stdout) == []


@pytest.mark.parametrize(
    "line",
    [
        "POCL: in fn pocl_cache_create_program_cachedir: /tmp/pocl/kcache/AK/IAJKGMHLNBOCDFEEAPLMKBCDNHIJKLMOPGH",
        "Mesa 25.0.7 (git-742a20f48c) LLVM 19.1.7 3f786850e387550fdab836ed7e6dc881de23001b",
        "_Z12native_recipDv16_f __clc_sk_mad_sat_uint16 task-0123456789abcdef0123456789abcdef01234567",
        "error: expected ';' at token=identifier; 0x7f3a5c000000 1.2345678e-12 KEY 4294967295",
    ],
)
def test_what_drivers_print_is_left_alone(line):
    remember(
        {"GIT_AUTHOR_NAME": "Mesa", "TOKENIZERS_PARALLELISM": "error", "GPG_KEY_FILE": "/tmp/pocl"}
    )
    assert masked(line) == line


def test_no_command_touches_a_users_file_under_one_of_the_harnesss_names(
    project, teaching, tmp_path
):
    p, mine = project("ok bad"), tmp_path / "mine"
    p.recipe["vars"] = {"API_TOKEN": "", "MIRROR": ""}
    outputs = ["small", "launch", "b.tar.gz", "e.tar.gz", "draft.yaml"]
    assert cli(*p.arguments()).returncode == 0
    for name in (*NAMES_IN_WORK, *outputs, "demo-vector-add/driver"):
        file = mine / name if "." in name else mine / name / "mine"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("the only copy")
    before = snapshot(mine)
    for line in (*command_lines(p.path, mine, mine, teaching), ["demo", "--work-dir", mine]):
        cli(*line, cwd=mine)
    for command in ("bundle", "export"):
        assert cli(command, *p.arguments("--output", mine / "b.tar.gz")).returncode == 2
    assert snapshot(mine) == before


@pytest.mark.parametrize("has_a_list", [True, False])
def test_a_folder_that_the_user_adds_to_a_work_directory_later_is_kept(project, has_a_list):
    p = project("ok bad")
    p.bisect()
    if not has_a_list:
        (p.work / "bisect-driver.made").unlink()
    (p.work / "captured").mkdir()
    (p.work / "captured/mine").write_text("")
    run = cli(*p.arguments("--capture"))
    assert (run.returncode, "captured was not made by" in run.stderr) == (2, True)


def test_every_path_in_a_work_directory_comes_from_the_layout():
    source = {file: file.read_text() for file in Path("bisector").rglob("*.py")}
    by_hand = [f.name for f, text in source.items() if re.search(r'\bwork\)? / f?"', text)]
    assert sorted(by_hand) == ["slot.py"]  # A slot's folder is the harness's own.


def test_what_an_older_release_stored_is_masked_and_still_reported(project):
    p = project("ok bad")
    p.recipe["vars"] = {"API_TOKEN": ""}
    cli(*p.arguments("--set", "API_TOKEN=0ld-s3cr3t"))
    ending = json.loads((p.work / "ending.json").read_text())
    ending["flags"]["variables"]["API_TOKEN"] = "0ld-s3cr3t"
    ending["question"] = question_key(
        p.load(variables={"API_TOKEN": "0ld-s3cr3t"}), with_secrets=True
    )
    ending["result"]["symptom"]["detail"] = "error: 0ld-s3cr3t"
    (p.work / "ending.json").write_text(json.dumps(ending))
    report = cli("report", *p.arguments()).stdout
    assert ("Fixes:" in report, "error: $API_TOKEN" in report, "s3cr3t" in report) == (
        True,
        True,
        False,
    )


def test_an_archive_replaces_only_one_of_its_own_kind(tmp_path):
    def write(output, first_name="README.txt"):
        with new_archive(output, first_name) as archive:
            archive.add(f"bug/{first_name}", b"new")

    readme, users, own = (tmp_path / name for name in ("README.txt", "users.tgz", "own.tgz"))
    readme.write_text("mine")
    with tarfile.open(users, "w:gz") as tar:
        entry = tarfile.TarInfo("bug/README.txt")
        entry.uname = "me"
        tar.addfile(entry)
    own.touch()
    write(own)
    write(own)
    before = snapshot(tmp_path)
    for output, first_name in [(users, "README.txt"), (readme, "README.txt"), (own, "other")]:
        with pytest.raises(InputError, match="is not an archive that this command wrote"):
            write(output, first_name)
    assert snapshot(tmp_path) == before
