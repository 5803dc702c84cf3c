"""Send files to another machine's store in pieces, so that a large one cannot fill the memory."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bisector.building.objects import PIECE, Objects, pieces


class Piece(NamedTuple):
    """A part of the file with this hash. An empty one ends the file."""

    digest: str
    content: bytes
    transfer: str
    """Keeps apart two transfers of one file to one machine."""


def send_in_pieces(
    sources: Mapping[str, Path], digests: Iterable[str], send: Callable[[list[Piece]], object]
) -> None:
    """Send those of the `sources` that have these hashes. Small files share a message."""
    transfer = os.urandom(4).hex()
    batch: list[Piece] = []
    size = 0
    for digest in digests:
        for content in pieces(sources[digest]):
            batch.append(Piece(digest, content, transfer))
            size += len(content)
            if size >= PIECE:
                send(batch)
                batch, size = [], 0
        batch.append(Piece(digest, b"", transfer))
    if batch:
        send(batch)


def store_pieces(objects: Objects, batch: Sequence[Piece]) -> None:
    """Take one message of `send_in_pieces`. A file is stored once it is whole and checked."""
    for digest, content, transfer in batch:
        partial = objects.path(f"incoming-{digest}.{transfer}")
        with partial.open("ab") as file:
            file.write(content)
        if not content:
            objects.receive(digest, pieces(partial))
            partial.unlink()
