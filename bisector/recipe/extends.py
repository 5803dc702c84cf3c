"""Find a recipe, and merge it with the one that it extends."""

import os
from pathlib import Path
from typing import Any

from bisector.errors import InputError
from bisector.recipe.document import Document, Location, read_document
from bisector.recipe.fields import suggest
from bisector.recipe.named import expand
from bisector.shipped_files import shipped_recipes

_MOST_BASES = 8
"""No real chain of `extends` is longer than this, so a longer one is taken to be a circle."""
_VARIABLES = {("vars",), ("build", "env"), ("driver", "env")}
_MERGED = {(), ("source",), ("build",), ("driver",), ("limits",), ("probes",), *_VARIABLES}
_MERGED |= {
    ("build", "tools"),
    ("build", "bounds"),
    ("driver", "workarounds"),
    ("hunt",),
    ("stack",),
}
"""These are merged key by key. Anything else, a list or one probe, is replaced whole."""


def find_recipe(name: str, base: Path, where: str, *, besides: Path | None = None) -> Path:
    """Find the file `name`, or else the shipped recipe called NAME or `recipes/NAME.yaml`.

    The file `besides` is passed over, so that a recipe can extend a shipped one of the same name.
    """
    path = base / os.path.expanduser(name)
    if os.path.exists(path) and not os.path.isdir(path) and path.resolve() != besides:
        return path
    shipped = shipped_recipes()
    short = name.removeprefix("./").removeprefix("recipes/")
    if short in shipped or (short != name and short.removesuffix(".yaml") in shipped):
        return shipped[short.removesuffix(".yaml")]
    cure = suggest(Path(name).stem, [*shipped])
    raise InputError(f"{where}: there is no recipe file {name}, and no such shipped recipe; {cure}")


def read_recipe(path: Path, depth: int = 0) -> Document:
    """Read a recipe, merged with all that it extends.

    The document records the file of each value, since a relative path starts from that file.
    """
    own = read_document(path)
    name = own.data.get("extends")
    if not isinstance(name, str):
        return own
    if depth == _MOST_BASES:
        own.fail(("extends",), "`extends` goes round in a circle; name a recipe that does not")
    found = find_recipe(name, path.parent, own.where("extends"), besides=path.resolve())
    base = read_recipe(found, depth + 1)
    source = own.data.get("source")
    if "probes" in own.data or (isinstance(source, dict) and source.keys() & {"good", "bad"}):
        base.data.pop("regressions", None)  # This recipe asks a question of its own.
    lines = base.lines | own.lines
    return Document(own.name, _merge(base, own, base.data, own.data, ()), lines)


def _merge(base: Document, own: Document, under: Any, over: Any, at: Location) -> Any:
    """Merge the values at one location. `under` is from `base`, and `over` from `own` wins."""
    project = len(at) == 2 and at[0] == "stack"
    if not (at in _MERGED or project) or not isinstance(over, dict):
        return over
    under = under if isinstance(under, dict) else {}
    # The first probe is the default, so the extending recipe's probes go first.
    merged: dict[str, object] = dict.fromkeys(over if at == ("probes",) else ())
    for key in [*under, *over]:
        giver, value = (own, over[key]) if key in over else (base, under[key])
        if at in _VARIABLES and isinstance(value, str):
            value = expand(value, {"RECIPE_DIR": str(giver.home(*at, key))})
        merged[key] = _merge(base, giver, under.get(key), value, (*at, key))
    return merged
