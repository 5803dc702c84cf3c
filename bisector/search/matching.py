"""Decide whether two runs show the same failure.

The search, hunts, `explain` and `reproduce` all ask here, so that they agree.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bisector.model import Kind, Signature

VARIED_MESSAGES = 3
"""With this many messages for one kind of failure, the message is noise. Two may be two faults."""
NO_VERDICT = (Kind.PASS, Kind.BUILD_FAILED, Kind.CANNOT_TELL, Kind.NO_DEVICE)
"""Runs of these kinds are no failure of the probe."""

# In a message, each number has become an N. These are what that leaves of `git describe` and of
# a version's suffix.
_VERSION = re.compile(
    r"\S*?N-?g[a-fN]{1,40}\b(?:-dirty)?|\bg(?=[a-f]*N)[a-fN]{2,40}\b(?:-dirty)?"
    r"|\bv?N(?:[-.~+]?(?:rc|pre|devel|dev|alpha|beta|git)N?)+\b|\bvN\b"
)
DAMAGED_MEMORY = re.compile(
    r"\b(?:malloc|free|realloc|munmap_chunk|malloc_consolidate|tcache_thread_shutdown)\(\):"
    r"|\bsysmalloc: Assertion|double free or corruption|corrupted (?:size vs|double-linked list)"
    r"|\*\*\* (?:stack smashing|buffer overflow) detected"
)
"""What glibc prints before it aborts a process whose memory has been overwritten."""
_BAD_ACCESSES = ("SIGSEGV", "SIGBUS")


@dataclass(frozen=True)
class FailurePattern:
    """A rule for which runs count as one failure."""

    signature: Signature
    any_message: bool = False
    """The message differs from run to run, so it is no part of the match."""
    same_fault: frozenset[Signature] = frozenset()
    """Other failures that are known to be this fault."""
    unrelated: frozenset[Signature] = frozenset()
    """Failures that are known to be something else, however much they look like it."""

    def matches(self, signature: Signature) -> bool:
        if signature == self.signature:
            return True
        if signature in self.unrelated:
            return False
        if self.any_message and similar(self.signature, signature):
            return True
        return any(_one_fault(known, signature) for known in (self.signature, *self.same_fault))


def without_versions(message: str) -> str:
    """Take out the versions and commit names that a message has from the build."""
    return _VERSION.sub("N", message)


def _one_fault(first: Signature, second: Signature) -> bool:
    """Say whether two failures show that they are one. Two crashes are not one for being crashes.

    Damaged memory ends in glibc's abort or in a bad access, whichever comes first. So those are
    one fault if glibc reports the damage. An abort without that report may have any cause.
    """
    same_words = without_versions(first.message) == without_versions(second.message)
    if first.kind is second.kind is Kind.CRASH and first.phase == second.phase:
        others = [crash for crash in (first, second) if not _reports_damage(crash)]
        if all(crash.code in _BAD_ACCESSES for crash in others):
            return same_words or _reports_damage(first) or _reports_damage(second)
    return similar(first, second) and same_words


def _reports_damage(crash: Signature) -> bool:
    return crash.code == "SIGABRT" and bool(DAMAGED_MEMORY.search(crash.message))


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
    others = frozenset(unrelated)
    needs_message = any(similar(example, signature) for signature in others)
    any_message = len(variants) >= VARIED_MESSAGES and not needs_message
    return FailurePattern(example, any_message, unrelated=others)
