import pytest

from bisector.model import Kind, Signature
from bisector.search.matching import FailurePattern, learn_pattern


def failed(message, code=None):
    return Signature(Kind.FAILED, code=code, message=message)


@pytest.mark.parametrize(
    ("at_bad", "at_good", "other", "same"),
    [
        ("a a a", "", failed("a"), True),
        ("a a a", "", failed("z"), False),
        ("a b a b", "", failed("z"), False),
        ("a b c", "", failed("z"), True),
        ("a b c", "y", failed("z"), False),
        ("a b c", "y", failed("a"), True),
        ("a b c", "", failed("a", code="exit 127"), False),
        ("a b c", "", Signature(Kind.CRASH, message="a"), False),
    ],
)
def test_a_message_is_ignored_only_where_it_varies(at_bad, at_good, other, same):
    pattern = learn_pattern(failed("a"), map(failed, at_bad.split()), map(failed, at_good.split()))
    assert pattern.matches(other) is same


def crash(signal, message="", phase=None):
    return Signature(Kind.CRASH, phase, f"SIG{signal}", message)


HEAP = crash("ABRT", "free(): invalid pointer")


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (crash("ABRT"), crash("SEGV"), False),
        (crash("ABRT"), HEAP, False),
        (crash("ABRT", "Assertion `p` failed"), crash("SEGV"), False),
        (crash("ABRT", "error: the cache is corrupted"), crash("SEGV"), False),
        (crash("SEGV", "error in the linker"), crash("BUS", "cannot map it"), False),
        (crash("SEGV", "error in the linker"), crash("SEGV"), False),
        (crash("SEGV"), crash("BUS"), True),
        (HEAP, crash("SEGV"), True),
        (HEAP, crash("ABRT", "corrupted size vs. prev_size"), True),
        (HEAP, crash("SEGV", phase="compile"), False),
        (HEAP, crash("FPE"), False),
    ],
)
def test_two_crashes_are_one_fault_only_if_they_show_it(first, second, same):
    assert FailurePattern(first).matches(second) is same
    assert FailurePattern(second).matches(first) is same
