import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import bisector
from bisector.demo.cases import CASES
from bisector.errors import CannotError
from bisector.evidence import oclgrind
from bisector.evidence.case import bisected
from bisector.evidence.delta_debugging import smallest
from bisector.evidence.differences import ir_diff, own_code
from bisector.evidence.explain import explain
from bisector.history import Clone
from bisector.history.variants import hunks_of, reverted, with_hunks
from tests.helpers import POCL, cli, cli_json, commit, git, new_repo, teaching_driver, write_probe


def demo(case, work):
    cli("demo", case, "--work-dir", work)
    return [work / f"demo-{case}/recipe.yaml", "--work-dir", work]


def test_precision_is_cured_by_the_revert_and_by_contraction_off(tmp_path):
    code, found = cli_json("explain", *demo("precision", tmp_path))
    assert (code, [entry["outcome"] for entry in found["revert"]]) == (0, ["cures"] * 2)
    assert found["hunks"] == [{"file": "src/compiler.c", "lines": [70, 70]}]
    assert found["workarounds"][0] == "contraction off"
    assert "fmadd" in found["ir"][0]["diff"]
    assert list(found["not_run"]) == ["oclgrind"]


@pytest.mark.slow
def test_a_flaky_miscompile_is_cured_only_by_less_optimisation(tmp_path):
    driver = teaching_driver(tmp_path / "driver", *CASES["miscompile"].edits.values())
    flags = [
        "--icd",
        driver,
        "--repeat",
        "12",
        "--only",
        "workarounds",
        "--work-dir",
        tmp_path / "w",
    ]
    found = cli_json("explain", "inline-call", *flags)[1]
    assert found["workarounds"] == ["-cl-opt-disable"]


@pytest.mark.slow
def test_what_never_worked_has_a_report_and_a_patch_is_shown_to_cure_it(tmp_path):
    flags = demo("never-worked", tmp_path)
    code, found = cli_json("explain", *flags, "--only", "revert,hunks,ir")
    assert (code, found["hunks"], len(found["not_run"])) == (0, [], 3)
    assert "No good commit" in cli("report", *flags).stdout
    source = tmp_path / "demo-never-worked/driver/src/memory.c"
    source.write_text(source.read_text().replace("~(uintptr_t)63", "~(uintptr_t)0"))
    patch = git(source.parents[1], "diff", "--no-prefix").replace("\n", "\r\n")
    (tmp_path / "cure.patch").write_bytes(f"\ufeff{patch}\r\n".encode())
    run = cli("test", *flags, "main", "--patch", tmp_path / "cure.patch")
    assert (run.returncode, "The patch cures it." in run.stdout) == (0, True)
    assert "without the patch: wrong-result" in run.stdout
    (tmp_path / "cure.patch").write_text(patch.replace("buffer", "other"))
    assert (
        "does not apply" in cli("test", *flags, "main", "--patch", tmp_path / "cure.patch").stderr
    )


@pytest.fixture
def many_hunks(project):
    """The guilty line does not build without another, and shows on every third run."""
    p, lines = project("ok"), [f"line {n}" for n in range(40)]
    commit(p.repo, "Add the code", code="\n".join(lines))
    for n in range(2, 40, 4):
        lines[n] = {6: "declare", 30: "use bad"}.get(n, f"harmless {n}\nmore")
    p.culprit = commit(p.repo, "Change much", code="\n".join(lines), **{"new file": "new"})
    p.recipe["build"]["steps"] = ["! grep use code || grep declare code", 'cp code "$PREFIX"']
    p.probe["command"] = (
        'echo >> runs; ! grep -q bad "$PREFIX/code" || [ $(($(wc -l < runs) % 3)) != 0 ]'
    )
    return p


@pytest.mark.slow
def test_the_guilty_hunks_allow_for_unbuildable_subsets_and_a_flaky_fault(many_hunks):
    p = many_hunks
    text = (p.repo / "code").read_text()
    commit(p.repo, "Change it again", code=text.replace("harmless 2\n", "other\n"))
    assert cli(*p.arguments("--bad", p.culprit)).returncode == 0
    found = cli_json("explain", *p.arguments())[1]
    lines = [text.splitlines().index(line) + 1 for line in ("declare", "use bad")]
    assert found["hunks"] == [{"file": "code", "lines": [n, n]} for n in lines]
    assert [entry["outcome"] for entry in found["revert"]] == ["cures", "conflict"]


def test_a_spent_budget_is_still_exit_0_and_the_flags_are_remembered(many_hunks):
    p = many_hunks
    command = p.recipe.pop("probes")["check"]["command"]
    p.path.write_text(yaml.safe_dump(p.recipe))
    assert cli(p.path, "--work-dir", p.work, "--run", command, cwd=p.root).returncode == 0
    code, found = cli_json("explain", p.path, "--work-dir", p.work, "--budget", "1ms")
    assert (code, found["culprit"], found["not_run"]["hunks"]) == (
        0,
        p.culprit,
        "the budget ran out",
    )


@pytest.mark.parametrize(
    ("body", "report"),
    [
        ("out[0] = get_global_id(0);", "data race"),
        ("out[get_global_id(0) + 1] = 1;", "Invalid write"),
    ],
)
def test_a_kernel_with_a_fault_of_its_own_is_told_so_first(tmp_path, body, report):
    args = {"out": {"buffer": "int", "count": 8, "role": "inout", "guard": False}}
    source = f"kernel void f(global int *out) {{ {body} }}"
    probe = write_probe(tmp_path, source, args=args, global_=8, expect={"values": {"out": -1}})
    text = cli(
        "explain", probe, "--icd", POCL, "--only", "oclgrind", "--work-dir", tmp_path / "w"
    ).stdout
    assert "a fault of its own" in text
    assert report in text


def test_noise_is_taken_out_of_ir_and_the_instruction_is_not():
    one = "; ModuleID = '/tmp/a/b.bc'\n  %add12 = fadd float %3, 0x3FF0000000000000, !dbg !7\n"
    other = "; ModuleID = '/tmp/c/d.bc'\n  %add9.i = fadd float %41, 0x3FF0000000000000, !dbg !9\n"
    assert ir_diff(one, other) == ""
    assert "+%addN = fadd fast float %N" in ir_diff(one, other.replace("fadd", "fadd fast"))
    assert ir_diff(one, other.replace("3FF", "400"))
    assert ir_diff("f(%1, %2)\nfsub %1, %2", "f(%1, %2)\nfsub %2, %1")
    assert ir_diff("add x0, x1, #4", "add x0, x1, #8")


def test_a_switch_that_trades_the_fault_for_another_is_no_workaround(project):
    p = project("ok bad")
    p.recipe["driver"] = {"workarounds": {"odd": {"ODD": "1"}, "true": {"CURE": "1"}}}
    odd = '[ "$ODD" ] && { mkdir once && exit; kill -SEGV $$; }'
    p.probe["command"] = f'[ "$CURE" ] && exit; {odd}; {p.probe["command"]}'
    p.bisect()
    assert cli_json("explain", *p.arguments("--only", "workarounds"))[1]["workarounds"] == ["true"]
    p.probe["command"] = "true"
    assert "Fixes:" not in cli("report", *p.arguments()).stdout


def explained(p, part, **options):
    """Bisect the project, and give what one part of `explain` finds or why it cannot run."""
    p.bisect(options)
    with bisected(p.load(), bisector.Options(p.work, **options), lambda event: None) as case:
        explain(case, [part], lambda event: None)
        return getattr(case.stored_parts(), part)


@pytest.mark.parametrize(
    ("later", "outcome"),
    [("bad", "no-effect"), ("skip", "cannot-tell"), ("cure", "moot")],
)
def test_a_revert_on_the_tip_is_called_no_cure_where_it_is_none(project, later, outcome):
    p = project("ok bad")
    commit(p.repo, "Later", again=f"{later}\n")
    p.recipe["source"]["bad"] = p.commits[1]
    p.recipe["build"]["steps"] = ['cat [as]* > "$PREFIX/state"']
    p.probe["command"] = (
        'cd "$PREFIX"; grep -q cure state && exit; grep -q bad state && exit 1;'
        " ! grep -q skip state || exit 125"
    )
    found = [(each["on"], each["outcome"]) for each in explained(p, "revert").found]
    assert found == [("bad end", "cures"), ("tip", outcome)]


def test_the_revert_of_a_fix_brings_the_fault_back(project):
    p = project("bad ok")
    p.recipe["source"] |= {"good": "main", "bad": p.commits[0]}
    found = explained(p, "revert", find="fix").found
    assert (found[0]["on"], found[0]["outcome"]) == ("good end", "breaks")


def test_dumped_files_are_converted_and_a_stage_with_none_is_left_out(project):
    p = project("ok bad")
    dump = '[ -z "$DUMP" ] || cp "$PREFIX/state" "$OUTPUT_DIR/kernel.bc"'
    p.probe["command"] = f"{dump}; {p.probe['command']}"
    stage = {"env": {"DUMP": "1"}, "files": "output/*.bc"}
    stages = [
        {"stage": "absent", "files": "cache/**/*.ll"},
        {"stage": "plain", **stage},
        {"stage": "converted", **stage, "convert": 'tr a-z A-Z < "$1"'},
    ]
    p.recipe["driver"] = {"ir": stages}
    found = {each["stage"]: each["diff"].splitlines()[-2:] for each in explained(p, "ir").found}
    assert found == {"plain": ["-ok", "+bad"], "converted": ["-OK", "+BAD"]}


def test_evidence_for_another_recipe_names_the_one_that_was_bisected(project):
    p = project("ok bad")
    assert cli(*p.arguments()).returncode == 0
    first, p.path = p.path, p.root / "other.yaml"
    p.probe["command"] = "true"
    run = cli("explain", *p.arguments())
    assert f"had the recipe {first}" in " ".join((run.stdout + run.stderr).split())


def test_a_mode_is_a_hunk_of_its_own_and_a_revert_follows_a_rename(tmp_path):
    repo, text = new_repo(tmp_path / "repo"), "".join(f"line {n}\n" for n in range(20))
    commit(repo, "Start", f=text)
    (repo / "f").chmod(0o755)
    changed = commit(repo, "Change", f=text.replace("line 3", "three"))
    git(repo, "mv", "f", "g")
    tip, clone = commit(repo, "Rename"), Clone(repo, tmp_path / "clone.git", {}, "")
    mode, line = hunks = hunks_of(clone, changed)
    assert "100644" in clone.git("ls-tree", with_hunks(clone, changed, [line]))
    assert "three" not in clone.text(with_hunks(clone, changed, [mode]), "f")
    assert clone.tree(with_hunks(clone, changed, hunks)) == clone.tree(changed)
    assert clone.text(reverted(clone, tip, changed), "g") == text.strip()


@given(st.integers(1, 30), st.sets(st.integers(0, 29), min_size=1, max_size=3))
def test_delta_debugging_finds_exactly_what_is_needed(size, needed):
    needed = {n % size for n in needed}
    assert smallest(range(size), lambda subset: needed <= set(subset)) == sorted(needed)


def test_each_subset_of_hunks_lands_where_it_belongs(tmp_path):
    repo = new_repo(tmp_path / "repo")
    commit(repo, "Start", f="x\nx\nx\ngone\nx\nx\nold\nx\n")
    changed = commit(repo, "Change", f="top\ntop\nx\nx\nx\nx\nx\nnew\nx\nend")
    clone = Clone(repo, tmp_path / "clone.git", {}, "")
    hunks = hunks_of(clone, changed)
    for mask in range(1, 16):
        top, gone, new, end = (bool(mask >> n & 1) for n in range(4))
        variant = with_hunks(clone, changed, [h for n, h in enumerate(hunks) if mask >> n & 1])
        words = ["top"] * 2 * top + ["x"] * 3 + ["gone"] * (not gone) + ["x"] * 2
        assert (
            clone.text(variant, "f").split()
            == [*words, "new" if new else "old", "x"] + ["end"] * end
        )


def test_the_device_info_of_two_drivers_is_compared(teaching, tmp_path):
    flags = ["--icd", teaching, "--against", POCL, "--only", "device", "--work-dir", tmp_path]
    rows = cli_json("explain", "--run", "clinfo -l | grep Portable", *flags)[1]["device"]
    found = {row["name"]: row for row in rows}
    assert found["CL_DEVICE_NAME"]["bad"] == "Teaching CPU"
    assert "cl_khr_fp64" in found["CL_DEVICE_EXTENSIONS, on one side only"]["good"]


def test_a_check_of_oclgrinds_that_aborts_does_not_stop_the_others(tmp_path, monkeypatch):
    reports = oclgrind._reports

    def aborting(probe, scratch, seconds, checks):
        if "uninitialised values" in checks:
            raise CannotError("it aborts")
        return reports(probe, scratch, seconds, checks)

    monkeypatch.setattr(oclgrind, "_reports", aborting)
    (tmp_path / "k.cl").write_text("kernel void k(global int *x) { x[0] = get_global_id(0); }")
    check = oclgrind.own_faults(bisector.load_probe(tmp_path / "k.cl"), tmp_path)
    assert (check["not_checked"], "race" in check["reports"]) == (["uninitialised values"], True)
    assert "could not look for uninitialised values" in oclgrind.verdict_on(check)


def test_the_kernels_own_code_is_told_from_the_built_ins():
    own = "define void @_pocl_fft_workgroup() {\n ret 2\n}"
    assert own_code(f"define float @sincos(float %x) {{\n ret 1\n}}\n{own}\n", ["fft"]) == own
    assert own_code("<ifft>:\n\tnop\n\n<fft>:\n\tret\n", ["fft"]) == "<fft>:\n\tret\n"


def test_an_uninitialised_value_is_seen_beside_a_built_in_that_takes_a_pointer(tmp_path):
    body = "float c, a[2]; a[0] = sincos(x[0], &c); x[get_global_id(0) + 1] = a[1] + c;"
    (tmp_path / "k.cl").write_text(f"kernel void k(global float *x) {{ {body} }}")
    check = oclgrind.own_faults(bisector.load_probe(tmp_path / "k.cl"), tmp_path)
    assert ("not_checked" in check, "Uninitialized" in check["reports"]) == (False, True)
