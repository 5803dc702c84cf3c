"""Decide whether a run can be believed, and record it.

A failure is only believed of a host that is up and a device that works. Any pass shows that the
device works, and one is sought at once after a hang or a crash. The failures since the last pass
are unconfirmed, and are taken back if a build that used to pass no longer does. A run that takes
the host or the device down counts against its commit only when it does so a second time.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from bisector.bisecting.tester import OutdatedRuns
from bisector.errors import SetupError
from bisector.model import Event, Kind, Observation, Symptom
from bisector.probing.device import boot
from bisector.remote.link import HostLost
from bisector.testing import health_rules
from bisector.testing.recovery import run_recover
from bisector.text import short
from bisector.workspace.journal import UnconfirmedFailure
from bisector.workspace.workspace import Workspace

_MOST_LOST_CONNECTIONS = 4
"""For one run. After so many, the network is at fault."""
_MOST_FAILED_CHECKS = 2
"""After `recover`. The first check may have come while the device was still starting."""
# Where the device works and a known good build fails, the cause may pass by itself. The build
# gets up to this many more runs, for up to this long.
_RUNS_FOR_AN_OUTAGE = 25
_SECONDS_FOR_AN_OUTAGE = 120


class WedgedError(SetupError):
    """A build that used to pass fails, and nothing here could cure that."""


class KnownGoodBuild(NamedTuple):
    """A build that has passed the probe, and functions that run it again."""

    key: str
    commit: str
    run: Callable[[], Observation]
    device_works: Callable[[], bool | None]
    """Runs a trivial kernel on it, or gives None where there is no device."""


class Health:
    """The only writer of runs to the journal."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._journal = space.journal
        self._host = space.options.host or ""

    def check_last_run(self) -> None:
        """Stop, once, if this very machine went down during the work directory's last run."""
        unfinished = self._journal.unfinished_run()
        if unfinished is None or unfinished.boot == boot():
            return
        commit = short(unfinished.commit)
        if self._count_death("", unfinished.key, unfinished.commit):
            self._space.note(f"this machine went down again while {commit} was probed")
            return
        raise SetupError(
            f"this machine went down while {commit} was probed. The same command tries that "
            "commit again, and takes a second death for its symptom. To spare the machine, give "
            f"your own verdict with `bisect-driver mark RECIPE {commit} bad` or `skip`"
        )

    def survive(
        self, key: str, commit: str, run: Callable[[], Observation], good: KnownGoodBuild | None
    ) -> Observation:
        """Repeat the run until the host survives it, or record and return that it does not."""
        for _ in range(_MOST_LOST_CONNECTIONS):
            try:
                return self._announced(key, commit, run)
            except HostLost as lost:
                self._space.note(f"{lost} while {short(commit)} was probed")
                if not lost.died:
                    continue
                death = None
                if lost.probing and not (good and good.key == key):
                    death = self._count_death(self._host, key, commit)
                self._recover(f"{self._host} went down while {short(commit)} was probed", good)
                if death:
                    return death
        raise SetupError(f"the connection to {self._host} keeps failing; cure that, and run again")

    def record(
        self,
        key: str,
        commit: str,
        run: Observation,
        good: KnownGoodBuild | None,
        *,
        check: bool = False,
    ) -> bool:
        """Record the run, or return False if the device was wedged and now works again."""
        journal = self._journal
        if run.symptom.passed or good is None:
            journal.add(key, commit, run, unconfirmed=True)
            return True
        earlier = journal.unconfirmed_failures(self._host)
        if not check and not health_rules.device_needs_a_check(
            run,
            [failure.observation for failure in earlier],
            on_steady_good_build=key == good.key and health_rules.always_passed(journal.under(key)),
            wedged_before=journal.has_had(self._host, "wedge"),
        ):
            journal.add(key, commit, run, unconfirmed=True)
            return True
        suspect = earlier[0] if earlier else UnconfirmedFailure(key, commit, run)
        followed_a_pass = key != good.key and not earlier
        if self._check_device(good, suspect, keep_if_repeated=followed_a_pass):
            journal.add(key, commit, run, unconfirmed=False)
            return True
        return journal.under(key)[-1:] == (run,)

    def confirm_failures(self, good: KnownGoodBuild | None) -> bool:
        """Check the device before an ending. Return False if the last failures were dropped."""
        failures = self._journal.unconfirmed_failures(self._host)
        if not failures or good is None:
            return True
        return self._check_device(good, failures[0], keep_if_repeated=False)

    def confirm_that_nothing_passes(self, good_end: KnownGoodBuild) -> bool:
        """Run the good end again, in case the device was wedged. Return False if it passes."""
        failures = self._journal.unconfirmed_failures(self._host)
        if not failures or failures[0].key == good_end.key:
            return True
        if self._space.recipe.spec.recover:
            self._recover("no build passes", None)
        run = good_end.run()
        if not run.symptom.passed:
            return True
        self._journal.add_incident(self._host, failures[0].key, "wedge")
        self._journal.drop_unconfirmed(self._host)
        self._journal.add(good_end.key, good_end.commit, run, unconfirmed=False)
        return False

    def _check_device(
        self, good: KnownGoodBuild, suspect: UnconfirmedFailure, *, keep_if_repeated: bool
    ) -> bool:
        """Say whether the device worked all along. If it did not, it works again afterwards.

        With `keep_if_repeated`, the suspect's run is believed if it has wedged the device before.
        """
        journal = self._journal
        runs = self._run_until_a_pass(good)
        past = journal.under(good.key)
        worked = health_rules.worked_all_along(runs, past)
        device_works = None if runs[-1].symptom.passed else self._device_works(good, runs[-1])
        if not runs[-1].symptom.passed and device_works is not False:
            if self._may_be_outdated(past, device_works):
                raise OutdatedRuns(
                    f"{short(good.commit)} passed before, and now ends in {runs[-1].symptom}"
                )
            if not self._space.recipe.spec.recover:
                runs += self._wait_out_an_outage(good, runs[-1])
        if not worked:
            # An outage that passed by itself is counted apart. It does not spare the suspect
            # from the closing check, as a wedge that needs a reset does.
            key = f"{suspect.key} outage" if runs[-1].symptom.passed else suspect.key
            wedges = journal.add_incident(self._host, key, "wedge")
            journal.drop_unconfirmed(self._host)
            if wedges > 1 and keep_if_repeated:
                journal.add(*suspect, unconfirmed=False)
        if runs[-1].symptom.passed:
            self._record_check(good, runs[-1])
            return worked
        why = (
            f"{short(good.commit)} used to pass, and fails since {short(suspect.commit)} was "
            "probed. What was observed since the last pass is dropped"
        )
        if device_works is False:
            why = f"the device seems wedged, and cannot run a trivial kernel: {why}"
        if self._space.recipe.spec.recover:
            self._space.note(why)
        elif device_works is not False:
            raise WedgedError(
                f"{why}. It ends in {runs[-1].symptom}, so something besides the builds has "
                f"changed{', though the device works' if device_works else ''}. Cure that, or give "
                "the recipe a `recover` command. Then run the same command again"
            )
        self._recover(why, good)
        return False

    def _device_works(self, good: KnownGoodBuild, failure: Observation) -> bool | None:
        if failure.symptom.kind is Kind.HOST_DIED:
            return False
        try:
            return good.device_works()
        except HostLost:
            return False

    def _may_be_outdated(self, past: Sequence[Observation], device_works: bool | None) -> bool:
        """Say whether the good build's passes may be those of a probe that has changed since."""
        if any(run.sitting == self._space.sitting and run.symptom.passed for run in past):
            return False
        if device_works:
            return True
        wedges = self._space.recipe.spec.recover or self._journal.has_had(self._host, "wedge")
        return not wedges

    def _wait_out_an_outage(self, good: KnownGoodBuild, last: Observation) -> list[Observation]:
        runs: list[Observation] = []
        deadline = time.monotonic() + _SECONDS_FOR_AN_OUTAGE
        while len(runs) < _RUNS_FOR_AN_OUTAGE and time.monotonic() + last.seconds < deadline:
            if last.symptom.passed or last.symptom.kind is Kind.HANG:
                break
            last = good.run()
            runs.append(last)
        return runs

    def _recover(self, why: str, good: KnownGoodBuild | None) -> None:
        """Run the recipe's `recover`, and wait until the good build passes. Raises WedgedError."""
        space = self._space
        command = space.recipe.spec.recover
        cure = "or give the recipe a `recover` command"
        deadline = time.monotonic()
        if command:
            cure = f"since `recover` did not; its log is {run_recover(space, command)}"
            deadline = time.monotonic() + space.recipe.spec.limits.recovery
        failed_checks = 0
        while failed_checks < _MOST_FAILED_CHECKS:
            with suppress(HostLost):
                if space.host:
                    space.host.connect()
                if good is None:
                    return
                if command or space.host:
                    run = self._run_until_a_pass(good)[-1]
                    if run.symptom.passed:
                        self._record_check(good, run)
                        return
                failed_checks += 1
            if time.monotonic() > deadline:
                break
            time.sleep(1)
        raise WedgedError(
            f"{why}. Reset the device or reboot, {cure}. Then run the same command again"
        )

    def _announced(self, key: str, commit: str, run: Callable[[], Observation]) -> Observation:
        """Make the run, with a note in the journal in case this machine does not survive it."""
        if self._host:
            return run()
        self._journal.begin_run(key, commit, boot())
        try:
            return run()
        except BaseException:
            self._journal.end_run()
            raise

    def _record_check(self, good: KnownGoodBuild, run: Observation) -> None:
        """File it apart, since checks end in a pass and would make the build look less flaky."""
        self._journal.add(f"{good.key} check", good.commit, run, unconfirmed=False)

    def _run_until_a_pass(self, good: KnownGoodBuild) -> list[Observation]:
        """Run the good build until it passes, or until bad luck is an unlikely reason."""
        past = self._journal.under(good.key)
        started = time.monotonic()
        runs: list[Observation] = []
        tries = 0
        while health_rules.keep_trying(past, tries, time.monotonic() - started):
            tries += 1
            self._space.progress(Event("doing", "checking the device"))
            try:
                runs.append(good.run())
            except HostLost as lost:
                if lost.died:
                    return [*runs, _death(self._host)]
                continue  # A dropped connection says nothing of the device.
            if runs[-1].symptom.passed:
                break
        return runs or [_death(self._host)]

    def _count_death(self, host: str, key: str, commit: str) -> Observation | None:
        """The first death is no verdict. With the second, both are recorded as runs."""
        deaths = self._journal.add_incident(host, key, "death")
        if deaths == 1:
            return None
        for _ in range(2 if deaths == 2 else 1):
            self._journal.add(key, commit, _death(host), unconfirmed=False)
        return _death(host)


def _death(host: str) -> Observation:
    detail = f"{host or 'the machine'} went down during the run, and not for the first time"
    return Observation(Symptom(Kind.HOST_DIED, detail), time=time.time(), host=host or None)
