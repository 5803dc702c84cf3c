"""Say whether two names are those of one test.

piglit lists a test as `api@add-1.0` and prints it as `api/add-1.0`. Its JUnit files have
`piglit.api_.add-1_0`, and it ignores case. Any other suite has one spelling for each test.
"""

import re
from collections.abc import Iterator

PIGLIT = "piglit."
"""What the names in piglit's JUnit files start with."""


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
    """Give what all spellings of a name have in common. Stored keys hold it, so it never changes.

    Other tests may have that in common too, as `a.b_c` and `a_b.c` do. Only `same_test` can tell.
    """
    return re.sub("[@/._]", "@", listed_name(undoubled(name)).lower())


def same_test(first: str, second: str) -> bool:
    first, second = undoubled(first), undoubled(second)
    if first.startswith(PIGLIT) or second.startswith(PIGLIT):
        return not _in_piglits_junit(first).isdisjoint(_in_piglits_junit(second))
    if "@" not in first and "@" not in second:
        return first == second
    listed, other = (first, second) if "@" in first else (second, first)
    listed, other = listed.lower().replace("/", "@"), other.lower().replace("/", "@")
    return other in (listed, listed.replace("@", "."))


def _in_piglits_junit(name: str) -> set[str]:
    """List how piglit's JUnit files may spell a name, less their prefix.

    They turn a dot in a test's name into `_`, but not one in the subtest's name that may follow.
    """
    if name.startswith(PIGLIT):
        return {re.sub("[@/]", ".", listed_name(name).lower())}
    groups = re.split("[@/]", name.lower())
    escaped = [group.replace(".", "_") for group in groups]
    return {".".join(escaped[:count] + groups[count:]) for count in range(len(groups) + 1)}


def parents_of(name: str) -> Iterator[str]:
    """Yield the names of which this may be a piglit subtest, the longest first."""
    while name.startswith(PIGLIT) and (name := name.rpartition(".")[0]):
        yield name
