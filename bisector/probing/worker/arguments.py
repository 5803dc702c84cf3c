"""Put a kernel's arguments on the device, between guard zones, and fetch them back."""

from typing import Any

import numpy as np
import pyopencl as cl

from bisector.probing.compare import POISON, Array, Mismatch
from bisector.probing.worker.data import Data
from bisector.probing.worker.kit import Kit

_GUARD = 4096
_CHANNEL_TYPES = {"f4": "FLOAT", "f2": "HALF_FLOAT"} | {
    f"{letter}{size}": f"{sign}_INT{8 * size}"
    for letter, sign in (("i", "SIGNED"), ("u", "UNSIGNED"))
    for size in (1, 2, 4)
}
_ACCESS = {"read-only", "write-only", "read-write"}


def _constant(group: Any, word: str) -> int:
    return int(getattr(group, word.upper().replace("-", "_")))


def _aligned(size: int, before: int, alignment: int) -> Array:
    """Memory whose byte `before` is aligned to `alignment`, and to nothing larger."""
    block = np.empty(size + 2 * alignment, np.uint8)
    start = (alignment - block.ctypes.data - before) % (2 * alignment)
    return block[start : start + size]


class Argument:
    """One argument of one case."""

    def __init__(self, kit: Kit, plan: dict[str, Any], seed: int) -> None:
        self._kit, self.plan, self.name = kit, plan, str(plan["name"])
        self.is_output = plan["role"] != "in"
        self._words = plan["flags"]
        self._guard = 0
        if plan["kind"] in ("local", "sampler"):
            return
        self._size = plan["count"] * plan["layout"]["size"]
        if plan["kind"] == "buffer":
            if plan["guard"] and self.is_output:
                self._guard = max(_GUARD, kit.device.mem_base_addr_align // 8)
            if self._size + 2 * self._guard > kit.device.max_mem_alloc_size:
                self._guard = 0
            if self._size > kit.device.max_mem_alloc_size:
                kit.cannot_tell(f"{self.name} is larger than the device's largest allocation")
        self._host = _aligned(self._size + 2 * self._guard, self._guard, plan["align"] or 4096)
        self._host[: self._guard] = self._host[self._guard + self._size :] = POISON
        self.before = Data(plan, self._inside(self._host))
        self.before.fill(seed)

    def _inside(self, block: Array) -> Array:
        return block[self._guard : self._guard + self._size]

    def send(self) -> Any:
        """What the kernel is given. Every call starts from the same contents."""
        kit, plan = self._kit, self.plan
        if plan["kind"] == "local":
            size = plan["count"] * plan["layout"]["size"]
            if size > kit.device.local_mem_size:
                kit.cannot_tell(f"{self.name} is larger than the device's local memory")
            return cl.LocalMemory(size)
        if plan["kind"] == "sampler":
            kit.need("images")
            return self._sampler()
        if plan["kind"] == "scalar":
            return self.before.raw.tobytes()
        flags = sum({_constant(cl.mem_flags, word) for word in self._words})
        self._shared = None
        if "use-host-ptr" in self._words:
            self._shared = _aligned(len(self._host), self._guard, plan["align"] or 4096)
            self._shared[:] = self._host
        else:
            flags |= cl.mem_flags.COPY_HOST_PTR
        self._memory = self._image(flags) if plan["kind"] == "image" else self._buffer(flags)
        return self._memory

    def _buffer(self, flags: int) -> Any:
        context = self._kit.context
        if self._shared is not None:
            return cl.Buffer(context, flags, hostbuf=self._inside(self._shared))
        self._whole = cl.Buffer(context, flags, hostbuf=self._host)
        return self._whole.get_sub_region(self._guard, self._size) if self._guard else self._whole

    def _image(self, flags: int) -> Any:
        kit, size, member = self._kit, self.plan["size"], self.plan["layout"]["members"][0]
        kit.need("images")
        if not _ACCESS.intersection(self._words):
            access = {"in": "read-only", "out": "write-only", "inout": "read-write"}
            flags |= _constant(cl.mem_flags, access[self.plan["role"]])
        order: Any = _constant(cl.channel_order, {1: "R", 2: "RG", 4: "RGBA"}[member["lanes"]])
        channel: Any = _constant(cl.channel_type, _CHANNEL_TYPES[member["format"]])
        kind: Any = _constant(cl.mem_object_type, f"IMAGE{len(size)}D")
        use: Any = flags & 7
        offered = cl.get_supported_image_formats(kit.context, use, kind)
        if (order, channel) not in {(f.channel_order, f.channel_data_type) for f in offered}:
            kit.cannot_tell(f"the device lacks the image format of {self.name}")
        host = self._host if self._shared is None else self._shared
        form = cl.ImageFormat(order, channel)
        create: Any = cl.create_image
        return create(kit.context, flags, form, shape=tuple(size), hostbuf=host)

    def _sampler(self) -> cl.Sampler:
        words = set(self._words)
        filtering = _constant(cl.filter_mode, "linear" if "linear" in words else "nearest")
        modes = sorted(words - {"normalized", "linear", "nearest"}) or ["clamp-to-edge"]
        addressing = _constant(cl.addressing_mode, modes[0])
        return cl.Sampler(self._kit.context, "normalized" in words, addressing, filtering)

    def fetch(self) -> Data:
        """The contents after the run. Fails the probe if a guard zone was written."""
        queue, block = self._kit.queue, np.empty(len(self._host), np.uint8)
        if self.plan["kind"] == "image":
            size = tuple(self.plan["size"])
            cl.enqueue_copy(queue, block, self._memory, origin=(0,) * len(size), region=size)
            return Data(self.plan, block)
        # The contents come from the object that the kernel wrote; a driver may keep it apart.
        cl.enqueue_copy(queue, self._inside(block), self._memory)
        for side, start in (("before", 0), ("after", self._guard + self._size)):
            zone = block[start : start + self._guard]
            if self._shared is not None:
                zone[:] = self._shared[start : start + self._guard]
            elif self._guard:
                cl.enqueue_copy(queue, zone, self._whole, src_offset=start)
            if count := int(np.count_nonzero(zone != POISON)):
                detail = f"wrote outside: {count} bytes changed {side} the buffer"
                self._kit.fail(self.name, Mismatch("wrote outside", detail))
        return Data(self.plan, self._inside(block))
