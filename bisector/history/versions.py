"""Take apart a version as a distribution, a build or a tag writes it."""

import re

_HASH = re.compile(
    r"(?:[-.+~_]g|git[-.+~_]?(?:\d+[-.+~_])?|\.r\d+[-.+~_]|\d{8}[-.+~_])([0-9a-f]{7,40})(?![0-9a-z])"
)
_DATE = re.compile(r"(?:19|20)\d{6}(?:\d{4}|\d{6})?|\d{10}")
_RELEASE = re.compile(
    r"(\d+(?:(?:\.\d+)+|(?:_\d+)*))(?:[-._~]?(rc|alpha|beta)\.?(\d*))?", re.IGNORECASE
)
"""After a number with dots, `_2` is a package's revision."""
_BEFORE_ITS_RELEASE = re.compile(r"[-._~]?(?:devel|dev|pre)(?![a-z])|~git", re.IGNORECASE)
_REVISION = re.compile(r"(?:[+~.][a-z]+\d*)*[-_](?:r?\d)", re.IGNORECASE)
_DOTTED = re.compile(r"\d+[._]\d")

ReleaseNumber = tuple[tuple[int, ...], str]
"""The numbers without their trailing zeros, and a mark such as `rc2`."""


def embedded_hash(version: str) -> str | None:
    """Find the commit in a version such as `6.0.r843.g3b6e5c4-2` or `1.4+git20160820.3b6e5c4`."""
    found = [match[1] for match in _HASH.finditer(version) if not _DATE.fullmatch(match[1])]
    return found[-1] if found else None


def upstream_version(version: str) -> str:
    """Drop what a packager adds, so that `1:23.1.0~rc2+dfsg-1` gives `23.1.0-rc2`."""
    match = _release_in(version)
    if match is None:
        return version
    return f"{match[1]}-{match[2]}{match[3]}" if match[2] else match[1]


def release_number(version: str) -> ReleaseNumber | None:
    """Give what `v6.0`, `6.0.0` and `pocl_6.0-2` have in common."""
    match = _release_in(version)
    if match is None:
        return None
    numbers = list(written_numbers(version))
    while len(numbers) > 1 and numbers[-1] == 0:
        numbers.pop()
    return tuple(numbers), f"{match[2]}{match[3]}".lower() if match[2] else ""


def written_numbers(version: str) -> tuple[int, ...]:
    """Give the release's numbers with their trailing zeros, and without their padding."""
    match = _release_in(version)
    return tuple(map(int, re.split(r"[._]", match[1]))) if match else ()


def is_a_development_build(version: str) -> bool:
    """Say whether it is one such as `23.1.0-devel`, which comes before its release."""
    match = _release_in(version)
    return bool(match and _BEFORE_ITS_RELEASE.match(version, match.end()))


def package_version(version: str) -> str | None:
    """Give the release and the packager's revision, such as `1.4-5`, if there is a revision."""
    match = _release_in(version)
    if match and _REVISION.match(version, match.end()):
        return re.sub(
            r"[._-](?:x86.64|amd64|aarch64|arm64|i[36]86)\b.*", "", version[match.start() :]
        )
    return None


def name_in(version: str) -> str:
    """Give what comes before the release's number, such as a package's name."""
    match = _release_in(version)
    return re.sub(
        r"(?i)(?:\d+:|(?<![a-z])v|[-_:. ])+$", "", version[: match.start() if match else 0]
    )


def is_plain_release(tag: str) -> bool:
    """Say whether a tag ends with its release's number, which `22.3-branchpoint` does not."""
    match = _release_in(tag)
    return match is not None and match.end() == len(tag)


def _release_in(version: str) -> re.Match[str] | None:
    """Match the release's number. It comes after the package's name and the epoch."""
    start = version.rfind(":") + 1
    if file_name := re.match(r"[a-z][a-z0-9+.-]*_(?=\d+\.)", version):
        start = max(start, file_name.end())
    if dotted := _DOTTED.search(version, start):
        start = dotted.start()
    return _RELEASE.search(version, start)
