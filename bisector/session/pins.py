"""Follow a culprit that moves a submodule, or a revision in a manifest, into that project."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from bisector.bisecting.gate import Answer
from bisector.bisecting.pins import answer_behind_a_pin
from bisector.bisecting.question import GoodEnd, Question
from bisector.errors import BisectError
from bisector.history import Clone, Repository
from bisector.history.git import Git
from bisector.history.pins import (
    MovedPin,
    copies_of_a_submodule,
    moved_submodules,
    pinned_revision,
    stand_ins,
)
from bisector.layout import InWork
from bisector.recipe.named import expand
from bisector.result import Result
from bisector.testing.real_tester import RealTester
from bisector.text import counted, fingerprint, short


def behind_its_pins(found: Answer, result: Result, summarise: Callable[[Answer], Result]) -> Result:
    """Give the inner project's result. Where there is none, add the pins' ranges to `result`."""
    tester = found.tester
    assert isinstance(tester, RealTester)
    clone, culprit = tester.builds.history, result.culprit
    if not (culprit and isinstance(clone, Clone)) or tester.question.parents:
        return result
    parent, log, notes = clone.parents(culprit)[0], tester.space.work / InWork.BISECT_LOG, []
    outer_log = log.read_bytes() if log.exists() else b""
    for pin in _moved_pins(tester, clone, parent, culprit):
        moves = f"It moves {pin.project} from {short(pin.old)} to {short(pin.new)}"
        try:
            inner = _open(tester, clone, pin)
            old, new = (inner.resolve(revision, pin.project) for revision in (pin.old, pin.new))
        except BisectError as error:
            notes.append(f"{moves}, which cannot be fetched: {error}.")
            continue
        if not (count := len(inner.between(old, new))):
            notes.append(f"{moves}, which is a step back.")
            continue
        tester.space.note(f"{short(culprit)} moves {pin.project}; going on into that")
        made = [stand_ins(clone, base, pin, inner, old, new) for base in (parent, culprit)]
        if clone.tree(made[0][new]) == clone.tree(made[1][new]):
            del made[1]
        spans = (replace(found.span, older=each[old], newer=each[new]) for each in made)
        questions = (Question(span, GoodEnd.UNPROVEN, tester.question.classify) for span in spans)
        answer = answer_behind_a_pin(found, map(tester.asking, questions))
        real = {stand_in: commit for each in made for commit, stand_in in each.items()}
        within = _in_its_own_commits(summarise(answer), inner, real) if answer else None
        log.write_bytes(outer_log)
        if within and within.culprit:
            return _through(result, within, pin, moves)
        narrowed = "No commit of them was shown to do it alone."
        if within:
            first, last = (short(within.candidates[place].hash) for place in (0, -1))
            narrowed = f"It is one of those from {first} to {last}, which cannot be told apart."
        notes.append(f"{moves}, which brings in {counted(count, 'commit')}. {narrowed}")
    return replace(result, notes=(*notes, *result.notes))


def _moved_pins(tester: RealTester, clone: Clone, parent: str, culprit: str) -> Iterator[MovedPin]:
    recipe = tester.builds.moving_recipe
    source = recipe.spec.source
    wanted = source.submodules
    for pin in moved_submodules(clone, parent, culprit) if wanted else ():
        if wanted is True or pin.path in (path.rstrip("/") for path in wanted or ()):
            yield pin
    for name, spec in source.pins.items():
        old, new = (pinned_revision(clone, c, spec.file, spec.pattern) for c in (parent, culprit))
        if old and new and old != new:
            url = expand(spec.repo, recipe.variables)
            beside = recipe.document.home("source", "pins") / Path(url).expanduser()
            url = str(beside.resolve()) if beside.is_dir() else url
            yield MovedPin(name, spec.file, old, new, url, spec.pattern)


def _open(tester: RealTester, clone: Clone, pin: MovedPin) -> Repository:
    for copy in () if pin.pattern else copies_of_a_submodule(clone, pin):
        git = Git(copy, {**clone.git.env, "GIT_WORK_TREE": str(copy)})
        if git.maybe("rev-list", "--quiet", pin.old, pin.new) is not None:
            return Repository(git, pin.project)
    url = pin.url
    if url.startswith(("./", "../")):
        url = relative_to_its_project(url, clone.git("config", "remote.origin.url"))
    home = tester.space.work / InWork.STACK / f".pin-{fingerprint(url)[:12]}"
    home.mkdir(parents=True, exist_ok=True)
    origin = Path(url) if Path(url).is_absolute() else url
    return Clone(origin, home / InWork.CLONE, clone.git.env, pin.project)


def relative_to_its_project(url: str, project_url: str) -> str:
    """Complete a submodule's address as git does. `urljoin` does not know ssh:// and git://."""
    base = f"{project_url.rstrip('/')}/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        if step == "..":
            base = re.sub(r"[^/:]+/$", "", base)
    return base + url


def _in_its_own_commits(result: Result, inner: Repository, real: Mapping[str, str]) -> Result:
    """Put the inner commits in the place of their stand-ins, also in the sentences."""
    about = inner.describe({real[commit.hash] for commit in result.candidates})
    about |= inner.describe({real[step.commit.hash] for step in result.steps})

    def reworded(text: str) -> str:
        for stand_in, commit in real.items():
            text = text.replace(short(stand_in), short(commit))
        return text

    return replace(
        result,
        good=real[result.good],
        bad=real[result.bad],
        candidates=tuple(about[real[commit.hash]] for commit in result.candidates),
        steps=tuple(replace(step, commit=about[real[step.commit.hash]]) for step in result.steps),
        bounds=tuple(real[commit] for commit in result.bounds),
        other_failures=tuple(
            replace(other, commits=tuple(real[commit] for commit in other.commits))
            for other in result.other_failures
        ),
        notes=tuple(map(reworded, result.notes)),
        checks=tuple(map(reworded, result.checks)),
        built_as={real[step.commit.hash]: step.commit.hash for step in result.steps},
    )


def _through(outer: Result, inner: Result, pin: MovedPin, moves: str) -> Result:
    (commit,) = outer.candidates
    note = f"This is a commit of {pin.project}. It came in with {short(commit.hash)}. {moves}."
    return replace(
        inner,
        project=pin.project,
        pins={**outer.pins, outer.project or "self": commit.hash},
        outer=commit,
        notes=(note, *inner.notes, *outer.notes),
        repeat_command=outer.repeat_command,
        evidence_command=outer.evidence_command,
        bisect_log=outer.bisect_log,
    )
