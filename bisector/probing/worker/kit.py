"""What a probe is given besides a context and a queue: building, checking and reporting."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyopencl as cl

from bisector.comparing.numbers import POISON, Array, Mismatch, Tolerance, compare
from bisector.comparing.reference import Reference
from bisector.kernels.source import SPIRV_MAGIC
from bisector.model import Kind
from bisector.probing.worker.messages import Events, Job, ProbeEnded
from bisector.text import normalised

# Characters of a compiler's error and of a printed line, so that a symptom stays short.
_LONGEST_ERROR = 400
_LONGEST_QUOTE = 100


def error_name(error: cl.Error) -> str:
    codes: Any = cl.status_code
    return f"CL_{codes.to_string(error.code, 'ERROR_%d')}"


def compile_error(error: cl.Error, log: str) -> ProbeEnded:
    """Make the symptom of a failed build from the first error in its log."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    first = next((line for line in lines if "error" in line.lower()), lines[0] if lines else "")
    # Drivers put the position before or after "error", in files with random names.
    message = normalised(re.sub(r"\S*:\d+:\d+\S*", "", first))
    return ProbeEnded(Kind.COMPILE_ERROR, first[:_LONGEST_ERROR], message, error_name(error))


class Kit:
    """The third argument of a Python probe."""

    def __init__(
        self, device: cl.Device, job: Job, events: Events, only_to_build: cl.Context | None = None
    ) -> None:
        """With a context that is `only_to_build` in, there is no queue."""
        self.device = device
        self.context = only_to_build or cl.Context([device])
        if only_to_build is None:
            self.queue = cl.CommandQueue(self.context)
        self.random = np.random.default_rng(job["plan"]["seed"])
        self.tolerance = Tolerance(**job["plan"]["compare"])
        self._events = events
        self._options = job["plan"]["options"]
        self._minds_group_limit = not job["plan"].get("captured")
        """Some drivers take larger groups than they admit to, and applications rely on that."""
        only_compiles = job["plan"].get("compile only") or only_to_build is not None
        self._generates_all_code = only_compiles or not job["plan"].get("captured")
        """A replay leaves the other kernels alone, as the application did. One may not compile."""
        self._added_options = job["options"]
        self._prelude = job["prelude"].encode()
        self._against = Reference(Path(job["against"])) if job["against"] else None
        self._record = Reference(Path(job["record"])) if job["record"] else None
        self._differences: dict[str, Mismatch] = {}

    def phase(self, name: str) -> None:
        """Say what comes next, for the report of a crash or a hang."""
        self._events.phase(name)

    def metric(self, value: float) -> None:
        """Report the number that this run measured."""
        self._events.tell(metric=float(value))

    def note(self, facts: Mapping[str, object]) -> None:
        """Record facts about the device. The report lists those that the culprit changed."""
        self._events.note(facts)

    def cannot_tell(self, why: str) -> NoReturn:
        """End the probe with no verdict on the driver."""
        raise ProbeEnded(Kind.CANNOT_TELL, why, normalised(why))

    def has(self, feature: str) -> bool:
        """Say whether the device has a feature: an extension's name, `images` or `spirv`."""
        if feature == "spirv":
            with suppress(cl.Error):
                return "SPIR-V" in str(self.device.il_version)
        if feature == "images":
            return bool(self.device.image_support)
        return feature in self.device.extensions.split()

    def need(self, *features: str) -> None:
        """End the probe with no verdict unless the device has all these features."""
        for feature in features:
            if not self.has(feature):
                self.cannot_tell(f"the device lacks {feature}")

    def build(self, source: str | bytes, options: str | None = None) -> Any:
        """Build a program with exactly these options, or else with the probe's.

        `pyopencl.Program.build` is avoided: it re-splits the options and adds its own.
        """
        program = self._compiled(source, self._options if options is None else options, "_build")
        return self._with_code(program)

    def link(self, units: Sequence[tuple[bytes, str]], options: str) -> Any:
        """Compile each source with its own options, and link them."""
        programs = [self._compiled(source, how, "compile") for source, how in units]
        try:
            linked = cl._cl._Program.link(self.context, programs, options.encode(), [self.device])
        except cl.Error as error:
            raise compile_error(error, str(error)) from None
        return self._with_code(linked)

    def _compiled(self, source: str | bytes, options: str, method: str) -> Any:
        self.phase("compile")
        if self._added_options is not None:
            options = f"{options} {self._added_options}".strip()
        source = source.encode() if isinstance(source, str) else source
        if source.startswith(SPIRV_MAGIC):
            self.need("spirv")
            program = cl._cl._create_program_with_il(self.context, source)
        else:
            # Before 2026, pyopencl takes only text. What is not UTF-8 has to stay bytes.
            whole: str | bytes = self._prelude + source
            with suppress(UnicodeError):
                whole = (self._prelude + source).decode()
            program = cl._cl._Program(self.context, whole)
        try:
            getattr(program, method)(options=options.encode(), devices=[self.device])
        except cl.Error as error:
            log = ""
            with suppress(cl.Error, UnicodeError):
                log = str(program.get_build_info(self.device, cl.program_build_info.LOG))
            print(log)
            raise compile_error(error, log) from None
        return program

    def _with_code(self, program: Any) -> Any:
        # PoCL puts off code generation until the first enqueue, unless it is asked for a binary.
        if self._generates_all_code:
            with suppress(cl.Error):
                program.get_info(cl.program_info.BINARY_SIZES)
        return program

    def generate_code(self, program: Any) -> None:
        """Ask about each kernel, since some drivers only then finish compiling it."""
        with suppress(cl.Error):
            for kernel in program.all_kernels():
                kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device)

    def buffer(self, array: Array) -> cl.Buffer:
        self.phase("transfer")
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self.context, flags, hostbuf=np.ascontiguousarray(array))

    def output(self, count: int, dtype: Any) -> cl.Buffer:
        """Make a buffer full of poison, so that an element that is never written shows."""
        return self.buffer(np.full(count * np.dtype(dtype).itemsize, POISON, np.uint8))

    def run(
        self, program: Any, name: str, size: Any, group: Any, *args: Any, offset: Any = None
    ) -> None:
        """Run a kernel to its end. The sizes are tuples, and `group` may be None."""
        self.phase("run")
        kernel = cl.Kernel(program, name)
        limit = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device)
        if group and self._minds_group_limit and (items := int(np.prod(group))) > limit:
            self.cannot_tell(f"the kernel needs {items} work-items in a group, and gets {limit}")
        for index, value in enumerate(args):
            kernel.set_arg(index, value)
        cl.enqueue_nd_range_kernel(self.queue, kernel, size, group, offset).wait()
        self.queue.finish()

    def read(self, buffer: cl.Buffer, dtype: Any) -> Array:
        self.phase("read back")
        array = np.empty(buffer.size // np.dtype(dtype).itemsize, dtype)
        cl.enqueue_copy(self.queue, array, buffer)
        return array

    def fail(self, name: str, mismatch: Mismatch) -> NoReturn:
        """End the probe with a wrong result in the output `name`."""
        if mismatch.shares:
            self._events.tell(
                wrong={"name": name, "size": mismatch.size, "shares": list(mismatch.shares)}
            )
        raise ProbeEnded(Kind.WRONG_RESULT, f"{name}: {mismatch.detail}", mismatch.category)

    def expect(self, name: str, actual: Array, expected: Any, **tolerance: Any) -> None:
        """Fail unless they match. The keywords are those of `compare` in a probe file."""
        limits = Tolerance(**tolerance) if tolerance else self.tolerance
        if mismatch := compare(actual, expected, limits):
            self.fail(name, mismatch)

    def expect_reference(self, name: str, actual: Array, before: Array | None = None) -> None:
        """Compare with the good end or with the reference run, where there is one.

        The probe fails only when it ends, so that every output that differs is known.
        """
        if self._record:
            self._record.save(name, actual)
        expected = self._against.load(name) if self._against else None
        if expected is None:
            return
        if expected.dtype != actual.dtype:
            self.cannot_tell(f"the two devices' macros give {name} different types")
        mismatch = compare(actual, expected, self.tolerance)
        if mismatch and before is not None and not compare(actual, before, Tolerance()):
            mismatch = Mismatch("never ran", f"never ran: it is unchanged; {mismatch.detail}")
        if mismatch:
            self._differences.setdefault(name, mismatch)

    def expect_reference_text(self, name: str, text: str) -> None:
        """Compare text as `expect_reference` compares numbers."""
        if self._record:
            self._record.save(name, np.frombuffer(text.encode(), np.uint8))
        expected = self._against.load(name) if self._against else None
        if expected is not None and (mismatch := text_mismatch(text, expected.tobytes().decode())):
            self._differences.setdefault(name, mismatch)

    def finish(self) -> None:
        """Fail with the first output that differed from its reference, if any did."""
        if self._differences:
            names = list(self._differences)
            self.note({"differs": names})
            self.fail(names[0], self._differences[names[0]])


def text_mismatch(actual: str, expected: str) -> Mismatch | None:
    """Compare the lines in any order, since work-items print in any order."""
    got = sorted(actual.splitlines())
    wanted = sorted(expected.splitlines())
    if got == wanted:
        return None
    parts = [f"{len(got)} lines, expected {len(wanted)}"]
    if unexpected := set(got) - set(wanted):
        parts.append(f"unexpected {min(unexpected)[:_LONGEST_QUOTE]!r}")
    if missing := set(wanted) - set(got):
        parts.append(f"missing {min(missing)[:_LONGEST_QUOTE]!r}")
    return Mismatch("wrong text", "; ".join(parts))
