"""Open one of a hunt's findings for `explain`, `reduce`, `report` and `bundle`."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bisector.errors import InputError
from bisector.evidence.case import Case, bare_recipe, case_of
from bisector.history import Repository
from bisector.history.git import Git
from bisector.hunting.branches import every_database
from bisector.hunting.database import HuntDatabase
from bisector.hunting.records import BUILD, CodeChange, Invocation
from bisector.layout import InWork
from bisector.model import Progress
from bisector.recipe import Overrides, Recipe, load_recipe
from bisector.result import Result
from bisector.suites.names import same_test
from bisector.text import fingerprint, short
from bisector.workspace.ending import ending_time, read_ending
from bisector.workspace.options import Options
from bisector.workspace.workdir import claimed, work_dir_of
from bisector.workspace.workspace import open_workspace

_MOST_LISTED = 10


@dataclass(frozen=True)
class Finding:
    """A bisected change, with what is needed to run its two sides again."""

    change: CodeChange
    time: float
    """When its night began."""
    invocation: Invocation | None
    """How the hunt was started on that night, if that was recorded."""


def folder_of(work: Path, change: CodeChange) -> Path:
    """Give the folder for a finding's report, its logs, and what `explain` and `reduce` find."""
    result = change.result
    commit = result.candidates[-1].hash if result.candidates else result.bad
    name = fingerprint(change.name, result.find, result.good, result.bad, result.bounds)
    return work / InWork.FINDINGS / f"{re.sub(r'[^A-Za-z0-9.]', '_', short(commit))}-{name[:8]}"


def key_of(result: Result) -> str:
    return fingerprint(result.status, result.bounds)


def chosen_finding(
    name: str, given: Overrides, options: Options, culprit: str | None, progress: Progress
) -> Finding | None:
    """Choose the finding that the flags mean. Returns None if they mean the last bisection."""
    recipe = bare_recipe(name, given)
    work = work_dir_of(recipe, options)
    ending = read_ending(work)
    if culprit is None and (given.good or given.bad or not every_database(work)):
        return None
    findings = [each for each in _findings(work, options, progress) if _fits(each, given)]
    if culprit is not None:
        return _finding_of(culprit, findings, recipe, work, ending.result if ending else None)
    branch = recipe.spec.source.branch
    findings = [f for f in findings if f.invocation is None or f.invocation.branch == branch]
    bisected = ending is not None and ending.recipe == str(recipe.path)
    if not findings and not bisected:
        raise InputError(
            f"the hunt in {work} has found nothing for this recipe and these flags, and no "
            "bisection was run there; run a bisection first, or wait for a night with a finding"
        )
    latest = max(findings, key=_importance, default=None)
    if latest is None or (bisected and ending_time(work) > latest.time):
        return None
    return latest


@contextmanager
def opened_finding(
    finding: Finding,
    name: str,
    given: Overrides,
    options: Options,
    progress: Progress,
    *,
    running: bool,
) -> Iterator[Case]:
    """Open the finding with its own probe and test, and with the flags of its night."""
    change, invocation = finding.change, finding.invocation
    typed = replace(given, probe=None, run=None, test=None, whole_suite=False)
    overrides = typed.over(invocation.flags if invocation else given)
    if change.probe == BUILD:
        overrides = replace(overrides, probe=None, run="true")
    elif overrides.run is None and overrides.probe is None:
        overrides = replace(overrides, probe=change.probe)
    whole_suite = change.test is not None and (given.whole_suite or not change.alone)
    recipe = load_recipe(name, replace(overrides, test=change.test, whole_suite=whole_suite))
    host = options.host or (invocation.host if invocation else None)
    options = replace(options, host=host if running else None, repair=False)
    with open_workspace(recipe, options, progress) as space:
        space.note(f"this is about night {change.night}'s finding in {change.name}")
        folder = folder_of(space.work, change)
        folder.mkdir(parents=True, exist_ok=True)
        yield case_of(space, change.result, folder, key_of(change.result))


def _findings(work: Path, options: Options, progress: Progress) -> list[Finding]:
    """Read the findings of every branch."""
    found: list[Finding] = []
    if not every_database(work):
        return found
    with claimed(work, options.wait, progress):
        for path in every_database(work):
            with closing(HuntDatabase(path)) as database:
                changes, _ = database.news()
                found += [Finding(each, *database.start_of(each.night)) for each in changes]
    return found


def _fits(finding: Finding, given: Overrides) -> bool:
    change = finding.change
    if given.test and not same_test(given.test, change.test or ""):
        return False
    if given.run is not None:
        invocation = finding.invocation
        return invocation.flags.run == given.run if invocation else change.probe == "run"
    return given.probe is None or change.probe in (given.probe, Path(given.probe).stem)


def _importance(finding: Finding) -> tuple[float, bool, bool]:
    """Rank by the night. Within one, a fault outranks a fix, and one commit outranks a range."""
    return finding.time, finding.change.kind != "fix", finding.change.result.culprit is not None


def _finding_of(
    culprit: str, findings: list[Finding], recipe: Recipe, work: Path, bisected: Result | None
) -> Finding | None:
    """Find what `--culprit` names. Returns None if that is only the last bisection's culprit."""
    by_commit = {
        commit.hash: finding
        for finding in sorted(findings, key=_importance)
        for commit in finding.change.result.candidates
    }
    commits = {*by_commit, *([bisected.culprit] if bisected and bisected.culprit else [])}
    meant = _commit_among(culprit.strip(), commits, recipe, work)
    if meant in commits:
        return by_commit.get(meant)
    known = ", ".join(map(short, list(by_commit)[-_MOST_LISTED:]))
    cure = f"choose from: {known}" if known else "run a hunt or a bisection there first"
    raise InputError(f"--culprit: nothing in {work} blames {culprit}; {cure}")


def _commit_among(revision: str, commits: set[str], recipe: Recipe, work: Path) -> str:
    """Resolve the revision. The start of a blamed commit will do, even if no branch has it now."""
    if revision in commits or recipe.spec.source.releases or not commits:
        return revision
    starting = [commit for commit in commits if commit.startswith(revision.lower())]
    if len(starting) == 1 and re.fullmatch("[0-9a-fA-F]{4,}", revision):
        return starting[0]
    origin = recipe.origin if recipe.setting("repo")[0] else None
    clone = origin if isinstance(origin, Path) else work / InWork.CLONE
    return Repository(Git(clone, {}), str(clone)).resolve(revision, "--culprit")
