"""The table of contents of an archive. Every value is checked, since anybody may have made it."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from bisector.model import Verdict

FORMAT = 1

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Revision = Annotated[str, Field(pattern=r"^[0-9A-Za-z][0-9A-Za-z_.:+~-]*$", max_length=200)]
"""A hash or a release. It can be no option, and no expression of git's."""
Text = Annotated[str, Field(max_length=10_000)]
AbsolutePath = Annotated[str, Field(pattern=r"^(/[^/\x00]+)+$", max_length=4096)]
Place = Literal["PREFIX", "SOURCE_DIR", "BUILD_DIR"]


class _Checked(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Bisection(_Checked):
    """What was asked, and what was concluded so far."""

    probe: Text
    find: Literal["regression", "fix"]
    good: Revision | None
    bad: Revision | None
    verdicts: dict[Revision, Verdict]
    culprit: Revision | None
    choice: dict[Literal["--probe", "--test"], Text]
    """The flags that chose among the recipe's own probes and tests."""
    other_flags: list[Text]
    """These may hold commands, and so they are only ever shown."""


class ExportedBuild(_Checked):
    """One stored build, under facts that mean the same on any machine."""

    commit: Revision
    clean: bool
    seconds: Annotated[float, Field(ge=0, le=1e9)]
    made_with: dict[Text, Text]
    """All that the build depends on, under names that a message can use."""
    manifests: dict[Place, Digest]
    reads: Digest | None
    libraries: list[AbsolutePath]
    patches: list[Text]
    reads_trees: bool
    asked_git: bool
    toolchains: list[AbsolutePath]
    """Where its fetched toolchains were."""


class Contents(_Checked):
    """The first file of an archive."""

    format: Annotated[int, Field(ge=1, le=FORMAT)]
    recipe: Text
    work: AbsolutePath
    """The work directory that it came from, which builds may have compiled in."""
    bisection: Bisection | None
    toolchains: list[Text]
    """The names of the toolchains that were chosen there, the latest first."""
    builds: list[ExportedBuild]
    libraries: dict[AbsolutePath, Text]
    """The hash of each of the system's libraries that the builds load."""
    objects: dict[Digest, Annotated[int, Field(ge=0)]]
    """The size of each further file."""
