"""Go on from a guilty package to its source: to the commit, or to the packaging's changelog."""

from dataclasses import replace

from bisector.bisection import bisect
from bisector.history.versions import upstream_version
from bisector.model import Progress
from bisector.recipe import Overrides, load_recipe
from bisector.session.next_command import source_of_releases
from bisector.triaging.ending import Triage
from bisector.triaging.machine import Machine
from bisector.workspace.command_line import command_line
from bisector.workspace.options import Options

_MOST_CHANGELOG_LINES = 60


def with_the_source(
    found: Triage,
    machine: Machine,
    flags: Overrides,
    options: Options,
    progress: Progress,
    *,
    to_commit: bool,
) -> Triage:
    """`flags` has the probe, and may have the repository and the `debian` recipe's variables."""
    changed = [each for each in found.packages if each.good and each.bad and not each.only_needed]
    for package in changed:
        assert package.good
        assert package.bad
        if upstream_version(package.good) == upstream_version(package.bad):
            note = (
                f"Both packages of {package.name} are of the release "
                f"{upstream_version(package.good)}, so the packaging differs: its patches, its "
                "build options, or what it was built against."
            )
            changelog = _since(machine.manager.changelog(package.name), package.good)
            return replace(found, notes=(*found.notes, note), changelog=changelog)
        for name in (package.name.partition(":")[0], machine.installed[package.name].source):
            variables = {**flags.variables, "PACKAGE": name}
            recipe = load_recipe(
                "debian", Overrides(variables=variables, directory=flags.directory)
            )
            if source := source_of_releases(recipe, package.good, package.bad):
                ends = replace(flags, good=source.good, bad=source.bad, variables={})
                found = replace(found, next_command=command_line([source.recipe], ends))
                if to_commit:
                    commit = bisect(load_recipe(source.recipe, ends), options, progress)
                    found = replace(found, commit=commit)
                return found
    if to_commit:
        note = (
            "No shipped recipe builds this. Name one of yours with --set SOURCE_RECIPE=FILE, and "
            "its tags with --set 'TAG=v$UPSTREAM'."
        )
        return replace(found, notes=(*found.notes, note))
    return found


def _since(changelog: str, good: str) -> str | None:
    """Give the entries above that of the good version."""
    lines = changelog.splitlines()
    marks = (f"({good})", f" {good}")
    ends = (n for n, line in enumerate(lines) if marks[0] in line or line.endswith(marks[1]))
    return "\n".join(lines[: next(ends, len(lines))][:_MOST_CHANGELOG_LINES]).strip() or None
