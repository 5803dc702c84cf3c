"""Lay the command line's flags over a probe's own settings."""

import math
import re
from collections.abc import Mapping
from typing import Any

from bisector.errors import InputError
from bisector.kernels.numbers import extent
from bisector.recipe.fields import check_pattern, parse_time
from bisector.records import Json

_TOLERANCES = ("ulps", "abs", "rel")
_SIZES = ("global", "local")


def with_flags(settings: Mapping[str, Any], flags: Mapping[str, str]) -> Json:
    """Give the settings with these flags applied. A flag has the name of its key in a file."""
    merged = dict(settings)
    for key, text in flags.items():
        try:
            if key in _TOLERANCES:
                _check_tolerance(text)
                merged["compare"] = {**merged.get("compare", {}), key: text}
            elif key in _SIZES:
                merged[key] = re.split(r"\s*,\s*|(?<=[1-9])\s*x\s*|(?<=\d0)\s*x\s*", text.strip())
                extent(merged[key], {})
            elif key == "timeout":
                parse_time(text)
                merged[key] = text
            else:
                merged[key] = (
                    text if key in ("options", "compile-for", "measure") else check_pattern(text)
                )
            if key in ("options", *_SIZES) and not {"kernel", "python"} & settings.keys():
                raise ValueError("this is for a kernel, and the probe is a command; leave it out")
        except ValueError as error:
            raise InputError(f"--{key}: {error}") from None
    return merged


def _check_tolerance(text: str) -> None:
    if not re.fullmatch(r"[\d.]+(?:[eE][-+]?\d+)?", text) or not math.isfinite(float(text)):
        raise ValueError(f"{text!r} is not a tolerance; give a number such as 4 or 1e-6")
