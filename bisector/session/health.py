"""Believe a failure only of a host that is up and a device that works.

Any pass shows that the device works, and one is sought at once after a hang or a crash. The
failures since the last pass are doubts, which are taken back if a build that used to pass no
longer does. A run that takes the host or the device down counts against its commit only when it
does so a second time.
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
                    blamed = lost.probing and key != (self._witness() or [None])[0]
                    death = blamed and _count_death(self._space, self._host, key, commit)
                    self.recover(f"{self._host} went down while {short(commit)} was probed")
                    if death:
                        return death
        raise SetupError(f"the connection to {self._host} keeps failing; cure that, and run again")

    def record(self, key: str, commit: str, run: Observation, *, check: bool = False) -> bool:
        """False if the device was wedged and works again, so that the run is void."""
        witness = None if run.symptom.passed else self._witness()
        doubts = self._journal.doubts(self._host) if witness else []
        check |= any(
            each.symptom.kind in _HARMFUL for each in (run, *(d.observation for d in doubts))
        )
        if witness and not check:
            surprise = bool(doubts) and key == witness.key and self._always_passed(key)
            check = surprise or self._journal.has_had(self._host, "wedge")
        if not (witness and check):
            self._journal.add(key, commit, run, doubtful=True)
            return True
        suspect = (doubts[0].key, doubts[0].commit) if doubts else (key, commit)
        kept = (key, commit, run) if key != witness.key and not doubts else None
        if healthy := self._check(witness, *suspect, kept):
            self._journal.add(key, commit, run, doubtful=False)
        return healthy or self._journal.under(key)[-1:] == (run,)

    def vouch(self) -> bool:
        """Before an ending: False if the last failures were a wedged device's, and are gone."""
        doubts = self._journal.doubts(self._host)
        witness = self._witness() if doubts else None
        return witness is None or self._check(witness, doubts[0].key, doubts[0].commit, None)

    def look_again(self, good: Witness) -> bool:
        """Before saying that nothing works: False if the good end does, when it goes first."""
        doubts = self._journal.doubts(self._host)
        if not doubts or doubts[0].key == good.key or self._witness():
            return True
        if self._space.recipe.spec.recover:
            self.recover("no build passes")
        if not (run := good.run()).symptom.passed:
            return True
        self._journal.incident(self._host, doubts[0].key, "wedge")
        self._journal.drop_doubts(self._host)
        self._journal.add(good.key, good.commit, run, doubtful=False)
        return False

    def _check(
        self, witness: Witness, key: str, commit: str, kept: tuple[str, str, Observation] | None
    ) -> bool:
        """Whether the device worked all along. If not, `key` is the suspect, and it works again.

        `kept` is a run that followed a pass, and is believed if it has wedged the device before.
        """
        runs = self._tries(witness)
        passed = runs[-1].symptom.passed
        # A build that has never failed, and now takes several tries, met a device in reset.
        healthy = passed and (len(runs) == 1 or not self._always_passed(witness.key))
        if not healthy:
            again = self._journal.incident(self._host, key, "wedge") > 1
            self._journal.drop_doubts(self._host)
            if again and kept:
                self._journal.add(*kept, doubtful=False)
        if passed:
            self._passed(witness, runs[-1])
            return healthy
        why = (
            f"the device seems wedged: {short(witness.commit)} used to pass, and fails since "
            f"{short(commit)} was probed. What was observed since the last pass is dropped"
        )
        if self._space.recipe.spec.recover:
            self._space.note(why)
        self.recover(why)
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
                if witness is None:
                    return
                if (command or space.host) and (run := self._tries(witness)[-1]).symptom.passed:
                    self._passed(witness, run)
                    return
                failures += 1
            if time.monotonic() > deadline:
                break
            time.sleep(1)
        raise WedgedError(
            f"{why}. Reset the device or reboot, {cure}. Then run the same command again"
        )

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

    def _passed(self, witness: Witness, run: Observation) -> None:
        """Apart from its other runs: checks end in a pass, and would make it look less flaky."""
        self._journal.add(f"{witness.key} check", witness.commit, run, doubtful=False)

    def _always_passed(self, key: str) -> bool:
        return all(run.symptom.passed for run in self._journal.under(key))

    def _tries(self, witness: Witness) -> list[Observation]:
        """Runs up to the first pass. A good build may be flaky, so bad luck is made unlikely."""
        past = self._journal.under(witness.key)
        rate = (sum(not run.symptom.passed for run in past) + 0.5) / (len(past) + 1)
        most, started = min(max(ceil(log(1e-4) / log(rate)), 3), 40), time.monotonic()
        runs: list[Observation] = []
        while len(runs) < most and not (runs and runs[-1].symptom.passed):
            if len(runs) > 1 and time.monotonic() - started > 30 and rate < 0.3:
                break
            self._space.progress(Event("doing", "checking the device"))
            try:
                runs.append(witness.run())
            except HostLost as lost:
                if lost.died:
                    return [*runs, _death(self._host)]
                most -= 1  # a dropped connection says nothing of the device
        return runs or [_death(self._host)]
