"""One night's work, from the fetch to the notification."""

import json
import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bisector.errors import SetupError
from bisector.history import Clone
from bisector.hunting.dashboard import dashboard
from bisector.hunting.follow import Follower
from bisector.hunting.junit import junit_xml
from bisector.hunting.lists import read_lists
from bisector.hunting.locate import locate
from bisector.hunting.news import Night, Tonight
from bisector.hunting.runs import OutOfTime
from bisector.hunting.state import State, Track
from bisector.model import Progress
from bisector.process import OWNER, Limits, run_process
from bisector.recipe import Recipe, typed_probe
from bisector.recipe.schema import DriverSpec
from bisector.session import Options
from bisector.session.bench import Bench
from bisector.session.health import WedgedError
from bisector.session.span import tip_of
from bisector.session.workspace import Workspace, open_workspace
from bisector.storage import write_whole
from bisector.text import counted, short

_BUILD = "(build)"
_NOTIFYING = Limits(300, 1_000_000)


def hunt(
    recipe: Recipe,
    options: Options | None = None,
    progress: Progress | None = None,
    *,
    html: Path | None = None,
    junit: Path | None = None,
    notify: str | None = None,
    deliver: Callable[[Night], None] | None = None,
) -> Night:
    """Test the tip with every probe, and bisect what has changed since the last call.

    Each finding is in the result of one call. With `deliver`, it is in every result until that has
    been called with it and has returned. Raises BisectError if the night cannot begin.
    """
    chosen = recipe.overrides.probe is not None or recipe.overrides.run is not None
    recipes = [recipe] if chosen else [recipe.with_probe(name) for name in recipe.spec.probes]
    lists = read_lists(recipe)
    recipes = [each for each in recipes if not lists.skipped(each.probe.name, whole=True)]
    with (
        open_workspace(recipe, options, progress) as space,
        closing(State(space.work / "hunt.sqlite")) as state,
    ):
        space.builder.trees = {name for each in recipes for name in each.trees}
        tonight = Tonight(tip_of(recipe, space.history))
        state.begin(tonight.tip)
        _check_the_source(space, tonight)
        try:
            if _tip_builds(space, state, tonight):
                followers = [Follower(space, each, state, lists, tonight) for each in recipes]
                for follower in sorted(followers, key=lambda each: each.priority):
                    _follow(follower, tonight)
                if not tonight.problems and all(r["outcome"] == "skip" for r in tonight.outcomes):
                    tonight.problems.append("every probe was skipped")
        except OutOfTime:
            tonight.problems.append("the budget ran out; the next night goes on from here")
        except SetupError as error:
            tonight.problems.append(str(error))
        page = html or space.work / "dashboard.html"
        night = Night(
            state.night,
            tonight.tip,
            **Night.news(state.findings(unless="reported")),
            problems=tuple(tonight.problems),
            outcomes=tuple(tonight.outcomes),
            metrics=tonight.metrics,
            notes=tuple(tonight.notes),
            builds=space.builder.made,
            runs=space.runs,
            seconds=space.clock.seconds,
            dashboard=str(page.absolute()),
        )
        state.end(night.status)
        write_whole(page, dashboard(state, recipe.name))
        if junit:
            write_whole(junit, junit_xml(night, recipe.name))
        night = _notify(space, state, night, notify)
        if deliver:
            deliver(night)
        state.mark_all("reported")
        return night


def _follow(follower: Follower, tonight: Tonight) -> None:
    """One probe's trouble need not cost the others their night."""
    try:
        follower.run()
    except WedgedError:
        raise
    except SetupError as error:
        tonight.problems.append(str(error))


def _check_the_source(space: Workspace, tonight: Tonight) -> None:
    history, branch = space.history, space.recipe.spec.source.branch or "HEAD"
    if history.stale:
        tonight.problems.append(f"could not fetch, so this tip may be old: {history.stale}")
    if isinstance(history, Clone) and history.local:
        behind = history.local.maybe("rev-list", "--count", f"{branch}..{branch}@{{upstream}}")
        if behind not in (None, "0"):
            commits = counted(int(behind or 0), "commit")
            tonight.notes.append(
                f"Warning: {branch} in {history.name} is {commits} behind its upstream. A hunt "
                "only reads that clone; pull there, or give the URL as the repository."
            )


def _tip_builds(space: Workspace, state: State, tonight: Tonight) -> bool:
    """A tip that does not is bisected, once, like any other failure."""
    tip, track = tonight.tip, state.tracks(_BUILD).get("")
    failure = (build := space.built(tip, clean=True)).failure
    if failure is None or track:
        track = track or Track(_BUILD, "", tip, tip)
        track.last = track.last if failure else tip
        state.keep(track)
        state.cell(track, "fail" if failure else "pass")
    if failure is None:
        if track:
            state.shut(track, "broken")
        return True
    tonight.problems.append(f"{short(tip)} does not build: {failure.detail} (log: {build.log})")
    if track and track.last != tip and not state.is_open(track, "broken"):
        spec = space.recipe.spec.model_copy(update={"driver": DriverSpec()})
        bench = Bench(space, replace(space.recipe, spec=spec, probe=typed_probe("true")))
        result = locate(bench, track.last, tip, None, fix=False, likely=[])
        state.add(track, "broken", result.to_json())
    return False


def _notify(space: Workspace, state: State, night: Night, typed: str | None) -> Night:
    """What a failed notification held goes into the next one."""
    recipe = space.recipe
    command, owed = typed or recipe.spec.hunt.notify, state.findings(unless="notified")
    message = replace(night, **Night.news(owed))
    if command and message.status != "quiet":
        home = Path.cwd() if typed else recipe.document.home("hunt", "notify")
        file, log = space.work / "logs" / "notify.json", space.work / "logs" / "notify.log"
        write_whole(file, json.dumps(message.to_json()))
        env = {**os.environ, **recipe.variables, "RECIPE_DIR": str(home), OWNER: str(space.work)}
        shell = ["/bin/sh", "-c", 'exec /bin/sh -c "$1" < "$2"', "sh", command, str(file)]
        if run_process(shell, cwd=home, env=env, log=log, limits=_NOTIFYING).status != 0:
            note = f"The notification failed, and is tried again next night; see {log}."
            return replace(night, notes=(*night.notes, note))
    state.mark_all("notified")
    return night
