"""Go back in the log until the program works, and find the guilty packages there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from bisector.bisecting.upgrades.guilty_set import Cure, GuiltySet
from bisector.bisecting.upgrades.lab import View
from bisector.bisecting.upgrades.tester import search_line
from bisector.model import Kind, Observation, Status
from bisector.text import counted
from bisector.triaging.ending import GuiltyPackage, Triage
from bisector.triaging.machine import Moment
from bisector.triaging.real_lab import RealLab


class PrintsSomethingElse(Exception):
    """The program passes with the old and the new packages. These patterns tell them apart."""

    def __init__(self, patterns: Mapping[str, str], reason: str) -> None:
        self.patterns = patterns
        self.reason = reason


def go_back(lab: RealLab, first: Observation) -> Triage:
    """`first` is the run as installed. Raises BudgetSpent and PrintsSomethingElse."""
    if first.symptom.kind is Kind.CANNOT_TELL:
        return Triage("inconclusive", f"as installed, it ends in {first.symptom}")
    moments = lab.machine.moments(lab.usage)
    fails = not first.symptom.passed
    for moment in moments if fails else ():
        if cure := _cure_at(lab, moment, quick=True):
            return _found(lab, cure)
    ending = Triage("inconclusive", "the log has no package that could be put back")
    if not moments and lab.machine.not_swapped():
        ending = Triage("outside", "nothing has changed but what cannot be put back")
    if not moments and not fails:
        ending = Triage("not-reproduced", "it passes, and the log has no change to compare with")
    untried = None
    for moment in moments:
        if cure := _cure_at(lab, moment, quick=False):
            return _found(lab, cure)
        further = _without_a_cure(lab, moment)
        if further.status != "inconclusive" or ending.status == "inconclusive":
            ending = further
        if further.unavailable and not untried and _lacks_a_used_package(lab, moment):
            untried = further
    # No other moment can clear a package that the program uses, if its old version is not there.
    if untried and ending.status != "not-reproduced":
        ending = untried
    return replace(ending, symptom=ending.symptom or first.symptom, failure=first)


def _cure_at(lab: RealLab, moment: Moment, *, quick: bool) -> Cure | None:
    @cache
    def put_back(names: tuple[str, ...]) -> View:
        return lab.machine.dependencies.put_back(names, moment.state)

    search = GuiltySet(lab, lambda names: put_back(tuple(names)), quick)
    likely, everything = lab.machine.suspects(moment.state, lab.usage)
    if quick and search.cures(search.put_back(likely)):
        return search.find(likely)
    whole = search.put_back(everything)
    if whole:
        lab.take_as_whole(whole)
    return search.find(everything) if search.cures(whole) else None


def _lacks_a_used_package(lab: RealLab, moment: Moment) -> bool:
    whole = lab.machine.dependencies.put_back(list(moment.state), moment.state)
    return any(lab.machine.is_used(name, lab.usage) for name in moment.state if name not in whole)


def _without_a_cure(lab: RealLab, moment: Moment) -> Triage:
    """Say what the program does with all the packages of a moment."""
    whole = lab.machine.dependencies.put_back(list(moment.state), moment.state)
    lacking = [f"{name} {moment.state[name]}" for name in moment.state if name not in whole]
    unavailable = tuple(f"{each}: {lab.machine.shelf.problems[each]}" for each in lacking)
    cure = "; put those that cannot be had into a folder, and give it with --packages"
    if not whole:
        return Triage(
            "inconclusive", f"no package could be put back{cure}", unavailable=unavailable
        )
    answer, good, _ = search_line(lab, [whole, {}])
    conclusion = answer.conclusion
    if conclusion.patterns:
        raise PrintsSomethingElse(conclusion.patterns, conclusion.reason or "")
    then = f"with {counted(len(whole), 'package')} as before {moment.time:%Y-%m-%d %H:%M}"
    if conclusion.status is Status.NOT_REPRODUCED:
        reason = f"it passes as installed, in {counted(len(lab.runs({})), 'run')}"
        return Triage("not-reproduced", reason)
    if conclusion.status is Status.NO_GOOD:
        reason = f"it fails in the same way {then}"
        if not lacking:
            return Triage("outside", reason, conclusion.symptom)
        reason += cure
    elif good is not None:
        reason = f"it works {then}, but no smaller set of them could be shown to be enough"
    else:
        reason = f"{then} it ends in {lab.runs(whole)[-1].symptom}, which is no verdict"
    return Triage("inconclusive", reason, conclusion.symptom, unavailable=unavailable)


def _found(lab: RealLab, cure: Cure) -> Triage:
    machine, view = lab.machine, cure.view
    bad: dict[str, str | None] = {name: machine.version_of(name) for name in view}
    notes = list(cure.answer.conclusion.notes)
    for group in cure.guilty:
        view, first_bad, untested = _first_bad_versions(lab, view, group)
        bad |= first_bad
        if untested:
            notes.append(f"These versions of {group[0]} gave no verdict: {', '.join(untested)}.")
    guilty = [name for group in cure.guilty for name in group]
    packages = [
        GuiltyPackage(name, view[name], bad[name], only_needed=name not in guilty)
        for name in dict.fromkeys([*guilty, *view])
    ]
    if lost := lab.lost_platforms(view):
        notes.append(
            f"With the old packages, {' and '.join(sorted(lost))} has no device, as it had none "
            "then. So the program may work only since it does not use that."
        )
    conclusion = cure.answer.conclusion
    failures = [run for run in lab.runs({}) if conclusion.shows(run.symptom)]
    passes = sum(run.symptom.passed for run in lab.runs(view))
    checks = [
        f"With only these put back, it passed {passes} of {counted(len(lab.runs(view)), 'run')}.",
        f"As installed, it showed the symptom in {len(failures)} of {len(lab.runs({}))}.",
        "The two were run in turns at the end.",
    ]
    if conclusion.change:
        checks[:2] = [
            f"From these packages to those installed, its metric moves {conclusion.change}."
        ]
    if len(cure.guilty) > 1:
        checks.append("It also fails if any one of the guilty stays as installed.")
    return Triage(
        "found",
        symptom=conclusion.symptom,
        packages=tuple(packages),
        checks=tuple(checks),
        notes=tuple(notes),
        failure=max(failures or lab.runs({}), key=lambda run: run.backtrace is not None),
    )


def _first_bad_versions(
    lab: RealLab, view: View, group: Sequence[str]
) -> tuple[View, View, list[str]]:
    """Search the versions between the good and the installed one.

    Gives the view with the last good version, the first bad one, and those without a verdict.
    """
    machine = lab.machine
    good, bad = view[group[0]], machine.version_of(group[0])
    alike = [name for name in group if (view[name], machine.version_of(name)) == (good, bad)]
    between = machine.versions_between(alike, good, bad) if good and bad else []
    if not between:
        return view, {}, []
    line = [view, *({**view, **dict.fromkeys(alike, version)} for version in between)]
    line.append({name: version for name, version in view.items() if name not in group})
    answer, last_good, first_bad = search_line(lab, line)
    symptom = answer.conclusion.symptom
    as_installed = [run.symptom.signature for run in lab.runs({})]
    is_the_same = symptom and (symptom.kind is Kind.SLOW or symptom.signature in as_installed)
    if last_good is None or first_bad is None or not is_the_same:
        return view, {}, between
    versions = [good, *between, bad]
    first = dict.fromkeys(alike, versions[first_bad])
    return line[last_good], first, between[last_good : first_bad - 1]
