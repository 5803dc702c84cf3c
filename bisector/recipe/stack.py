"""Read a recipe's `stack` into one recipe for each project, in the order of building."""

import os
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from bisector.errors import InputError
from bisector.recipe.document import Document
from bisector.recipe.extends import find_recipe, read_recipe
from bisector.recipe.fields import suggest, validate
from bisector.recipe.load import Overrides, Recipe
from bisector.recipe.named import expand
from bisector.recipe.schema import RecipeSpec

_SELF = "self"


@dataclass(frozen=True)
class StackMember:
    """One project of a stack. The recipe's own has the empty name."""

    recipe: Recipe
    needs: tuple[str, ...]
    """All that it is built against, in the order of building."""
    at: dict[str, tuple[str, str]]
    """`good` and `bad`, or `follow`, or `at`: the revision, and where it was given."""


def members(recipe: Recipe) -> dict[str, StackMember]:
    """Give each project by its name, in an order in which they can be built."""
    stack, document = recipe.spec.stack, recipe.document
    for name in recipe.overrides.pins.keys() - stack.keys():
        cure = suggest(name, [*stack]) if stack else "it has no `stack`"
        raise InputError(f"--pin: {document.name} has no project {name}; {cure}")
    direct: dict[str, list[str]] = {}
    for name, spec in stack.items():
        for need in set(spec.needs or ()) - {*stack, _SELF}:
            problem = f"there is no project `{need}`; {suggest(need, [*stack, _SELF])}"
            document.fail(("stack", name, "needs"), problem)
        given = list(direct) if spec.needs is None else spec.needs
        direct[name] = ["" if need == _SELF else need for need in given]
    try:
        above = {""}
        for name in TopologicalSorter(direct).static_order():
            if above.intersection(direct.get(name, ())):
                above.add(name)
        direct[""] = [name for name in stack if name not in above]
        order = list(TopologicalSorter(direct).static_order())
    except CycleError:
        document.fail(("stack",), "`needs` goes round in a circle; remove one")
    found: dict[str, StackMember] = {}
    for name in order:
        every = {*direct[name], *(far for need in direct[name] for far in found[need].needs)}
        needs = tuple(other for other in order if other in every)
        found[name] = _member(recipe, name, needs) if name else StackMember(recipe, needs, {})
    return found


def _member(parent: Recipe, name: str, needs: tuple[str, ...]) -> StackMember:
    spec = parent.spec.stack[name]
    at = ("stack", name)
    values = parent.variables
    shared = {key: value for key, value in values.items() if key != "RECIPE_DIR"}
    lines = {key[2:]: line for key, line in parent.document.lines.items() if key[:2] == at}
    document = Document(parent.document.name, {"vars": shared}, lines)
    if spec.recipe:
        where = parent.document.where(*at, "recipe")
        document = read_recipe(find_recipe(spec.recipe, parent.document.home(*at, "recipe"), where))
    data, places = dict(document.data), dict(document.lines)
    if spec.build:
        data["build"] = parent.document.data["stack"][name]["build"]
        places = {key: line for key, line in places.items() if key[:1] != ("build",)}
        places["build",] = parent.document.place((*at, "build"))
        places |= {key: line for key, line in lines.items() if key[:1] == ("build",)}
    if repo := expand(spec.repo or "", values):
        typed = repo in parent.overrides.variables.values() and os.path.isdir(repo)
        source = data["source"] if isinstance(data.get("source"), dict) else {}
        kept = {k: v for k, v in source.items() if k == "submodules"}
        data["source"] = {"repo": os.path.abspath(repo) if typed else repo, **kept}
        places["source", "repo"] = parent.document.place((*at, "repo"))
    document = Document(document.name, data, places)
    own = validate(RecipeSpec, document)
    variables = {key: value for key, value in shared.items() if key in own.vars}
    variables |= {key: expand(value, values) for key, value in spec.vars.items()}
    recipe = replace(parent, spec=own, document=document, overrides=Overrides(variables=variables))
    if pin := parent.overrides.pins.get(name):
        good, dots, bad = pin.partition("..")
        ends = {"good": good, "bad": bad} if dots else {"at": pin}
        return StackMember(recipe, needs, {key: (text, "--pin") for key, text in ends.items()})
    for keys in (("good", "bad"), ("follow",), ("at",)):
        texts = {key: expand(getattr(spec, key) or "", values) for key in keys}
        if all(texts.values()):
            given = {key: (text, parent.document.where(*at, key)) for key, text in texts.items()}
            return StackMember(recipe, needs, given)
        if any(texts.values()):
            parent.document.fail(at, "`good` and `bad` go together; give both")
    cure = "give `at`, `follow`, or `good` and `bad`"
    raise InputError(f"{parent.document.where(*at)}: {name} has no commit; {cure}")
