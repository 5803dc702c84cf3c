"""Read the lists of expected failures, flakes and skips that a recipe names."""

import re
from collections.abc import Iterator

from bisector.errors import InputError
from bisector.recipe.document import Document
from bisector.recipe.fields import check_pattern, suggest
from bisector.recipe.schema import HuntSpec
from bisector.suites.deqp import name_and_status
from bisector.suites.lists import STATUSES, USUAL_STATUSES, Lists


def read_lists(spec: HuntSpec, document: Document) -> Lists:
    fails = {}
    for where, line in _lines(spec, document, "fails"):
        name, status = name_and_status(line)
        if status not in STATUSES:
            cure = suggest(status, USUAL_STATUSES) if status else "write NAME,Fail"
            raise InputError(f"{where}: no known status after a comma; {cure}")
        fails[name] = status
    flakes, skips = (_patterns(spec, document, key) for key in ("flakes", "skips"))
    return Lists(fails, flakes, skips)


def _patterns(spec: HuntSpec, document: Document, key: str) -> tuple[re.Pattern[str], ...]:
    found = []
    for where, line in _lines(spec, document, key):
        try:
            found.append(re.compile(check_pattern(line), re.IGNORECASE))
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
    return tuple(found)


def _lines(spec: HuntSpec, document: Document, key: str) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each entry in the files under `hunt.KEY`."""
    for name in getattr(spec, key):
        path = document.home("hunt", key) / name
        try:
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            document.fail(("hunt", key), f"{path}: {error.strerror}; correct the name")
        for number, line in enumerate(text.splitlines(), 1):
            if (line := line.strip()) and not line.startswith("#"):
                if "\0" in line or "\ufffd" in line:
                    raise InputError(f"{path}:{number}: not UTF-8 text; save it as UTF-8")
                yield f"{path}:{number}", line
