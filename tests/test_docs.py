import re
from pathlib import Path

import pytest

import bisector
from tests.helpers import run_probe

PAGES = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", Path(page).read_text(), re.DOTALL)


@pytest.mark.parametrize("text", blocks("docs/recipes.md", "yaml") + blocks("README.md", "yaml"))
def test_the_recipes_load(tmp_path, text):
    (tmp_path / "recipe.yaml").write_text(text)
    (tmp_path / "fails.cl").write_text("kernel void f(global int *x) { *x = 1; }")
    assert bisector.load_recipe(tmp_path / "recipe.yaml").spec.build.steps


def test_the_probes_run(tmp_path):
    (tmp_path / "kernel.yaml").write_text(*blocks("docs/probes.md", "yaml"))
    (tmp_path / "scale.cl").write_text(
        "kernel void scale(global const float *x, global float *y, float factor)\n"
        "{ y[get_global_id(0)] = factor * x[get_global_id(0)]; }"
    )
    (tmp_path / "scale.py").write_text("def expected(x, factor): return factor * x")
    (tmp_path / "api.py").write_text(*blocks("docs/probes.md", "python"))
    (tmp_path / "python.yaml").write_text("python: api.py")
    assert all(run_probe(tmp_path / f"{name}.yaml").symptom.passed for name in ("kernel", "python"))


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        text = (page.parent / file if file else page).read_text()
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
        ]
