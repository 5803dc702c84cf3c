"""Find the pins that a commit moves, and make commits that move one pin a step at a time."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from posixpath import normpath

from bisector.history.clone import Clone
from bisector.history.repository import Repository

_SUBMODULE = re.compile(r":160000 160000 (\w+) (\w+) M\0([^\0]+)\0")
_REF = "refs/bisect-driver/pin"


@dataclass(frozen=True)
class MovedPin:
    """A submodule, or with a `pattern` a revision in a manifest."""

    project: str
    path: str
    old: str
    new: str
    url: str
    pattern: str | None = None


def moved_submodules(clone: Clone, parent: str, commit: str) -> Iterator[MovedPin]:
    moved = _SUBMODULE.findall(clone.git("diff-tree", "-r", "-z", "--raw", parent, commit))
    settings = clone.git.settings(f"--blob={commit}:.gitmodules", "--list") if moved else {}
    names = {normpath(path): key[10:-5] for key, path in settings.items() if key.endswith(".path")}
    for old, new, path in moved:
        name = names.get(path, path)
        yield MovedPin(name, path, old, new, settings.get(f"submodule.{name}.url", ""))


def pinned_revision(history: Repository, commit: str, file: str, pattern: str) -> str | None:
    match = re.search(pattern, history.text(commit, file) or "", re.MULTILINE)
    return match[1] if match else None


def copies_of_a_submodule(clone: Clone, pin: MovedPin) -> list[Path]:
    """List the repositories that the builds, or the user, have fetched it into."""
    homes = list(clone.path.glob("worktrees/*"))
    if clone.local:
        homes.append(clone.local.common_dir)
    copies = (home / "modules" / pin.project for home in homes)
    return [copy for copy in copies if ".." not in Path(pin.project).parts and copy.is_dir()]


def stand_ins(
    clone: Clone, base: str, pin: MovedPin, inner: Repository, old: str, new: str
) -> Mapping[str, str]:
    """For each inner commit from `old` to `new`, make one that is `base` with the pin there.

    They have the inner commits' subjects and the shape of their history, and always the same hash.
    """
    lines = inner.between(old, new)
    inside = {line[0] for line in lines}
    before = sorted({parent for line in lines for parent in line[1:]} - inside - {old})
    lines = [*([commit] for commit in before), [old, *before], *lines]
    marks = {line[0]: f":{number}" for number, line in enumerate(lines, 1)}
    about, time = inner.describe(marks), clone.time(base)
    manifest = clone.text(base, pin.path) if pin.pattern else None
    stream = []
    for commit, *parents in lines:
        first, *others = [marks[parent] for parent in parents] or [base]
        stream += [f"commit {_REF}", f"mark {marks[commit]}"]
        stream += [f"committer bisect-driver <bisect-driver@localhost> {time} +0000"]
        stream += _data(f"{about[commit].subject}\n\n{commit}")
        stream += [f"from {first}", *(f"merge {other}" for other in others)]
        stream += _change(pin, commit, manifest)
    stream += [f"get-mark {mark}" for mark in marks.values()]
    made = clone.git("fast-import", "--quiet", "--force", lines=stream).split()
    return dict(zip(marks, made, strict=True))


def _change(pin: MovedPin, revision: str, manifest: str | None) -> list[str]:
    path = '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", normpath(pin.path)).replace("\n", "\\n"))
    match = re.search(pin.pattern or "", manifest or "", re.MULTILINE)
    if not (pin.pattern and manifest and match):
        return [f"M 160000 {revision} {path}"]
    text = f"{manifest[: match.start(1)]}{revision}{manifest[match.end(1) :]}\n"
    return [f"M 100644 inline {path}", *_data(text)]


def _data(text: str) -> list[str]:
    return [f"data {len(text.encode())}", text]
