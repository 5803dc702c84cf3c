"""Print each OpenCL platform that has a device. Exit with 1 if there is none.

This runs as a script and needs only Python's own library. With no argument it asks the system's
loader, as an application does. With a driver's library it asks that alone, and prints its devices.
"""

import ctypes
import sys
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

_PLATFORM_NAME, _DEVICE_NAME, _ALL_DEVICES = 0x902, 0x102B, 0xFFFFFFFF
_MOST = 64
_ListPlatforms = CFUNCTYPE(c_int, c_uint, c_void_p, c_void_p)
_ListDevices = CFUNCTYPE(c_int, c_void_p, c_uint64, c_uint, c_void_p, c_void_p)
_Info = CFUNCTYPE(c_int, c_void_p, c_uint, c_size_t, c_void_p, c_void_p)
# Every object starts with a pointer to its driver's functions. These are their places there.
_PLATFORM_INFO, _DEVICE_IDS, _DEVICE_INFO = 1, 2, 3


def _function(handle: int, place: int) -> int:
    address: int = ctypes.cast(handle, POINTER(POINTER(c_void_p)))[0][place]
    return address


def _name(handle: int, place: int, key: int) -> str:
    text = ctypes.create_string_buffer(1024)
    _Info(_function(handle, place))(handle, key, len(text) - 1, text, None)
    return text.value.decode(errors="replace").strip()


def _platforms(library: str | None) -> list[int]:
    if library:
        look_up = ctypes.CDLL(library).clGetExtensionFunctionAddress
        look_up.argtypes, look_up.restype = [c_char_p], c_void_p
        list_them = _ListPlatforms(look_up(b"clIcdGetPlatformIDsKHR"))
    else:
        list_them = _ListPlatforms(("clGetPlatformIDs", ctypes.CDLL("libOpenCL.so.1")))
    platforms, count = (c_void_p * _MOST)(), c_uint()
    return (
        []
        if list_them(_MOST, platforms, byref(count))
        else list(filter(None, platforms[: count.value]))
    )


def _devices(platform: int) -> list[int]:
    devices, count = (c_void_p * _MOST)(), c_uint()
    list_them = _ListDevices(_function(platform, _DEVICE_IDS))
    failed = list_them(platform, _ALL_DEVICES, _MOST, devices, byref(count))
    return [] if failed else list(filter(None, devices[: count.value]))


def main(library: str | None = None) -> None:
    try:
        found = {platform: _devices(platform) for platform in _platforms(library)}
    except (OSError, AttributeError) as error:
        sys.exit(f"error: {error}")
    for platform, devices in found.items():
        if library:
            print(*(f"device: {_name(d, _DEVICE_INFO, _DEVICE_NAME)}\n" for d in devices), end="")
        elif devices:
            print(f"platform with a device: {_name(platform, _PLATFORM_INFO, _PLATFORM_NAME)}")
    if not any(found.values()):
        sys.exit("error: there is no OpenCL device")


if __name__ == "__main__":
    main(*sys.argv[1:])
