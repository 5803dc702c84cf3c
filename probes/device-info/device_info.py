"""Check what a device advertises against itself and against the specification's minimums."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyopencl as cl

from bisector.comparing.numbers import Mismatch
from bisector.probing.worker.kit import Kit

FIELDS = """NAME VENDOR VERSION OPENCL_C_VERSION PROFILE TYPE EXTENSIONS MAX_COMPUTE_UNITS
MAX_WORK_ITEM_DIMENSIONS MAX_WORK_ITEM_SIZES MAX_WORK_GROUP_SIZE ADDRESS_BITS GLOBAL_MEM_SIZE
MAX_MEM_ALLOC_SIZE LOCAL_MEM_SIZE LOCAL_MEM_TYPE MAX_CONSTANT_BUFFER_SIZE MAX_CONSTANT_ARGS
MAX_PARAMETER_SIZE MEM_BASE_ADDR_ALIGN HOST_UNIFIED_MEMORY ENDIAN_LITTLE SINGLE_FP_CONFIG
DOUBLE_FP_CONFIG IMAGE_SUPPORT IMAGE2D_MAX_WIDTH IMAGE2D_MAX_HEIGHT MAX_SAMPLERS
PREFERRED_VECTOR_WIDTH_FLOAT PREFERRED_VECTOR_WIDTH_DOUBLE PREFERRED_VECTOR_WIDTH_HALF
COMPILER_AVAILABLE""".split()  # noqa: SIM905
KIB, MIB = 1 << 10, 1 << 20
SOURCE = "kernel void twice(global int *data) { data[get_global_id(0)] *= 2; }"


def probe(context: cl.Context, queue: cl.CommandQueue, kit: Kit) -> None:
    limits(context, queue, kit)
    if kit.device.compiler_available:
        data = np.arange(1, 65, dtype=np.int32)
        buffer = kit.buffer(data)
        kit.run(kit.build(SOURCE), "twice", data.shape, None, buffer)
        kit.expect("a kernel from the advertised compiler", kit.read(buffer, np.int32), 2 * data)


def limits(context: cl.Context, queue: cl.CommandQueue, kit: Kit) -> None:
    info: dict[str, Any] = {}
    for field in FIELDS:
        with suppress(cl.Error):  # not every version has every field
            info[field] = kit.device.get_info(getattr(cl.device_info, field))
    kit.note({f"CL_DEVICE_{field}": value for field, value in info.items()})
    broken = [rule for rule, holds in _rules(kit.device, info).items() if not holds]
    if broken:
        rules = "; ".join(broken)
        fields = [f"{field} is {value}" for field, value in info.items() if field in rules.split()]
        kit.fail("device info", Mismatch(rules, f"{rules} ({', '.join(fields)})"))


def _rules(device: cl.Device, info: dict[str, Any]) -> dict[str, bool]:
    version = re.match(r"OpenCL (\d+)\.(\d+)\b", device.version)
    release = (int(version[1]), int(version[2])) if version else (1, 0)
    largest, memory = device.max_mem_alloc_size, device.global_mem_size
    sizes, align = device.max_work_item_sizes, device.mem_base_addr_align
    doubles = "cl_khr_fp64" in device.extensions.split()
    rules = {
        "VERSION must start with OpenCL and a number": version is not None,
        "PROFILE must be full or embedded": device.profile in ("FULL_PROFILE", "EMBEDDED_PROFILE"),
        "MAX_MEM_ALLOC_SIZE must not exceed GLOBAL_MEM_SIZE": 0 < largest <= memory,
        "MAX_MEM_ALLOC_SIZE must fit in ADDRESS_BITS": largest <= 1 << device.address_bits,
        "MAX_COMPUTE_UNITS must be at least 1": device.max_compute_units >= 1,
        "MAX_WORK_GROUP_SIZE must be at least 1": device.max_work_group_size >= 1,
        "MEM_BASE_ADDR_ALIGN must be a power of two": align > 0 and align & align - 1 == 0,
        "PREFERRED_VECTOR_WIDTH_DOUBLE must be 0 exactly when cl_khr_fp64 is missing": (
            bool(info.get("PREFERRED_VECTOR_WIDTH_DOUBLE")) == doubles
        ),
    }
    if device.type & cl.device_type.CUSTOM and not device.type & cl.device_type.CPU:
        return rules
    rules["MAX_WORK_ITEM_SIZES must be three or more, each at least 1"] = (
        len(sizes) >= 3 and min(sizes) >= 1
    )
    if device.profile != "FULL_PROFILE":
        return rules
    # The least that any version of the full profile asks for.
    minimums = {
        "MAX_MEM_ALLOC_SIZE": max(min(memory // 4, 1024 * MIB), 32 * MIB),
        "LOCAL_MEM_SIZE": 32 * KIB if release >= (1, 1) else 16 * KIB,
        "MAX_CONSTANT_BUFFER_SIZE": 64 * KIB,
        "MAX_PARAMETER_SIZE": 1024 if release >= (1, 1) else 256,
        "MEM_BASE_ADDR_ALIGN": 1024,
    }
    rules["COMPILER_AVAILABLE must be true in the full profile"] = bool(device.compiler_available)
    if device.image_support:
        minimums |= {"IMAGE2D_MAX_WIDTH": 8192, "IMAGE2D_MAX_HEIGHT": 8192, "MAX_SAMPLERS": 16}
    return rules | {
        f"{field} must reach the full profile's minimum": info.get(field, 0) >= least
        for field, least in minimums.items()
    }
