"""The ways in which suites, their results files and Mesa's lists spell the name of one test."""

import csv
import re
from collections.abc import Iterable, Iterator

PIGLIT = "piglit."
"""What the names in piglit's JUnit files start with."""
_SEPARATOR = "[@/._]"


def undoubled(name: str) -> str:
    """Turn `a.a` into `a`. CTest gives a test's name as its class too."""
    half = name[: len(name) // 2]
    return half if half and name == f"{half}.{half}" else name


def listed_name(name: str) -> str:
    """Respell a name from piglit's JUnit files as piglit and Mesa list it. Other names stay."""
    if not name.startswith(PIGLIT):
        return name
    return re.sub(r"^api_(?=\.)", "api", name.removeprefix(PIGLIT)).replace(".", "@")


def normalised_name(name: str) -> str:
    """Spell a name so that all the ways of writing it are equal."""
    return re.sub(_SEPARATOR, "@", listed_name(undoubled(name)).lower())


def parents_of(name: str) -> Iterator[str]:
    """Yield the names of which this may be a piglit subtest, the longest first."""
    while name.startswith(PIGLIT) and (name := name.rpartition(".")[0]):
        yield name


def spelt_like(wanted: str, names: Iterable[str]) -> list[str]:
    """List the names that are another spelling of `wanted`."""
    normalised = normalised_name(wanted)
    # Most names are ruled out by their end, which is much quicker than respelling them.
    end = normalised.rpartition("@")[2]
    return [
        name for name in names if name.lower().endswith(end) and normalised_name(name) == normalised
    ]


def piglit_filter(names: str) -> str:
    """Make a `-t` pattern for tests, one a line. A subtest's name chooses the test that has it."""
    patterns = []
    for name in names.strip().splitlines():
        groups = [
            _SEPARATOR.join(map(re.escape, group.split("_"))).replace(r"\*", ".*")
            for group in re.split("[@/.]", listed_name(name))
        ]
        lengths = [len(groups)] if "*" in name else range(1, len(groups) + 1)
        patterns += [_SEPARATOR.join(groups[:length]) for length in lengths]
    return "|".join(f"^{pattern}$" for pattern in dict.fromkeys(patterns))


def name_and_status(line: str) -> tuple[str, str]:
    """Split a line of deqp-runner's `NAME,Status[,SECONDS]`. The status comes in lower case."""
    fields = next(csv.reader([line], skipinitialspace=True)) if '"' in line else line.split(",")
    if len(fields) > 2 and re.fullmatch(r"[\d.e+-]*", fields[-1].strip()):
        fields.pop()
    if len(fields) < 2:
        return line, ""
    status = fields.pop().strip().lower()
    # What a test does now is in the brackets of `UnexpectedImprovement(Skip)`.
    if improvement := re.fullmatch(r"unexpectedimprovement(?:\((\w+)\))?", status):
        status = improvement[1] or "pass"
    return ",".join(fields).strip(), status
