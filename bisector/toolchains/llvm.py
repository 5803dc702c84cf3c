"""When each version of LLVM came out."""

from datetime import date

_RELEASED = {
    "3.3": date(2013, 6, 17),
    "3.4": date(2014, 1, 2),
    "3.5": date(2014, 9, 3),
    "3.6": date(2015, 2, 27),
    "3.7": date(2015, 9, 1),
    "3.8": date(2016, 3, 8),
    "3.9": date(2016, 9, 2),
    "4": date(2017, 3, 13),
    "5": date(2017, 9, 7),
    "6": date(2018, 3, 8),
    "7": date(2018, 9, 19),
    "8": date(2019, 3, 20),
    "9": date(2019, 9, 19),
    "10": date(2020, 3, 24),
    "11": date(2020, 10, 12),
    "12": date(2021, 4, 14),
    "13": date(2021, 10, 4),
    "14": date(2022, 3, 25),
    "15": date(2022, 9, 6),
    "16": date(2023, 3, 17),
    "17": date(2023, 9, 9),
}
_FIRST_BY_SCHEDULE = 18
"""From this version on, LLVM comes out early in every March and September."""


def released(tool: str, version: tuple[int, ...]) -> date | None:
    """Give the release date of this version of a tool, if the tool is one of LLVM's."""
    if not tool.startswith(("llvm-config", "clang")) or not version:
        return None
    major = version[0]
    if major >= _FIRST_BY_SCHEDULE:
        years, second_half = divmod(major - _FIRST_BY_SCHEDULE, 2)
        return date(2024 + years, 9 if second_half else 3, 1)
    name = ".".join(map(str, version[:2])) if major == 3 else str(major)
    return _RELEASED.get(name)
