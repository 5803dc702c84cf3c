"""Say what a build depends on, in terms that are the same on every machine that matches.

A build's key will not do for that, since it has paths and the times of files.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from bisector.building.build_plan import BuildPlan
from bisector.building.builds import Builds
from bisector.building.machine import versions
from bisector.recipe.named import digests
from bisector.text import fingerprint

_HASHED = "#"
"""Marks a value that is a hash, which a message does not show. Variables may hold secrets."""


def made_with(builds: Builds, commit: str) -> dict[str, str]:
    facts = {"the repairs": _hashed([repair.name for repair in builds.repairs_of(commit)])}
    for name, part in builds.targets.parts(commit).items():
        planner, settings = part.project.planner, part.plan.settings
        patches = [
            digests([p]) if isinstance(p, Path) else p
            for p in planner.patches(part.commit, part.plan)
        ]
        source = part.project.history.tree(part.commit), digests(settings.files_for(part.commit))
        own = {"the source": _hashed(source), "the set of patches": _hashed(patches)}
        own |= _facts_of(part.plan)
        facts |= {f"{label} of {name}" if name else label: value for label, value in own.items()}
    return facts


def first_difference(there: Mapping[str, str], here: Mapping[str, str]) -> str | None:
    """Say what differs first, as a reason for not using a build."""
    for label in {**here, **there}:
        theirs, ours = there.get(label, "not set"), here.get(label, "not set")
        if theirs == ours:
            continue
        if _HASHED in (theirs[:1], ours[:1]):
            return f"{label[:200]} is not the same here"
        return f"{label[:200]} was {theirs[:200]}, and is {ours} here"
    return None


def library_hash(path: str) -> str:
    return digests([Path(path)])[0] if Path(path).is_file() else "missing"


@cache
def _facts_of(plan: BuildPlan) -> dict[str, str]:
    settings = plan.settings
    variables = {**settings.recipe.variables, **settings.era_variables}
    del variables["RECIPE_DIR"]
    steps = settings.spec.steps, settings.spec.env, settings.recipe.spec.source.submodules
    facts = {
        "the recipe's build": _hashed(steps),
        "the recipe's list of variables": _hashed(variables),
        "the toolchain": plan.toolchain.name,
        "the toolchain's list of packages": _hashed([lock.name for lock in plan.locks]),
    }
    tools = versions(plan.required, plan.system, plan.env.get("PATH"))
    facts |= {Path(tool).name: version for tool, version in tools.items()}
    facts |= {f"${name}": _hashed(value) for name, value in settings.inherited.items()}
    for file, digest in zip(settings.files, digests(settings.files), strict=True):
        label = f"the file {file.name}"
        facts[label] = _hashed([facts.get(label), digest])
    return facts


def _hashed(value: object) -> str:
    return _HASHED + fingerprint(value)[:16]
