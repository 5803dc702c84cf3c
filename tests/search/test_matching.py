import pytest

from bisector.model import Kind, Signature
from bisector.search.matching import learn_pattern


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
