"""Turn what commits, logs and drivers say into text that is safe to show and to compare."""

import hashlib
import json
import re

from bisector.masking import STAND_IN, masked, secret_behind

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?)")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PATH = re.compile(r"[\w.~+-]*(?:/[\w.+@-]+)+/?")
_NUMBER = re.compile(
    r"[-+]?(?:\b0x[0-9a-f]+|\b(?=[a-f]*\d)[0-9a-f]{6,}\b|\d+(?:\.\d+)*(?:e[-+]?\d+)?"
    r"|\b(?:nan|inf)\b)",
    re.IGNORECASE,
)


def plain(text: str) -> str:
    """Drop terminal escapes and control characters; keep tabs and newlines."""
    return _CONTROL.sub("", _ESCAPE.sub("", text))


def normalised(message: str) -> str:
    """The part of a message that stays the same from one showing of a fault to the next."""
    text = masked(plain(message))[:400]
    return " ".join(_NUMBER.sub("N", _PATH.sub("PATH", text)).split())


def fingerprint(*parts: object, with_secrets: bool = True) -> str:
    """Hash JSON-like values. A stand-in counts as its secret, where that can be had."""

    def secret(stand_in: re.Match[str]) -> str:
        return json.dumps(secret_behind(stand_in[0]) or stand_in[0])[1:-1]

    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(
        (STAND_IN.sub(secret, text) if with_secrets else text).encode()
    ).hexdigest()


def short(name: str) -> str:
    """Twelve digits of a hash, or the whole of a version."""
    return name[:12] if len(name) >= 40 and name.isalnum() else name


def duration(seconds: float) -> str:
    """A time as people say it."""
    if seconds < 10:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def sentence(clause: str) -> str:
    """Give it a capital and a full stop."""
    return f"{clause[:1].upper()}{clause[1:]}."


def counted(number: int, noun: str) -> str:
    """`1 run`, `2 runs`."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def megabytes(size: int) -> str:
    """Write a number of bytes as `412 MB`, or as `0.3 MB`."""
    return f"{size / 1e6:.0f} MB" if size >= 10e6 else f"{size / 1e6:.1f} MB"
