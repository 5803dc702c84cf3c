"""The ways into the gate, and the shortcuts that a search may take.

An entrance gets a tester for the world's own question, and gives the answer. A shortcut prepares
the machine beforehand. Each points to the cause, or just as often to an innocent commit.
"""

from dataclasses import replace

from bisector.bisecting import gate
from bisector.bisecting.entrances import answer_for_a_stack, answer_without_a_good_end
from bisector.bisecting.question import GoodEnd, Question
from bisector.model import BuildRuns
from bisector.span import Span
from tests.simulation.tester import NEEDED, Build
from tests.simulation.world import FAULT, Defect


def _hunch(world, rng):
    inside = world.history.between(world.span.older, world.span.newer)
    likely = [commit for commit in (world.cause.on, *world.tempting) if commit in inside]
    return rng.choice([*likely, *likely, rng.choice(inside)])


def search(tester, rng):
    return gate.answer(tester)


def search_without_a_good_end(tester, rng):
    world = tester.world
    if world.span.find_fix:  # A search for a fix always has both ends.
        return gate.answer(tester)
    line = world.history.line[: world.history.place(world.span.newer) + 1]
    return answer_without_a_good_end(line[::-1], tester.asking)


def hunt(tester, rng):
    """A night or a branch check restates the runs, and tries other probes' culprits first."""

    def classify(run):
        return replace(run, symptom=replace(run.symptom, declared=run.symptom == FAULT))

    question = replace(tester.question, likely=(_hunch(tester.world, rng),))
    if not tester.world.noise:
        question = replace(question, classify=classify)
    return gate.answer(tester.asking(question))


def reproduce(tester, rng):
    """A report blames one commit, which is compared with its parents."""
    claimed = _hunch(tester.world, rng)
    parents = tester.world.history.parents[claimed]
    span = Span(parents[0], claimed, tester.world.span.find_fix)
    return gate.answer(tester.asking(Question(span, GoodEnd.UNPROVEN, parents=parents)))


def capture(tester, rng):
    """The probe replays one launch, which may change at a commit that the application ignores."""
    world = tester.world
    if rng.random() < 0.3:
        world.replay_only = Defect(_hunch(world, rng))
    return gate.answer(replace(tester, has_an_application=True))


def stack(tester, rng):
    """The recipe gives the needed project a good and a bad commit too."""
    span = tester.question.span
    before, after = map(tester.set_up.revisions, (span.older, span.newer))
    if before[NEEDED] == after[NEEDED]:
        after[NEEDED] = tester.world.history.needed[-1]
    return answer_for_a_stack(tester, before, after)


def report_after_an_interrupt(tester, rng):
    return gate.answer_so_far(tester, "it is not finished")


ENTRANCES = (
    search,
    search_without_a_good_end,
    hunt,
    reproduce,
    capture,
    stack,
    report_after_an_interrupt,
)


def _verdicts(tester, culprit, rng):
    """Give verdicts on a few commits, as somebody would whose search led to this culprit."""
    world = tester.world
    inside = world.history.between(world.span.older, world.span.newer)
    commits = dict.fromkeys([culprit, *world.history.parents[culprit], *rng.sample(inside, 2)])
    return {
        commit: "bad"
        if (culprit in world.history.changes[commit]) != world.span.find_fix
        else "good"
        for commit in commits
        if commit in inside[:-1]
    }


def no_shortcut(tester, rng):
    pass


def clue(tester, rng):
    tester.machine.weights[_hunch(tester.world, rng)] = rng.choice([30, 1000])


def priors(tester, rng):
    for commit in tester.graph.names:
        tester.machine.weights[commit] = rng.choice([0.02, 0.3, 1])


def git_picks(tester, rng):
    tester.machine.git_picks = True


def old_marks(tester, rng):
    for commit, verdict in _verdicts(tester, _hunch(tester.world, rng), rng).items():
        tester.machine.marks.append(replace(BuildRuns.marked(commit, verdict), mark_is_old=True))


def imported_search(tester, rng):
    """Another machine has sent its verdicts and its builds, which behave as it saw them."""
    machine, world = tester.machine, tester.world
    culprit = _hunch(world, rng)
    machine.weights[culprit] = 1000
    for commit in _verdicts(tester, culprit, rng):
        changes = tester.changes(commit) - {world.cause.on}
        if culprit in world.history.changes[commit]:
            changes |= {world.cause.on, *world.cause.needs}
        machine.time += 1
        machine.commits[commit] = None
        machine.store[tester.key(commit, True)] = Build(changes, imported=True, number=machine.time)


SHORTCUTS = (no_shortcut, clue, priors, git_picks, old_marks, imported_search)
