"""The ways in which suites, their results files and Mesa's lists spell the name of one test."""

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
