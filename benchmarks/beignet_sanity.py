"""Check that the commit which mends a silently broken Beignet is not blamed for what it uncovers.

    python -m benchmarks.beignet_sanity FOLDER [CASE ...]

Debian no longer serves Beignet's source. So the history is that of `beignet_stand_in`, a small
compiler on Clang's libraries which has the constructs that stop or spoil a build of Beignet 1.2.
The toolchain, the build script and the probes are those of the shipped recipe.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

from bisector.shipped_files import shipped_recipes

BACK_END = "backend/src/llvm/llvm_gen_backend.cpp"
PROGRAM = "backend/src/program.cpp"
GUILTY = "Contract multiplies and adds"
HISTORY = [
    # A subject, a tag, a file, and the texts that are replaced in it.
    ("Let Clang build it", "sound", PROGRAM, {"1.0d": "1.0", "names[n]": "names[1]"}),
    ("Name a parameter after the member", "broken", BACK_END, {"isRead": "isLoad"}),
    ("Reword a comment", "", PROGRAM, {"The entry point": "The function"}),
    (GUILTY, "", PROGRAM, {"contract = false": "contract = true"}),
    ("Rename a variable", "", PROGRAM, {"room": "capacity"}),
    (
        "Mend the miscompilation",
        "",
        BACK_END,
        {"<bool isLoad,": "<bool IsLoad,", "isLoad = isLoad": "isLoad = IsLoad"},
    ),
    ("Rename a constant", "bad", PROGRAM, {"double one": "double unit"}),
]
GCC = "$CONDA_PREFIX/x86_64-conda-linux-gnu"
GCC_LIBRARIES = "$CONDA_PREFIX/lib/gcc/x86_64-conda-linux-gnu/7.5.0"
CLANG = (
    f"clang++ -D_GLIBCXX_USE_CXX11_ABI=0 -Qunused-arguments --sysroot={GCC}/sysroot "
    f"-isystem {GCC}/include/c++/7.5.0 -isystem {GCC}/include/c++/7.5.0/x86_64-conda-linux-gnu "
    f"-B{GCC_LIBRARIES} -L{GCC_LIBRARIES} -B{GCC}/bin"
)
NO_MAD = """\
import runpy


def probe(library):
    shipped = runpy.run_path({file!r})
    return "mad(" not in shipped["_assembly"](library, 0x0412, shipped["MULTIPLY_ADD"])
"""


def write_history(repo: Path) -> None:
    def git(*words: str) -> None:
        identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org"]
        subprocess.run(["git", "-C", repo, *identity, *words], check=True)

    shutil.copytree(Path(__file__).with_name("beignet_stand_in"), repo)
    git("init", "-qb", "main")
    git("add", "-A")
    git("commit", "-qm", "Start")
    git("tag", "start")
    for subject, tag, file, replacements in HISTORY:
        text = (repo / file).read_text()
        for old, new in replacements.items():
            assert old in text, f"{file} lacks {old!r}"
            text = text.replace(old, new)
        (repo / file).write_text(text)
        git("commit", "-qam", subject)
        if tag:
            git("tag", tag)


def cases(folder: Path) -> dict[str, tuple[str, dict[str, Any]]]:
    """Give each case's good end, and what its recipe changes in the shipped one."""
    shipped = shipped_recipes()["beignet"]
    build = yaml.load(shipped.read_text(), yaml.BaseLoader)["build"]
    conda = build["toolchains"][0]
    with_clang = {"toolchains": [conda | {"env": conda["env"] | {"CXX": CLANG}}]}
    unpatched = with_clang | {"eras": [era for era in build["eras"] if "patches" not in era]}
    script = folder / "no_mad.py"
    script.write_text(NO_MAD.format(file=str(shipped.with_name("beignet") / "compile.py")))
    by_absence = {"precision-assembly": {"python": str(script), "compile-only": True}}
    uncured = {"build": unpatched, "probes": by_absence}
    return {
        "shipped": ("start", {}),
        "clang-with-the-patch": ("sound", {"build": with_clang}),
        "only-sanity": ("sound", uncured),
        "only-sanity-from-a-broken-end": ("broken", uncured),
        "unprotected": ("sound", uncured | {"sanity": "none"}),
    }


def main() -> None:
    folder, chosen = Path(sys.argv[1]).resolve(), sys.argv[2:]
    repo = folder / "repo"
    if not repo.exists():
        write_history(repo)
    all_right = True
    for name, (good, changes) in cases(folder).items():
        if chosen and name not in chosen:
            continue
        recipe = folder / f"{name}.yaml"
        recipe.write_text(yaml.safe_dump({"extends": "beignet", **changes}))
        command = [sys.executable, "-m", "bisector", "bisect", str(recipe), "--json"]
        command += ["--repo", str(repo), "--good", good, "--bad", "bad"]
        command += ["--probe", "precision-assembly", "--work-dir", str(folder / "work")]
        result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
        culprit = result.get("culprit")
        subject = result["commits"][culprit]["subject"] if culprit else None
        print(f"{name}: {result['status']}, {subject}", flush=True)
        # The last case is the control. It shows that the history does mislead a search.
        all_right &= (subject == GUILTY) == (name != "unprotected")
    sys.exit(not all_right)


if __name__ == "__main__":
    main()
