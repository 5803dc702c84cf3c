"""The demo's cases: each is a few commits to the teaching driver, and a probe."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Edit:
    """One commit, which replaces `old` with `new` in a file of the driver."""

    subject: str
    file: str
    old: str
    new: str

    def undone(self, subject: str) -> "Edit":
        """Make the commit that reverts this one."""
        return Edit(subject, self.file, self.new, self.old)


@dataclass(frozen=True)
class DemoCase:
    """One regression: its story for the user, the probe that shows it, and its commits."""

    story: str
    probe: str
    """The probe's entry in the recipe, as YAML."""
    edits: dict[int, Edit]
    """The commits that matter, by their number in the history. All others are harmless."""
    is_application: bool = False
    """The probe is application.c, and the demo bisects with `--capture`."""


_CALL = "kernel->entry(arguments, id, size);"
_COUNT = "at += 4) operations++;"
_BUILD = "    count_operations(program);\n"

_TYPO = Edit(
    "Tidy the buffer queries", "memory.c", "int buffer_info(Object", "int buffer_info(Objet"
)
_BATCHES = Edit(
    "Run work-items in batches of 64", "kernel.c", "id[0] < size[0];", "id[0] < size[0] / 64 * 64;"
)
_CONTRACT = Edit(
    "Contract multiplies and adds by default",
    "compiler.c",
    "int contract = 0;",
    'int contract = optimise && !strstr(program->data, "FP_CONTRACT OFF");',
)
_HALF = Edit(
    "Add half overloads of mad",
    "compiler.c",
    _BUILD,
    '    if (strstr(program->data, "mad(")) {\n'
    "        strcpy(program->log, \"error: call to 'mad' is ambiguous\");\n"
    "        return BUILD_PROGRAM_FAILURE;\n"
    f"    }}\n{_BUILD}",
)

CASES = {
    "vector-add": DemoCase(
        "A vector add has started to leave elements out, and some commits do not build.",
        "vector-add",
        {
            14: _TYPO,
            19: _TYPO.undone("Fix the build"),
            23: _BATCHES,
        },
    ),
    "application": DemoCase(
        "An application's result fails its validation, and nobody knows which launch is wrong.",
        "{command: ./application}",
        {7: _CONTRACT, 23: _BATCHES},
        is_application=True,
    ),
    "allocation": DemoCase(
        "Large buffers used to be refused. Now they are accepted, and the kernel never runs.",
        "max-alloc",
        {11: Edit("Raise the allocation limit", "driver.h", "(16 * MIB)", "(64 * MIB)")},
    ),
    "compile-hang": DemoCase(
        "The compiler spins on chains of mad, and for a while a compile error hides that.",
        "{use: compile-time, timeout: 8s}",
        {
            9: Edit(
                "Count nested multiply-adds once",
                "compiler.c",
                _COUNT,
                'at += strncmp(at, "mad(mad(", 8) ? 4 : 0)\n        operations++;',
            ),
            13: _HALF,
            22: _HALF.undone("Drop the half overloads of mad"),
        },
    ),
    "precision": DemoCase(
        "Results have drifted in their last bits, which the specification allows.",
        "fp-contract",
        {20: _CONTRACT},
    ),
    "miscompile": DemoCase(
        "With inline helpers the work-item id turns to 0, on some runs only.",
        "inline-call",
        {
            6: Edit(
                "Let a kernel share one id between work-items",
                "kernel.c",
                _CALL,
                "kernel->entry(arguments, kernel->loses_ids ? (size_t[3]){0} : id, size);",
            ),
            13: Edit(
                "Hoist ids out of inlined helpers",
                "compiler.c",
                _BUILD,
                f"{_BUILD}    /* Where the program lands in memory differs from run to run. */\n"
                "    int hoisted = ((uintptr_t)program / 4096 + getpid()) % 5 < 2;\n"
                '    hoisted = hoisted && strstr(program->data, "inline ");\n'
                "    program->loses_ids = optimise && hoisted;\n",
            ),
        },
    ),
    "never-worked": DemoCase(
        "Host pointers that are aligned to only 4 bytes give wrong results. When did they work?",
        "host-ptr",
        {
            0: Edit(
                "",
                "memory.c",
                "buffer->data = host;",
                "buffer->data = (char *)((uintptr_t)host & ~(uintptr_t)63);",
            )
        },
    ),
    "slowdown": DemoCase(
        "Memory bandwidth has dropped.",
        "bandwidth",
        {
            17: Edit(
                "Reload the arguments for each work-item",
                "kernel.c",
                _CALL,
                f"memcpy(values, kernel->values, sizeof values), {_CALL}",
            )
        },
    ),
}
