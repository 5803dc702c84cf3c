"""What may mislead a search. Each function changes a world, and `DISTURBANCES` lists them all."""

from dataclasses import replace

from tests.simulation.world import BROKEN, CRASH, DOES_NOTHING, ROOT, UNLINKED, Defect, Setting

_STEPS = 45
"""About so many builds and runs make a search."""


def _inside(world):
    return world.history.between(world.span.older, world.span.newer)


def _place(world):
    """Give the place on the line at which the cause comes in."""
    since = {setting.name: setting.since for setting in world.settings}
    cause = since.get(world.cause.on, world.cause.on)
    history = world.history
    return history.needed.index(cause) if cause in history.needed else history.place(cause)


def _around_the_cause(world, rng):
    """Give the first commit of a short stretch at the cause, and the first commit after it."""
    line, place = world.history.line, _place(world)
    start = max(place - rng.randint(0, 3), 3)
    return line[start], line[min(max(start + 1, place + rng.randint(-1, 3)), len(line) - 1)]


def _window(rng):
    start = rng.randint(1, _STEPS)
    return range(start, start + rng.choice([1, 3, 10, 40]))


def nothing(world, rng):
    pass


def flaky_fault(world, rng):
    world.rate = rng.uniform(0.35, 0.9)


def flaky_on_both_sides(world, rng):
    world.rate, world.background = rng.uniform(0.6, 1), rng.uniform(0.02, 0.08)


def stray_crashes(world, rng):
    world.defects.append(Defect(ROOT, symptom=CRASH, rate=rng.uniform(0.02, 0.2)))


def slowdown(world, rng):
    world.noise = 0.02


def reverted_fault(world, rng):
    """The fault was there before, and a commit that says so reverted it."""
    line, place = world.history.line, _place(world)
    if place >= 6 and not world.earlier_causes:
        on, off = (line[n] for n in sorted(rng.sample(range(3, place - 1), 2)))
        if off in world.history.changes.get(world.cause.on, [off]):
            world.earlier_causes.append(Defect(on, off))
            world.announced[on] = off
            world.tempting.append(on)


def returning_fault(world, rng):
    """The fault was mended in silence, and was gone for so long that halving would notice."""
    line = world.history.line
    on, off, again = line[3], line[rng.choice([4, 5])], line[rng.choice([-3, -4])]
    if line.index(again) - line.index(off) > 0.6 * (len(line) - 5):
        world.cause, world.earlier_causes = Defect(again), [Defect(on, off)]
        world.announced.clear()
        world.tempting.append(on)


def hidden_by_a_crash(world, rng):
    world.defects.append(Defect(*_around_the_cause(world, rng), CRASH))


def broken_builds(world, rng):
    """The commit that breaks or mends the build may be the culprit too."""
    world.defects.append(Defect(*_around_the_cause(world, rng), BROKEN))
    world.repairs = rng.choice([None, "fix", "revert"])
    world.patches_apply = rng.random() < 0.7


def broken_good_end(world, rng):
    mended = world.history.line[rng.randint(3, max(_place(world) + 1, 3))]
    world.defects.append(Defect("c1", mended, BROKEN))
    world.repairs = "fix"


def repair_switches_the_fault_on(world, rng):
    """A commit that does not build prepares the fault, and the one that mends it completes it."""
    line, place = world.history.line, _place(world)
    if place >= 6 and not world.earlier_causes:
        broken, prepared = (line[n] for n in sorted(rng.sample(range(3, place), 2)))
        world.cause = Defect(line[place], needs=frozenset([prepared]))
        world.defects.append(Defect(broken, line[place], BROKEN))
        world.repairs = "fix"
        world.tempting.append(prepared)


def broken_bad_end(world, rng):
    world.defects.append(Defect(rng.choice(_inside(world)), symptom=UNLINKED))


def driver_does_nothing(world, rng):
    """The probe passes on a stretch of commits, since their driver does no work."""
    on, off = _around_the_cause(world, rng)
    world.defects.append(Defect(rng.choice([on, "c1"]), off, DOES_NOTHING))
    world.patches_apply = rng.random() < 0.7
    world.tempting.append(off)


def _setting_changes(world, rng, name, **traits):
    """A setting changes at the cause. Half of the time it is the cause."""
    since = world.history.line[_place(world)]
    if name not in [setting.name for setting in world.settings]:
        world.settings.append(Setting(name, since, **traits))
        world.tempting.append(since)
        if rng.random() < 0.5:
            world.cause = Defect(name)


def new_era(world, rng):
    _setting_changes(world, rng, "the era", belongs_to_the_commit=True)


def new_toolchain(world, rng):
    _setting_changes(world, rng, "the toolchain", can_be_swapped=rng.random() < 0.8)


def missing_submodule(world, rng):
    _setting_changes(world, rng, "the set of submodules", can_be_swapped=False)


def fault_in_a_needed_project(world, rng):
    """The project that the driver needs follows along, and one of its commits is the cause."""
    world.pace = rng.choice([2, 3])
    needed = world.history.between(*map(world.needed_by, (world.span.older, world.span.newer)))
    if not world.earlier_causes:
        world.cause = Defect(rng.choice(needed))


def stale_incremental_builds(world, rng):
    world.build_system_misses |= {world.cause.on}


def build_outage(world, rng):
    world.build_outage = _window(rng)


def earlier_build_outage(world, rng):
    start = rng.randint(1, _STEPS // 2)
    outage = range(start, start + 1000)
    world.earlier_states.append(lambda now: replace(now, build_outage=outage))


def run_outage(world, rng):
    world.run_outage = _window(rng)


def earlier_run_outage(world, rng):
    start = rng.randint(1, _STEPS)
    outage, stop = range(start, start + 1000), start + rng.randint(1, 15)
    world.earlier_states.append(lambda now: replace(now, run_outage=outage, interrupted_at=stop))


def wedged_device(world, rng):
    world.wedges_at = rng.randint(1, _STEPS)


def _had_another_cause(world, rng, **then):
    other = rng.choice(_inside(world))
    world.tempting.append(other)
    then |= {"cause": Defect(other), "earlier_causes": [], "replay_only": None}
    then["interrupted_at"] = rng.choice([None, rng.randint(1, _STEPS)])
    world.earlier_states.append(lambda now: replace(now, **then))


def edited_probe(world, rng):
    """The journal has the runs of a script that has been edited since, unseen."""
    _had_another_cause(world, rng)


def edited_build_script(world, rng):
    _had_another_cause(world, rng, build_script=-1)


def interrupt(world, rng):
    step = rng.randint(1, _STEPS)
    world.earlier_states.append(lambda now: replace(now, interrupted_at=step))


def budget_runs_out(world, rng):
    world.budget = rng.randint(1, _STEPS)


def misread_history(world, rng):
    """The graph that the search is given lacks the merged branches."""
    world.hides_merges = True
    merged = [commit for commit in _inside(world) if commit not in world.history.line]
    if merged and world.cause == Defect(world.cause.on) and not world.earlier_causes:
        world.cause = Defect(rng.choice(merged))


DISTURBANCES = (
    nothing,
    flaky_fault,
    flaky_on_both_sides,
    stray_crashes,
    slowdown,
    returning_fault,
    repair_switches_the_fault_on,
    fault_in_a_needed_project,
    misread_history,
    new_era,
    new_toolchain,
    missing_submodule,
    reverted_fault,
    hidden_by_a_crash,
    broken_builds,
    broken_good_end,
    broken_bad_end,
    driver_does_nothing,
    stale_incremental_builds,
    build_outage,
    earlier_build_outage,
    run_outage,
    earlier_run_outage,
    wedged_device,
    edited_probe,
    edited_build_script,
    interrupt,
    budget_runs_out,
)
"""Two are applied in this order, so one that moves the cause comes before one around it."""
