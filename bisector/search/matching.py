"""Decide whether two runs show the same failure.

The search, hunts, `explain` and `reproduce` all ask here, so that they agree.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from bisector.model import Signature

VARIED_MESSAGES = 3
"""With this many messages for one kind of failure, the message is noise. Two may be two faults."""


@dataclass(frozen=True)
class FailurePattern:
    """A rule for which runs count as one failure."""

    signature: Signature
    any_message: bool = False
    """The message differs from run to run, so it is no part of the match."""

    def matches(self, signature: Signature) -> bool:
        if self.any_message:
            return similar(self.signature, signature)
        return self.signature == signature


def similar(first: Signature, second: Signature) -> bool:
    """Return whether two failures are alike in everything except perhaps their messages."""
    return (first.kind, first.phase, first.code) == (second.kind, second.phase, second.code)


def learn_pattern(
    example: Signature, at_bad: Iterable[Signature], unrelated: Iterable[Signature] = ()
) -> FailurePattern:
    """Work out how much of `example` another run must share to be the same failure.

    `at_bad` are runs of a build that has the fault. `unrelated` are runs that are known not to
    show it, such as those of the good end. If one of them is similar, only the message can tell
    the two apart.
    """
    variants = {signature for signature in at_bad if similar(example, signature)}
    needs_message = any(similar(example, signature) for signature in unrelated)
    return FailurePattern(example, len(variants) >= VARIED_MESSAGES and not needs_message)
