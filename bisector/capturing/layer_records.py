"""The records that the layer writes as JSON. A `Blob` names a file with more of them, or data."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

Blob = str


class FailedCall(BaseModel):
    """The first time that a function gave this error. `launches` were made before it."""

    call: str
    error: int
    launches: int


class Answer(BaseModel):
    """The first answer to a query. `kernel` is all zeros if it is about the device."""

    query: int
    kernel: Blob
    answer: Blob
    launches: int


class BuildStarted(BaseModel):
    building: Blob


class BuildEnded(BaseModel):
    built: Blob
    error: int


class BinaryRefused(BaseModel):
    refused: bool


class LaunchLost(BaseModel):
    lost: int


class Unfollowed(BaseModel):
    """A call of a function that the application asked for by its name."""

    unfollowed: Blob


class LaunchSaved(BaseModel):
    """The contents of the process's launch of this number were kept. `launch` describes them."""

    saved: int
    launch: Blob


Call = (
    LaunchSaved
    | FailedCall
    | Answer
    | BuildStarted
    | BuildEnded
    | BinaryRefused
    | LaunchLost
    | Unfollowed
)
"""One line of a process's file `calls`."""


class Compiled(BaseModel):
    """A program that was made from one source. Each list ends with a None."""

    source: Blob
    options: Blob
    directory: Blob
    headers: list[tuple[Blob, Blob, Blob, Blob] | None]
    """The folder and the name that each was found by, its path and its text."""
    embedded: list[tuple[Blob, Blob] | None]
    """The name and the text of each header that was given as a program."""


class Linked(BaseModel):
    units: list[Blob | None]
    options: Blob


class Unreplayable(BaseModel):
    unreplayable: Blob


Program = Compiled | Linked | Unreplayable


class KernelOrigin(BaseModel):
    program: Blob


class Memory(BaseModel):
    """A buffer or an image. Two with the same `allocation` may overlap."""

    size: int
    flags: int
    offset: int
    host: int
    """The address of the application's own memory, if the object uses that."""
    allocation: int
    contents: Blob
    result: Blob | None = None
    """The contents after the launch, if the kernel could write it and got to its end."""


class Buffer(Memory):
    kind: Literal["buffer"]


class Image(Memory):
    kind: Literal["image"]
    type: int
    format: tuple[int, int]
    pixel: int
    region: list[int]


class Sampler(BaseModel):
    kind: Literal["sampler"]
    modes: tuple[int, int, int]


class Scalar(BaseModel):
    kind: Literal["scalar"]
    size: int
    contents: Blob


class Local(BaseModel):
    """An argument that was given a size and no value. A null pointer may be given so."""

    kind: Literal["local"]
    size: int


Value = Annotated[Buffer | Image | Sampler | Scalar | Local, Field(discriminator="kind")]


class SavedLaunch(BaseModel):
    """A launch's sizes and arguments. Sizes that the application left out are zeros."""

    global_size: list[int] = Field(alias="global")
    local: list[int]
    offset: list[int]
    values: list[Value]
