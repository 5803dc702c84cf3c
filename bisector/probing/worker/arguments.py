"""Put a kernel's arguments on the device, between guard zones, and fetch them back.

There is one class for each kind of argument, and `make_argument` chooses among them.
"""

from abc import ABC, abstractmethod
from typing import Any, assert_never

import numpy as np
import pyopencl as cl

from bisector.probe_plan import ArgumentPlan, is_output, size_in_bytes
from bisector.probing.cl_names import DEFAULT_ALIGNMENT, image_format, memory_flags, sampler_modes
from bisector.probing.compare import POISON, Array, Mismatch
from bisector.probing.worker.data import Data
from bisector.probing.worker.kit import Kit

_GUARD_BYTES = 4096
"""The least size of a guard zone. Most stray writes land this close to their buffer."""
_ACCESS_FLAGS = cl.mem_flags.READ_WRITE | cl.mem_flags.WRITE_ONLY | cl.mem_flags.READ_ONLY


class Argument(ABC):
    """One argument of one launch."""

    def __init__(self, kit: Kit, plan: ArgumentPlan) -> None:
        self._kit = kit
        self.plan = plan
        self.name = plan["name"]

    @abstractmethod
    def send(self) -> object:
        """Make the value that the kernel is given. Every call starts from the same contents."""


class LocalArgument(Argument):
    """Local memory, which has a size and no contents."""

    def send(self) -> cl.LocalMemory:
        size = size_in_bytes(self.plan)
        if size > self._kit.device.local_mem_size:
            self._kit.cannot_tell(f"{self.name} is larger than the device's local memory")
        return cl.LocalMemory(size)


class SamplerArgument(Argument):
    """A sampler."""

    def send(self) -> cl.Sampler:
        self._kit.need("images")
        modes = sampler_modes(self.plan)
        addressing = getattr(cl.addressing_mode, modes.addressing)
        filtering = getattr(cl.filter_mode, modes.filtering)
        return cl.Sampler(self._kit.context, modes.normalized, addressing, filtering)


class DataArgument(Argument):
    """An argument with contents. `before` is what it holds when the kernel starts."""

    def __init__(self, kit: Kit, plan: ArgumentPlan, seed: int, guard: int = 0) -> None:
        """`guard` is the number of poisoned bytes on each side of the contents."""
        super().__init__(kit, plan)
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


class ScalarArgument(DataArgument):
    """A number, a vector or a struct that is passed by value."""

    def send(self) -> bytes:
        return self.before.raw.tobytes()


class MemoryArgument(DataArgument):
    """An OpenCL memory object, which the kernel may write."""

    _memory: Any
    """The object that the kernel was last given."""
    _shared: Array | None = None
    """With `use-host-ptr`, the copy of the contents that the driver was last given to work in."""

    def send(self) -> object:
        flags = 0
        for name in memory_flags(self.plan):
            flags |= getattr(cl.mem_flags, name)
        if flags & cl.mem_flags.USE_HOST_PTR:
            self._shared = self._allocate()
            self._shared[:] = self._host
        self._memory = self._create(flags)
        return self._memory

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
        guard = 0
        if plan["guard"] and is_output(plan):
            # A sub-buffer must start at the device's alignment, which it gives in bits.
            guard = max(_GUARD_BYTES, kit.device.mem_base_addr_align // 8)
        if size + 2 * guard > kit.device.max_mem_alloc_size:
            guard = 0
        super().__init__(kit, plan, seed, guard)

    def _create(self, flags: Any) -> object:
        context = self._kit.context
        if self._shared is not None:
            return cl.Buffer(context, flags, hostbuf=self._between_guards(self._shared))
        self._whole = cl.Buffer(context, flags, hostbuf=self._host)
        return self._whole.get_sub_region(self._guard, self._size) if self._guard else self._whole

    def fetch(self) -> Data:
        contents = np.empty(self._size, np.uint8)
        # Read the object that the kernel wrote. A driver may keep it apart from the whole buffer.
        cl.enqueue_copy(self._kit.queue, contents, self._memory)
        if self._guard:
            self._check_guard("before", start=0)
            self._check_guard("after", start=self._guard + self._size)
        return Data(self.plan, contents)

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
    """An image of two or three dimensions."""

    def _create(self, flags: Any) -> object:
        kit = self._kit
        kit.need("images")
        size = tuple(self.plan["size"])
        order_name, type_name = image_format(self.plan)
        order = getattr(cl.channel_order, order_name)
        channel_type = getattr(cl.channel_type, type_name)
        image_type = getattr(cl.mem_object_type, f"IMAGE{len(size)}D")
        offered = cl.get_supported_image_formats(kit.context, flags & _ACCESS_FLAGS, image_type)
        if (order, channel_type) not in {(f.channel_order, f.channel_data_type) for f in offered}:
            kit.cannot_tell(f"the device lacks the image format of {self.name}")
        host = self._host if self._shared is None else self._shared
        create: Any = cl.create_image
        pixel_format = cl.ImageFormat(order, channel_type)
        return create(kit.context, flags, pixel_format, shape=size, hostbuf=host)

    def fetch(self) -> Data:
        contents = np.empty(self._size, np.uint8)
        size = tuple(self.plan["size"])
        origin = (0,) * len(size)
        cl.enqueue_copy(self._kit.queue, contents, self._memory, origin=origin, region=size)
        return Data(self.plan, contents)


def make_argument(kit: Kit, plan: ArgumentPlan, seed: int) -> Argument:
    match plan["kind"]:
        case "buffer":
            return BufferArgument(kit, plan, seed)
        case "image":
            return ImageArgument(kit, plan, seed)
        case "scalar":
            return ScalarArgument(kit, plan, seed)
        case "local":
            return LocalArgument(kit, plan)
        case "sampler":
            return SamplerArgument(kit, plan)
        case unknown:
            assert_never(unknown)
