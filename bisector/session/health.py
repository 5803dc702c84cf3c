"""Believe a failure only of a host that is up and a device that works.

Any pass shows that the device works. The failures since the last pass are doubts, which are taken
back if a build that used to pass no longer does. A run that takes the host or the device down
counts against its commit only when it does so a second time.
"""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from math import ceil, log
from typing import NamedTuple

from bisector.errors import SetupError
from bisector.model import Event, Kind, Observation, Symptom
from bisector.probing.device import boot
from bisector.remote.link import HostLost
from bisector.session.workspace import Workspace
from bisector.text import duration, plain, short

_HARMFUL = (Kind.HANG, Kind.CRASH, Kind.HOST_DIED)
_MOST_DROPS = 4


class WedgedError(SetupError):
    """A build that used to pass fails, and nothing here could cure that."""


def _death(host: str | None) -> Observation:
    detail = f"{host or 'the machine'} went down during the run, and not for the first time"
    return Observation(Symptom(Kind.HOST_DIED, detail), time=time.time(), host=host)


def look_back(space: Workspace) -> None:
    """Stop, once, if this very machine went down during the last run."""
    key, commit, started = space.journal.unfinished() or ("", "", boot())
    if started == boot():
        return
    if _count_death(space, "", key, commit):
        space.note(f"this machine went down again while {short(commit)} was probed")
    else:
        raise SetupError(
            f"this machine went down while {short(commit)} was probed. The same command tries "
            "that commit again, and takes a second death for its symptom. To spare the machine, "
            f"give your own verdict with `bisect-driver mark RECIPE {short(commit)} bad` or `skip`"
        )


def _count_death(space: Workspace, host: str, key: str, commit: str) -> Observation | None:
    """The first is no verdict. With the second, both are observations."""
    deaths = space.journal.incident(host, key, "death")
    if deaths == 1:
        return None
    for _ in range(2 if deaths == 2 else 1):
        space.journal.add(key, commit, _death(host or None), doubtful=False)
    return _death(host or None)


class Witness(NamedTuple):
    """A build that has passed the probe, and how to run it again."""

    key: str
    commit: str
    run: Callable[[], Observation]


class Health:
    """Stands between the runs and the journal."""

    def __init__(self, space: Workspace, witness: Callable[[], Witness | None]) -> None:
        self._space, self._journal, self._witness = space, space.journal, witness
        self._host = space.options.host or ""

    def observe(self, key: str, commit: str, run: Callable[[], Observation]) -> Observation:
        """A run that the host survives, or the verdict that it does not. Only that is stored."""
        for _ in range(_MOST_DROPS):
            try:
                return self._watched(key, commit, run)
            except HostLost as lost:
                self._space.note(f"{lost} while {short(commit)} was probed")
                if lost.died:
                    death = lost.probing and _count_death(self._space, self._host, key, commit)
                    self.recover(f"{self._host} went down while {short(commit)} was probed")
                    if death:
                        return death
        raise SetupError(f"the connection to {self._host} keeps dropping; cure that, and run again")

    def record(
        self, key: str, commit: str, observation: Observation, *, check: bool = False
    ) -> bool:
        """False if the device was wedged and has been recovered, so that the run is void."""
        witness = None if observation.symptom.passed else self._witness()
        doubts = self._journal.doubts(self._host) if witness else []
        # Where a run has wedged the device before, every failure is checked at once.
        wary = bool(witness) and self._journal.has_had(self._host, "wedge")
        harmed = any(doubt.observation.symptom.kind in _HARMFUL for doubt in doubts)
        surprise = witness and doubts and key == witness.key and self._always_passed(key)
        if not witness or not (check or wary or harmed or surprise):
            self._journal.add(key, commit, observation, doubtful=True)
            return True
        if self._works(witness):
            self._journal.add(key, commit, observation, doubtful=False)
            return True
        suspect, at = doubts[0][:2] if doubts else (key, commit)
        again = self._journal.incident(self._host, suspect, "wedge") > 1
        self._journal.drop_doubts(self._host)
        if believed := again and not doubts and key != witness.key:
            self._journal.add(key, commit, observation, doubtful=False)
        self._wedged(witness, at)
        return believed

    def vouch(self) -> bool:
        """Before an ending: False if the last failures were a wedged device's, and are gone."""
        doubts = self._journal.doubts(self._host)
        witness = self._witness() if doubts else None
        if witness is None or self._works(witness):
            return True
        self._journal.incident(self._host, doubts[0].key, "wedge")
        self._journal.drop_doubts(self._host)
        self._wedged(witness, doubts[0].commit)
        return False

    def recover(self, why: str) -> None:
        """Run the recipe's `recover`, and wait until the good build passes. Raises WedgedError."""
        space, command = self._space, self._space.recipe.spec.recover
        cure = "or give the recipe a `recover` command"
        if command:
            space.progress(Event("doing", "recovering"))
            cure = f"since `recover` did not; its log is {self._run_recover(command)}"
        deadline = time.monotonic() + (space.recipe.spec.limits.recovery if command else 0)
        failures, witness = 0, self._witness()
        while failures < 2:
            with suppress(HostLost):
                if space.host:
                    space.host.connect()
                if witness is None or ((command or space.host) and self._works(witness)):
                    return
                failures += 1
            if time.monotonic() > deadline:
                break
            time.sleep(1)
        raise WedgedError(
            f"{why}. Reset the device or reboot, {cure}. Then run the same command again"
        )

    def _wedged(self, witness: Witness, suspect: str) -> None:
        why = (
            f"the device seems wedged: {short(witness.commit)} used to pass, and fails since "
            f"{short(suspect)} was probed. What was observed since the last pass is dropped"
        )
        if self._space.recipe.spec.recover:
            self._space.note(why)
        self.recover(why)

    def _run_recover(self, command: str) -> str:
        """Not under the keeper, since what it starts may be meant to stay."""
        recipe, log = self._space.recipe, self._space.work / "logs" / "recover.log"
        home, limit = recipe.document.home("recover"), recipe.spec.limits.recovery
        env = {**os.environ, **recipe.variables, "RECIPE_DIR": str(home), "HOST": self._host}
        with log.open("ab") as file:
            try:
                subprocess.run(
                    ["/bin/sh", "-c", command],
                    cwd=home,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    timeout=limit,
                    start_new_session=True,
                )
            except subprocess.TimeoutExpired:
                self._space.note(f"`{plain(command)}` was not finished after {duration(limit)}")
        return str(log)

    def _watched(self, key: str, commit: str, run: Callable[[], Observation]) -> Observation:
        if self._host:
            return run()
        self._journal.begin(key, commit, boot())
        try:
            return run()
        except BaseException:
            self._journal.end()
            raise

    def _always_passed(self, key: str) -> bool:
        return all(run.symptom.passed for run in self._journal.under(key))

    def _works(self, witness: Witness) -> bool:
        """A good build may be flaky, so it gets as many tries as make bad luck unlikely."""
        past = self._journal.under(witness.key)
        rate = (sum(not run.symptom.passed for run in past) + 0.5) / (len(past) + 1)
        tries, started = min(ceil(log(1e-4) / log(rate)), 40), time.monotonic()
        failures: list[Observation] = []
        while len(failures) < max(tries, 2):
            self._space.progress(Event("doing", "checking the device"))
            try:
                run = witness.run()
            except HostLost:
                if failures and failures[-1].symptom.kind is Kind.HOST_DIED:
                    return False
                failures.append(_death(self._host))
                continue
            if run.symptom.passed:
                for each in (*failures, run):
                    if each.symptom.kind is not Kind.HOST_DIED:
                        self._journal.add(witness.key, witness.commit, each, doubtful=False)
                return True
            failures.append(run)
            if len(failures) > 1 and time.monotonic() - started > 30 and rate < 0.3:
                break
        self._journal.end()
        return False
