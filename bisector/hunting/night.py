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
from bisector.hunting.branches import FIRST, branch_name, database_of
from bisector.hunting.dashboard import dashboard
from bisector.hunting.database import HuntDatabase
from bisector.hunting.finding_pages import FindingPages
from bisector.hunting.junit import junit_xml
from bisector.hunting.locate import locate_broken_build
from bisector.hunting.news import Night, Record
from bisector.hunting.night_log import NightLog
from bisector.hunting.probe_night import ProbeNight
from bisector.hunting.probes import every_probe, workspace_for
from bisector.hunting.records import BUILD, FAULTS, CodeChange, Invocation
from bisector.hunting.runs import OutOfTime
from bisector.hunting.track import Track
from bisector.model import Progress
from bisector.process import OWNER, Limits, run_process
from bisector.recipe import Recipe
from bisector.recipe.lists import read_lists
from bisector.session import Options
from bisector.span import Span
from bisector.storage import write_whole
from bisector.testing.health import WedgedError
from bisector.testing.revisions import tip_of
from bisector.text import counted, short
from bisector.toolchains.provisioner import FetchError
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
        log = NightLog(tip_of(recipe, space.history))
        path = database_of(space, log.tip, claim=True)
        database = exits.enter_context(closing(HuntDatabase(path)))
        invocation = Invocation(recipe.overrides, recipe.spec.source.branch, space.options.host)
        database.begin_night(log.tip, invocation)
        _check_the_source(space, log)
        try:
            # Older commits get the tip's toolchain too, so that only the code differs from it.
            builds = space.builds.for_range(log.tip, log.tip)
            builds.targets.require_buildable(log.tip)
            if _tip_builds(space, builds, database, log):
                probes = [ProbeNight(space, builds, each, database, lists, log) for each in recipes]
                _run_probes(probes, log)
        except OutOfTime:
            log.problems.append("the budget ran out; the next night goes on from here")
        except FetchError:
            raise
        except SetupError as error:
            log.problems.append(str(error))
        page = html or space.work / f"dashboard{'' if path.name == FIRST else f'-{path.stem}'}.html"
        night = Night(
            database.night,
            log.tip,
            **Night.news(database.news(not_yet="reported")),
            problems=tuple(log.problems),
            outcomes=tuple(log.outcomes),
            metrics=log.metrics,
            notes=tuple(log.notes),
            builds=space.builder.made,
            runs=space.runs,
            seconds=space.clock.seconds,
            dashboard=str(page.absolute()),
            open_regressions=_open_regressions(database),
        )
        database.end_night(night.status)
        title = f"{recipe.name}, {branch_name(space)}".removesuffix(", HEAD")
        write_whole(page, dashboard(database, title, FindingPages(space, page)))
        if junit:
            write_whole(junit, junit_xml(night, recipe.name))
        night = _notify(space, database, night, notify)
        if deliver:
            deliver(night)
        database.mark_all("reported")
        return night


def _run_probes(probes: list[ProbeNight], log: NightLog) -> None:
    for probe in sorted(probes, key=lambda each: each.priority):
        try:
            probe.run()
        except WedgedError:
            raise
        except SetupError as error:  # the other probes may still work
            log.problems.append(str(error))
    if not log.problems and all(outcome["outcome"] == "skip" for outcome in log.outcomes):
        log.problems.append("every probe was skipped")


def _open_regressions(database: HuntDatabase) -> tuple[Record, ...]:
    return tuple(
        {
            "probe": item.change.probe,
            "test": item.change.test,
            "culprit": item.change.result.culprit,
            "night": item.night,
        }
        for item in database.news()
        if item.kind in FAULTS and item.closed is None and isinstance(item.change, CodeChange)
    )


def _check_the_source(space: Workspace, log: NightLog) -> None:
    """Say so if the tip may not be the latest commit."""
    history = space.history
    branch = space.recipe.spec.source.branch or "HEAD"
    if history.stale:
        log.problems.append(f"could not fetch, so this tip may be old: {history.stale}")
    if isinstance(history, Clone) and history.local:
        behind = history.local.maybe("rev-list", "--count", f"{branch}..{branch}@{{upstream}}")
        if behind and behind != "0":
            commits = counted(int(behind), "commit")
            log.notes.append(
                f"Warning: {branch} in {history.name} is {commits} behind its upstream. A hunt "
                "only reads that clone; pull there, or give the URL as the repository."
            )


def _tip_builds(space: Workspace, builds: Builds, database: HuntDatabase, log: NightLog) -> bool:
    """Build the tip. A failure is bisected on its first night, if an earlier tip did build."""
    tip = log.tip
    track = database.tracks(BUILD).get("")
    build = space.built(builds, tip, clean=True)
    if build.failure is None:
        track = track or Track.starting_at(tip, BUILD)
        track.outcomes.advance({}, tip)
        database.save(track)
        database.set_cell(track, "pass")
        database.close_news(track, "broken")
        return True
    log.problems.append(f"{short(tip)} does not build: {build.failure.detail} (log: {build.log})")
    if track is None:
        return False
    database.set_cell(track, "fail")
    last_built = track.outcomes.current.last
    if last_built != tip and not database.has_open(track, "broken"):
        result = locate_broken_build(space, builds, Span(last_built, tip))
        database.add_bisection(track, "broken", result)
    return False


def _notify(space: Workspace, database: HuntDatabase, night: Night, typed: str | None) -> Night:
    """Run the `notify` command. If it fails, its news goes into the next notification too."""
    recipe = space.recipe
    command = typed or recipe.spec.hunt.notify
    message = replace(night, **Night.news(database.news(not_yet="notified")))
    if command and message.status != "quiet":
        home = Path.cwd() if typed else recipe.document.home("hunt", "notify")
        file = space.work / "logs" / "notify.json"
        log = space.work / "logs" / "notify.log"
        write_whole(file, json.dumps(message.to_json()) + "\n")
        env = {**os.environ, **recipe.variables, "RECIPE_DIR": str(home), OWNER: str(space.work)}
        shell = ["/bin/sh", "-c", 'exec /bin/sh -c "$1" < "$2"', "sh", command, str(file)]
        if run_process(shell, cwd=home, env=env, log=log, limits=_NOTIFYING).status != 0:
            note = f"The notification failed, and is tried again next night; see {log}."
            return replace(night, notes=(*night.notes, note))
    database.mark_all("notified")
    return night
