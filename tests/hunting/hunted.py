"""A history whose commits say what each probe, or each test of a suite, does."""

import bisector
from tests.helpers import PYTHON, commit, git

# The word in a probe's own file says what it does.
PROBE = """read word < "$PREFIX/$1"
echo x >> "$RECIPE_DIR/runs-$1"; n=$(wc -l < "$RECIPE_DIR/runs-$1")
case $word in
ok) ;; skip) exit 125;; crash) kill -SEGV $$;;
[0-9]*) echo "speed $(( word * 10 + n % 3 ))";;
*) echo "error: $word"; exit 1;;
esac"""

SUITE = """import os, pathlib
words = dict(w.split("=") for w in open(os.environ["PREFIX"] + "/suite").read().split())
only = os.environ.get("ONLY_TEST")
print(only, file=open("asked", "a"))
tags = {"ok": "", "fail": "<failure/>", "skip": "<skipped/>"}
cases = [f'<testcase classname="piglit.api_" name="{name}">{tags[word]}</testcase>'
         for name, word in words.items() if only in (None, f"piglit.api_.{name}")]
cases.append('<testcase name="always"/>')
results = f"<testsuite>{''.join(cases)}</testsuite>"
pathlib.Path(os.environ["OUTPUT_DIR"], "r.xml").write_text(results)
"""


class Hunted:
    def __init__(self, p, **words):
        self.p, self.count = p, 0
        (p.root / "probe").write_text(PROBE)
        p.recipe["source"] = {"repo": "repo"}
        p.recipe["build"]["steps"] = ["! grep broken state", 'cp * "$PREFIX"']
        p.recipe["probes"] = {name: {"command": f"sh probe {name}"} for name in words}
        if "speed" in words:
            p.recipe["probes"]["speed"]["metric"] = {"pattern": r"speed (\d+)", "better": "higher"}
        if "suite" in words:
            (p.root / "suite.py").write_text(SUITE)
            p.recipe["probes"]["suite"] = {"command": f"{PYTHON} -S suite.py", "junit": "r.xml"}
        self.change(**words)

    def branch(self, name):
        git(self.p.repo, "checkout", "-qB", name, "main")

    def change(self, **words):
        """One commit, between two harmless ones."""
        made = []
        for files in ({}, words, {}):
            self.count += 1
            texts = {name: f"{word}\n" for name, word in files.items()}
            made.append(
                commit(self.p.repo, f"Change {self.count}", number=str(self.count), **texts)
            )
        return made[1]

    def night(self, budget=None, **keywords):
        options = bisector.Options(self.p.work, budget=budget)
        return bisector.hunt(self.p.load(), options, **keywords)

    def news(self):
        night = self.night()
        assert not night.problems
        assert not night.machine_changes
        found = [("+", r) for r in night.regressions] + [("-", r) for r in night.fixes]
        return {(sign + (r.test or r.probe), r.result.culprit) for sign, r in found}
