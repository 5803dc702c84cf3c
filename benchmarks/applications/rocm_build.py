"""Build a kernel for one of ROCm's offline devices. It needs no GPU, and only Python's library."""

import ctypes
import sys
from ctypes import byref, c_char_p, c_size_t, c_ssize_t, c_uint, c_uint64, c_void_p
from pathlib import Path

cl = ctypes.CDLL("libOpenCL.so.1")
cl.clCreateContextFromType.restype = cl.clCreateProgramWithSource.restype = c_void_p
text = ctypes.create_string_buffer(1 << 16)
size = c_size_t(len(text))


def name_of(info, handle, key):
    info(c_void_p(handle), key, size, text, None)
    return text.value.decode()


platforms, count = (c_void_p * 8)(), c_uint()
cl.clGetPlatformIDs(8, platforms, byref(count))
amd = next(p for p in platforms[: count.value] if "AMD" in name_of(cl.clGetPlatformInfo, p, 0x902))
offline = (c_ssize_t * 5)(0x1084, amd, 0x403F, 1, 0)
context = c_void_p(cl.clCreateContextFromType(offline, c_uint64(0xFFFFFFFF), None, None, None))
devices = (c_void_p * 512)()
cl.clGetContextInfo(context, 0x1081, c_size_t(ctypes.sizeof(devices)), devices, None)
device = next(d for d in devices if name_of(cl.clGetDeviceInfo, d, 0x102B) == "gfx1030")
source = c_char_p(Path(sys.argv[1]).read_bytes())
program = c_void_p(cl.clCreateProgramWithSource(context, 1, byref(source), None, None))
if cl.clBuildProgram(program, 1, byref(c_void_p(device)), b"", None, None):
    cl.clGetProgramBuildInfo(program, c_void_p(device), 0x1183, size, text, None)
    sys.exit(text.value.decode().partition("\n")[0])
