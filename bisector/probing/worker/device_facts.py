"""Ask a device what it is. An old or broken driver may leave any question unanswered."""

import re
from typing import Any

import pyopencl as cl

from bisector.model import DeviceFacts

_KEEPS_DENORMALS = 1
_CONFIGS = {"float": "single_fp_config", "double": "double_fp_config", "half": "half_fp_config"}


def facts_of(device: cl.Device) -> DeviceFacts:
    names = [_ask(device, key) for key in ("name", "vendor", "version", "driver_version")]
    names += [_ask(device.platform, key) for key in ("name", "vendor", "version")]
    names.append(c_version := _ask(device, "opencl_c_version"))
    version = _number(_ask(device, "version"))
    macros = dict.fromkeys((_ask(device, "extensions") or "").split(), 1)
    if version >= 30:
        macros |= {feature.name: 1 for feature in _ask(device, "opencl_c_features") or ()}
    has = {
        "__IMAGE_SUPPORT__": _ask(device, "image_support"),
        "__ENDIAN_LITTLE__": _ask(device, "endian_little"),
        "__EMBEDDED_PROFILE__": _ask(device, "profile") == "EMBEDDED_PROFILE",
    }
    macros |= {name: 1 for name, is_defined in has.items() if is_defined}
    macros["__OPENCL_VERSION__"] = version * 10
    kept = [name for name, key in _CONFIGS.items() if (_ask(device, key) or 0) & _KEEPS_DENORMALS]
    return DeviceFacts(
        tuple(dict.fromkeys(name.strip() for name in names if name)),
        macros,
        min(_number(c_version), version),
        tuple(kept),
    )


def versions_of(device: cl.Device) -> dict[str, str]:
    """Give what a driver's maintainer asks for first. The platform's often names its LLVM."""
    versions = {"Platform": _ask(_ask(device, "platform"), "version")}
    versions |= {
        "Device's version": _ask(device, "version"),
        "Driver": _ask(device, "driver_version"),
    }
    return {name: " ".join(text.split()) for name, text in versions.items() if text}


def _ask(subject: object, name: str) -> Any:
    try:
        return getattr(subject, name)
    except (cl.Error, UnicodeError, AttributeError):
        return None


def _number(version: str | None) -> int:
    match = re.search(r"(\d)\.(\d)", version or "")
    return int(match[1] + match[2]) if match else 10
