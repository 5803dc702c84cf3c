import pytest

from bisector import InputError, Overrides, load_recipe
from bisector.recipe.stack import members

RECIPE = "build: {steps: make}\nprobes: {check: {command: ./check}}\n"


def member(tmp_path, text, inner=RECIPE):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/recipe.yaml").write_text(inner)
    (tmp_path / "recipe.yaml").write_text(RECIPE + text)
    return members(load_recipe(tmp_path / "recipe.yaml"))["lib"].recipe


@pytest.mark.parametrize("project", ["*lib", "{<<: *lib}"])
def test_a_project_may_come_from_an_anchor(tmp_path, project):
    anchor = "{recipe: inner/recipe.yaml, repo: ., at: v1, build: {steps: make, patches: a}}"
    text = f"x-lib: &lib {anchor}\nstack: {{lib: {project}}}\n"
    recipe = member(tmp_path, text, inner="build: {steps: make, patches: b}")
    assert recipe.origin == tmp_path
    assert recipe.document.home("build", "patches") == tmp_path


def test_a_projects_repo_replaces_an_empty_source(tmp_path):
    text = "stack: {lib: {recipe: inner/recipe.yaml, repo: ., at: v1}}\n"
    assert member(tmp_path, text, inner=f"{RECIPE}source:\n").origin == tmp_path


@pytest.mark.parametrize(
    ("stack", "pins", "message"),
    [
        ("{}", {"lib": "v1"}, "--pin: .* has no project lib; it has no `stack`"),
        ("{lib: {recipe: pocl}}", {"lb": "v1"}, "did you mean `lib`"),
        ("{a: {recipe: pocl, needs: b}, b: {recipe: pocl}}", {}, r"yaml:3: .* in a circle"),
    ],
)
def test_a_stack_that_cannot_be_put_together(tmp_path, stack, pins, message):
    (tmp_path / "recipe.yaml").write_text(f"{RECIPE}stack: {stack}")
    with pytest.raises(InputError, match=message):
        members(load_recipe(tmp_path / "recipe.yaml", Overrides(pins=pins)))
