"""Decide whose version a number in a report is. It is the driver's only with a reason."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bisector.history.versions import name_in

_FIELDS = (
    r"(?i)driver[ _]?version\W+(\d\S*)",
    r"OpenCL (?:C )?\d\.\d +(?!LLVM|[Cc]lang|CUDA|AMD-APP)(?:[A-Za-z]+ +)?(\d\S*)",
)
"""Where OpenCL has every driver give its version. A recipe adds its own."""
_PLATFORM = re.compile(r"OpenCL (?:C )?\d\.\d +(?!LLVM|[Cc]lang)([A-Za-z]+) +\d")
_PLAIN_WORDS = """
    a after again all also an and are as at back bad before between both broke broken build but by
    crashes current downgrade downgraded downgrading either even fails failing fine first fixed for
    from good hangs has have i in including installed installing is it last latest least like new
    newer not now of ok old older on only or passes putting regression released reverting running
    runs same see since so still than that the then this through till to tested testing tried try
    trying under unlike until up update updated updating upgrade upgraded upgrading use used uses
    using versus vs was when whereas while with without worked working works
    ab aber auf avec bei bis com con dans depuis desde e en et la mais met mit na o oder pero seit
    sur und unter von y
"""
"""These stand before a number and name no software. Some are of other languages."""
_NOT_NAMES = frozenset(_PLAIN_WORDS.split())
_BETWEEN = r"[\s`*'\"(\[:=|]"
_AFTER_A_NAME = r"v|ver\.?|versions?(?: between)?|releases?|tag|is|was|to|from|up\w+ed|>=|-"
_OWNER = re.compile(
    rf"(?P<word>[A-Za-z][\w.+-]*?)(?::\w+|/\w+|\.x86_64)?{_BETWEEN}+"
    rf"(?:(?:{_AFTER_A_NAME}){_BETWEEN}+)*$",
    re.IGNORECASE,
)
_NOT_AN_OWNER = re.compile(r"(?i)v|ver\.?|versions?|releases?|tag|.*\.")
_IN_A_LIST = re.compile(r"[\s`*)]*(?:,|/|-+>|=>|\u2192|\.\.|,? ?(?:and|or|to|vs\.?))[\s`*]*")
_A_QUANTITY = re.compile(r" ?(?:%|[mun]?s|sec\w*|[kmgt]i?b(?:/s)?|[mg]hz|fps|gflops|ulps?)\b", re.I)
_LONGEST_LINE = 300


@dataclass(frozen=True)
class Naming:
    """What the driver and its packages are called, and where it prints its version."""

    names: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()

    def with_names(self, names: Iterable[str]) -> "Naming":
        more = [name for name in names if len(name) > 1 and not _is_no_name(name)]
        return Naming((*self.names, *more), self.fields)

    def is_ours(self, name: str) -> bool:
        """A package counts if its name has the driver's as a part, as `mesa-opencl-icd` has."""
        parts = _in_parts(name)
        plain = re.sub(r"(?<=-)lib|(?<=[a-z])\d+(?:t64)?(?=-)", "", parts)  # as in libpocl2
        return any(_in_parts(own) in parts or _in_parts(own) in plain for own in self.names)


def _is_no_name(word: str) -> bool:
    return word.lower() in _NOT_NAMES or _NOT_AN_OWNER.fullmatch(word) is not None


def _in_parts(name: str) -> str:
    return f"-{re.sub(r'[^a-z0-9]+', '-', name.lower())}-"


class Owners:
    """Goes through a report's numbers in order, since one may go on a list that another began."""

    def __init__(self, text: str, naming: Naming) -> None:
        self._text = text
        # Where the recipe does not say, the platform's own answer tells what the driver is called.
        self._naming = naming if naming.fields else naming.with_names(_PLATFORM.findall(text))
        self._last: str | None = None
        """Why the last number that had an owner was not the driver's."""
        self._last_end = 0
        self._is_named = any(
            re.search(rf"{re.escape(name)} v?\d+\.\d", text, re.IGNORECASE)
            for name in self._naming.names
        )
        """The report has a number beside the driver's name, so a lone number needs more."""

    def why_not(self, start: int, end: int, *, has_a_role: bool) -> str | None:
        """Say why the number is not the driver's version, or give None if it is."""
        text = self._text
        before = text[max(start - _LONGEST_LINE, 0) : start].rpartition("\n")[2]
        after = text[end : end + _LONGEST_LINE].partition("\n")[0]
        word = text[start:end]
        if _A_QUANTITY.match(after):
            return "it is a quantity"
        goes_on_a_list = self._last_end and _IN_A_LIST.fullmatch(text, self._last_end, start)
        owner = self._owner(word, before, text[max(start - _LONGEST_LINE, 0) : start])
        if self._is_in_a_field(f"{before}{word}{after}", len(before), len(before) + len(word)):
            self._last = None
        elif owner:
            ours = self._naming.is_ours(owner) or self._ends_with_a_name(before)
            self._last = None if ours else f"it stands beside {owner}"
        elif re.search(r"0x[0-9a-f]+\W*$", before):
            return "it is a version of OpenCL or of an extension"
        elif (has_a_role and not goes_on_a_list) or (
            self._is_named and self._is_in_a_later_sentence(start, before)
        ):
            self._last = None
        elif not goes_on_a_list and (self._last or (self._is_named and not self._last_end)):
            return "nothing says that it is the driver's"
        self._last_end = end
        return self._last

    def _is_in_a_later_sentence(self, start: int, before: str) -> bool:
        """Prose goes back to its subject, which is the driver, when a sentence has ended."""
        since = self._text[max(self._last_end, start - _LONGEST_LINE) : start]
        return bool(re.search(r"[.!?]\s", since) and re.search(r"\b(to|in|on|with) \W?$", before))

    def _owner(self, word: str, before: str, lines_before: str) -> str | None:
        if own := name_in(word):
            return None if _is_no_name(own) else own
        if not before.strip(" `*"):  # A form has its answer below its heading.
            heading = lines_before.rstrip(" `*\n").rpartition("\n")[2]
            before = f"{heading} " if re.search(r"(?i)version\W*$", heading) else ""
        match = _OWNER.search(before)
        return match["word"] if match and not _is_no_name(match["word"]) else None

    def _ends_with_a_name(self, before: str) -> bool:
        """A name may have several words, and be followed by `driver` or `package`."""
        words = re.sub(
            r"(?i)(?:\W|\b(?:driver|package|runtime|opencl|version|build)\b)*$", "", before
        )
        return any(_in_parts(words).endswith(_in_parts(name)) for name in self._naming.names)

    def _is_in_a_field(self, line: str, start: int, end: int) -> bool:
        """A report may list the devices of several drivers, so a line that names one is its."""
        other = _PLATFORM.search(line)
        if other and self._naming.fields and not self._naming.is_ours(other[1]):
            return False
        for pattern in (*self._naming.fields, *_FIELDS):
            for match in re.finditer(pattern, line):
                first, _ = match.span(match.lastindex or 0)
                if start <= first < end:
                    return True
        return False
