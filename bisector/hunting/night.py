"""One night's work, from the fetch to the notification."""

import json
import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bisector.building.builds import Builds
from bisector.errors import SetupError
from bisector.history import Clone
from bisector.hunting.dashboard import dashboard
from bisector.hunting.database import HuntDatabase
from bisector.hunting.junit import junit_xml
from bisector.hunting.locate import locate
from bisector.hunting.news import Night
from bisector.hunting.night_log import NightLog
from bisector.hunting.probe_night import ProbeNight
from bisector.hunting.runs import OutOfTime
from bisector.hunting.track import Track
from bisector.model import Progress
from bisector.process import OWNER, Limits, run_process
from bisector.recipe import Recipe, typed_probe
from bisector.recipe.lists import read_lists
from bisector.recipe.schema import DriverSpec
from bisector.session import Options
from bisector.session.health import WedgedError
from bisector.session.probe_runner import ProbeRunner
from bisector.session.question import Conditions
from bisector.session.revisions import tip_of
from bisector.session.set_up_faults import missing_gpu, require_gpu
from bisector.session.tester import Tester
from bisector.session.workspace import Workspace, open_workspace
from bisector.span import Span
from bisector.storage import write_whole
from bisector.text import counted, short
from bisector.toolchains.provisioner import FetchError

_BUILD = "(build)"
"""The name of the track that follows whether the tip builds."""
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
    chosen = recipe.overrides.probe is not None or recipe.overrides.run is not None
    recipes = [recipe] if chosen else [recipe.with_probe(name) for name in recipe.spec.probes]
    lists = read_lists(recipe.spec.hunt, recipe.document)
    recipes = [each for each in recipes if not lists.skipped(each.probe.name, whole=True)]
    if all(map(missing_gpu, recipes)):
        require_gpu(recipe, options)
    trees = {name for each in recipes for name in each.trees}
    # A broken tip is news, and a repair would hide it.
    options = replace(options or Options(), repair=False)
    with (
        open_workspace(recipe, options, progress, trees) as space,
        closing(HuntDatabase(space.work / "hunt.sqlite")) as database,
    ):
        log = NightLog(tip_of(recipe, space.history))
        database.begin_night(log.tip)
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
        page = html or space.work / "dashboard.html"
        night = Night(
            database.night,
            log.tip,
            **Night.news(database.news(not_yet="reported")),
            problems=tuple(log.problems),
            outcomes=tuple(outcome.to_json() for outcome in log.outcomes),
            metrics=log.metrics,
            notes=tuple(log.notes),
            builds=space.builder.made,
            runs=space.runs,
            seconds=space.clock.seconds,
            dashboard=str(page.absolute()),
        )
        database.end_night(night.status)
        write_whole(page, dashboard(database, recipe.name))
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
    if not log.problems and all(outcome.summary == "skip" for outcome in log.outcomes):
        log.problems.append("every probe was skipped")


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
    track = database.tracks(_BUILD).get("")
    build = space.built(builds, tip, clean=True)
    if build.failure is None:
        track = track or Track.starting_at(tip, _BUILD)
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
        spec = space.recipe.spec.model_copy(update={"driver": DriverSpec()})
        runner = ProbeRunner(space, replace(space.recipe, spec=spec, probe=typed_probe("true")))
        result = locate(Tester(space, Conditions(runner, builds)), Span(last_built, tip), None, [])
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
        write_whole(file, json.dumps(message.to_json()))
        env = {**os.environ, **recipe.variables, "RECIPE_DIR": str(home), OWNER: str(space.work)}
        shell = ["/bin/sh", "-c", 'exec /bin/sh -c "$1" < "$2"', "sh", command, str(file)]
        if run_process(shell, cwd=home, env=env, log=log, limits=_NOTIFYING).status != 0:
            note = f"The notification failed, and is tried again next night; see {log}."
            return replace(night, notes=(*night.notes, note))
    database.mark_all("notified")
    return night
