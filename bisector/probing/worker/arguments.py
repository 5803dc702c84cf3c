"""Put a kernel's arguments on the device, between guard zones, and fetch them back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import ceil
from typing import Any, assert_never

import numpy as np
import pyopencl as cl

from bisector.comparing.numbers import POISON, Array, Mismatch
from bisector.probe_plan import ArgumentPlan, is_output, size_in_bytes
from bisector.probing.cl_names import (
    DEFAULT_ALIGNMENT,
    guard_bytes,
    image_format,
    image_type,
    memory_flags,
    sampler_modes,
)
from bisector.probing.worker.data import Data
from bisector.probing.worker.kit import Kit

_ACCESS_FLAGS = cl.mem_flags.READ_WRITE | cl.mem_flags.WRITE_ONLY | cl.mem_flags.READ_ONLY


class MemoryArgument(ABC):
    """An OpenCL memory object. `before` is what it holds when the kernel starts."""

    memory: Any
    """The object that the kernel was last given."""
    _shared: Array | None = None
    """With `use-host-ptr`, the copy of the contents that the driver was last given to work in."""

    def __init__(self, kit: Kit, plan: ArgumentPlan, seed: int, guard: int = 0) -> None:
        """`guard` is the number of poisoned bytes on each side of the contents."""
        self._kit = kit
        self.plan = plan
        self.name = plan["name"]
        self._size = size_in_bytes(plan)
        self._guard = guard
        self._host = self._allocate()
        self._host[:guard] = POISON
        self._host[guard + self._size :] = POISON
        self.before = Data(plan, self._between_guards(self._host))
        self.before.fill(seed)

    def _allocate(self) -> Array:
        """Allocate memory in which the contents have the planned alignment, and no larger one."""
        alignment = self.plan["align"] or DEFAULT_ALIGNMENT
        size = self._size + 2 * self._guard
        block = np.empty(size + 2 * alignment, np.uint8)
        start = (alignment - block.ctypes.data - self._guard) % (2 * alignment)
        return block[start : start + size]

    def _between_guards(self, block: Array) -> Array:
        return block[self._guard : self._guard + self._size]

    def send(self) -> None:
        """Make a new `memory`."""
        flags = 0
        for name in memory_flags(self.plan):
            flags |= getattr(cl.mem_flags, name)
        if flags & cl.mem_flags.USE_HOST_PTR:
            self._shared = self._allocate()
            self._shared[:] = self._host
        self.memory = self._create(flags)

    @abstractmethod
    def _create(self, flags: Any) -> object: ...

    @abstractmethod
    def fetch(self) -> Data:
        """Read the contents back after the run."""


class BufferArgument(MemoryArgument):
    """A buffer. An output lies between guard zones, and a write to one fails the probe."""

    def __init__(self, kit: Kit, plan: ArgumentPlan, seed: int) -> None:
        size = size_in_bytes(plan)
        if size > kit.device.max_mem_alloc_size:
            kit.cannot_tell(f"{plan['name']} is larger than the device's largest allocation")
        # A sub-buffer must start at the device's alignment, which it gives in bits.
        alignment = max(kit.device.mem_base_addr_align // 8, 1)
        guard = ceil(guard_bytes(plan) / alignment) * alignment
        if size + 2 * guard > kit.device.max_mem_alloc_size:
            guard = 0
        super().__init__(kit, plan, seed, guard)

    def _create(self, flags: Any) -> object:
        context = self._kit.context
        if self._shared is not None:
            return cl.Buffer(context, flags, hostbuf=self._between_guards(self._shared))
        self._whole = cl.Buffer(context, flags, hostbuf=self._host)
        return self._whole.get_sub_region(self._guard, self._size) if self._guard else self._whole

    def part(self, offset: int, size: int) -> object:
        """Give the buffer that the kernel was last given, or a sub-buffer of it."""
        if (offset, size) == (0, self._size):
            return self.memory
        if self._shared is None:
            return self._whole.get_sub_region(self._guard + offset, size)
        return self.memory.get_sub_region(offset, size)

    def fetch(self) -> Data:
        after = Data(self.plan)
        # Read the object that the kernel wrote. A driver may keep it apart from the whole buffer.
        cl.enqueue_copy(self._kit.queue, after.raw, self.memory)
        if self._guard:
            self._check_guard("before", start=0)
            self._check_guard("after", start=self._guard + self._size)
        return after

    def _check_guard(self, side: str, start: int) -> None:
        if self._shared is not None:
            zone = self._shared[start : start + self._guard]
        else:
            zone = np.empty(self._guard, np.uint8)
            cl.enqueue_copy(self._kit.queue, zone, self._whole, src_offset=start)
        if count := int(np.count_nonzero(zone != POISON)):
            detail = f"wrote outside: {count} bytes changed {side} the buffer"
            self._kit.fail(self.name, Mismatch("wrote outside", detail))


class ImageArgument(MemoryArgument):
    """An image of any shape."""

    def _create(self, flags: Any) -> object:
        kit = self._kit
        kit.need("images")
        pixel_format: Any = image_format(self.plan)
        kind = getattr(cl.mem_object_type, image_type(self.plan))
        offered = cl.get_supported_image_formats(kit.context, flags & _ACCESS_FLAGS, kind)
        if pixel_format not in {(f.channel_order, f.channel_data_type) for f in offered}:
            kit.cannot_tell(f"the device lacks the image format of {self.name}")
        host: Array | None = self._host if self._shared is None else self._shared
        description: Any = cl.ImageDescriptor()
        description.image_type = kind
        description.shape = tuple(self.plan["size"])
        description.pitches = (0, 0)
        description.num_mip_levels = description.num_samples = 0
        description.array_size = self.plan["size"][-1] if self.plan.get("shape") == "array" else 0
        description.buffer = None
        if self.plan.get("shape") == "buffer":
            self._buffer = description.buffer = cl.Buffer(kit.context, flags, hostbuf=host)
            flags, host = flags & _ACCESS_FLAGS, None
        create: Any = cl.Image
        pixels = cl.ImageFormat(*pixel_format)
        return create(kit.context, flags, pixels, hostbuf=host, desc=description)

    def fetch(self) -> Data:
        after = Data(self.plan)
        size = tuple(self.plan["size"])
        origin = (0,) * len(size)
        cl.enqueue_copy(self._kit.queue, after.raw, self.memory, origin=origin, region=size)
        return after


class Arguments:
    """The arguments of one launch."""

    def __init__(self, kit: Kit, plans: Sequence[ArgumentPlan], seed: int) -> None:
        self._kit = kit
        self._plans = plans
        self._objects: dict[str, MemoryArgument] = {}
        self.inputs: dict[str, Data] = {}
        """What each argument with contents of its own holds when the kernel starts."""
        for plan in plans:
            name = plan["name"]
            if plan["kind"] == "scalar":
                self.inputs[name] = Data(plan)
                self.inputs[name].fill(seed)
            elif plan["kind"] in ("buffer", "image") and "within" not in plan:
                kind = BufferArgument if plan["kind"] == "buffer" else ImageArgument
                self._objects[name] = kind(kit, plan, seed)
                self.inputs[name] = self._objects[name].before
        self.outputs = [each for each in self._objects.values() if is_output(each.plan)]

    def send(self) -> list[object]:
        """Make the values that the kernel is given. Every call starts from the same contents."""
        for each in self._objects.values():
            each.send()
        return [self._value(plan) for plan in self._plans]

    def _value(self, plan: ArgumentPlan) -> object:
        kit = self._kit
        if "within" in plan:
            whole = self._objects[plan["within"]]
            assert isinstance(whole, BufferArgument)
            return whole.part(plan.get("offset", 0), size_in_bytes(plan))
        match plan["kind"]:
            case "buffer" | "image":
                return self._objects[plan["name"]].memory
            case "scalar":
                return self.inputs[plan["name"]].raw.tobytes()
            case "local":
                if size_in_bytes(plan) > kit.device.local_mem_size:
                    kit.cannot_tell(f"{plan['name']} is larger than the device's local memory")
                return cl.LocalMemory(size_in_bytes(plan))
            case "sampler":
                kit.need("images")
                modes = sampler_modes(plan)
                addressing = getattr(cl.addressing_mode, modes.addressing)
                filtering = getattr(cl.filter_mode, modes.filtering)
                return cl.Sampler(kit.context, modes.normalized, addressing, filtering)
            case unknown:
                assert_never(unknown)
