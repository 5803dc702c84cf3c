"""Ask AMD's driver for its offline devices. pyopencl refuses the property, so this calls it."""

from ctypes import CFUNCTYPE, POINTER, c_ssize_t, c_uint64, c_void_p, cast

import pyopencl as cl

_PLATFORM, _OFFLINE_DEVICES = 0x1084, 0x403F
_CREATE_CONTEXT_FROM_TYPE = 5
"""Its place among the driver's functions, to which every object points first."""
_Create = CFUNCTYPE(c_void_p, c_void_p, c_uint64, c_void_p, c_void_p, c_void_p)


def offline_context(platform: cl.Platform) -> cl.Context | None:
    functions = cast(platform.int_ptr, POINTER(POINTER(c_void_p)))[0]
    properties = (c_ssize_t * 5)(_PLATFORM, platform.int_ptr, _OFFLINE_DEVICES, 1, 0)
    create = _Create(functions[_CREATE_CONTEXT_FROM_TYPE])
    handle = create(properties, int(cl.device_type.ALL), None, None, None)
    return cl.Context.from_int_ptr(handle) if handle else None
