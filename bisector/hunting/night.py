"""One night's work, from the fetch to the notification."""

import json
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from bisector.building.builds import Builds
from bisector.errors import SetupError
from bisector.history import Clone
from bisector.hunting.branches import branch_name, database_of
from bisector.hunting.dashboard import dashboard
from bisector.hunting.database import HuntDatabase
from bisector.hunting.finding_pages import FindingPages
from bisector.hunting.junit import junit_xml
from bisector.hunting.news import Night
from bisector.hunting.probe_night import ProbeNight
from bisector.hunting.probes import (
    bisect_the_build,
    build_failure,
    every_probe,
    finish,
    run_probes,
    workspace_for,
)
from bisector.hunting.records import BUILD, Invocation
from bisector.hunting.runs import OutOfTime
from bisector.hunting.track import Track
from bisector.layout import InWork
from bisector.model import Progress
from bisector.outputs.sharing import publish, shareable
from bisector.process import OWNER, Limits, run_process
from bisector.recipe import Recipe
from bisector.recipe.lists import read_lists
from bisector.testing.revisions import tip_of
from bisector.text import counted
from bisector.toolchains.provisioner import FetchError
from bisector.workspace.ending import flags_to_store
from bisector.workspace.options import Options
from bisector.workspace.workspace import Workspace

_NOTIFYING = Limits(300, 1_000_000)
"""The seconds and the bytes of log that `notify` gets, so that a stuck one cannot hold the hunt."""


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

    Each change is reported by one call only. With `deliver`, a change counts as reported only once
    `deliver` has been given it and has returned. Raises BisectError if the night cannot begin.
    """
    lists = read_lists(recipe.spec.hunt, recipe.document)
    recipes = every_probe(recipe, lists)
    with workspace_for(recipe, recipes, options, progress) as space, ExitStack() as exits:
        tip = tip_of(recipe, space.history)
        path = database_of(space, tip, claim=True)
        database = exits.enter_context(closing(HuntDatabase(path)))
        flags = flags_to_store(recipe.overrides)
        database.begin_night(tip, Invocation(flags, recipe.spec.source.branch, space.options.host))
        is_the_first = path.name == InWork.FIRST_HUNT
        page = html or (
            space.work / InWork.DASHBOARD if is_the_first else path.with_suffix(".html")
        )
        night = Night(tip, database.night, dashboard=str(page.absolute()))
        _warn_if_behind(space, night)
        try:
            # Older commits get the tip's toolchain too, so that only the code differs from it.
            builds = space.builds.for_range(tip, tip)
            if _tip_builds(space, builds, database, night):
                probes = [ProbeNight(space, builds, one, database, lists, night) for one in recipes]
                run_probes(sorted(probes, key=lambda probe: probe.priority), night)
        except OutOfTime:
            night.problems.append("the budget ran out; the next night goes on from here")
        except FetchError:
            raise
        except SetupError as error:
            night.problems.append(str(error))
        finish(night, space)
        # This includes what an interrupted night found.
        night.changes, night.machine_changes = database.news(not_yet="reported")
        every_change, _ = database.news()
        night.open_regressions = [change for change in every_change if change.is_open]
        database.end_night(night.status)
        title = f"{recipe.name}, {branch_name(space)}".removesuffix(", HEAD")
        publish(page, dashboard(database, title, FindingPages(space, page)))
        if junit:
            publish(junit, junit_xml(night, recipe.name))
        _notify(space, database, night, notify)
        if deliver:
            deliver(night)
        database.mark_all("reported")
        return night


def _warn_if_behind(space: Workspace, night: Night) -> None:
    history = space.history
    branch = space.recipe.spec.source.branch or "HEAD"
    if isinstance(history, Clone) and history.local:
        behind = history.local.maybe("rev-list", "--count", f"{branch}..{branch}@{{upstream}}")
        if behind and behind != "0":
            commits = counted(int(behind), "commit")
            night.notes.append(
                f"Warning: {branch} in {history.name} is {commits} behind its upstream. A hunt "
                "only reads that clone; pull there, or give the URL as the repository."
            )


def _tip_builds(space: Workspace, builds: Builds, database: HuntDatabase, night: Night) -> bool:
    """Build the tip. A failure is bisected once, if an earlier tip did build."""
    track = database.tracks(BUILD).get("")
    if failure := build_failure(space, builds, night.tip):
        night.problems.append(failure)
        if track:
            database.set_cell(track, "fail")
            is_new = track.last != night.tip and not database.has_open(track, "broken")
            if is_new and (change := bisect_the_build(space, builds, night, track.last)):
                database.add_news(track, change)
        return False
    track = track or Track.starting_at(night.tip, BUILD)
    track.advance({}, night.tip)
    database.save(track)
    database.set_cell(track, "pass")
    database.close_news(track, "broken")
    return True


def _notify(space: Workspace, database: HuntDatabase, night: Night, typed: str | None) -> None:
    """Run the `notify` command. If it fails, its news goes into the next notification too."""
    recipe = space.recipe
    command = typed or recipe.spec.hunt.notify
    changes, machine_changes = database.news(not_yet="notified")
    message = replace(night, changes=changes, machine_changes=machine_changes)
    if command and message.status != "quiet":
        home = Path.cwd() if typed else recipe.document.home("hunt", "notify")
        file = space.work / InWork.LOGS / "notify.json"
        log = space.work / InWork.LOGS / "notify.log"
        publish(file, json.dumps(shareable(message.to_json())) + "\n")
        env = {**os.environ, **recipe.variables, "RECIPE_DIR": str(home), OWNER: str(space.work)}
        shell = ["/bin/sh", "-c", 'exec /bin/sh -c "$1" < "$2"', "sh", command, str(file)]
        if run_process(shell, cwd=home, env=env, log=log, limits=_NOTIFYING).status != 0:
            night.notes.append(
                f"The notification failed, and is tried again next night; see {log}."
            )
            return
    database.mark_all("notified")
