import re

import pytest

from bisector.suites.lists import Lists
from bisector.suites.names import same_test
from bisector.suites.piglit import piglit_filter
from bisector.suites.selection import Selection
from bisector.suites.suite import Results
from bisector.suites.verdict import one_test


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("vec.add_int", "vec.add_int", True),
        ("vec.add_int", "vec_add.int", False),
        ("vec.add_int", "vec.add.int", False),
        ("Vec.Add", "vec.add", False),
        ("Sizes/Vec.Add", "Sizes.Vec.Add", False),
        ("a.b", "a.b.a.b", True),
        ("vec@add_int", "vec.add_int", True),
        ("vec@add_int", "vec_add.int", False),
        ("api@clFinish", "api/clfinish", True),
        ("api@clFinish", "piglit.api_.clfinish", True),
        ("api/clfinish", "piglit.api_.clfinish", True),
        ("program@abs-1.0", "piglit.program.abs-1_0", True),
        ("program@abs-1.0@x/y 0.5", "piglit.program.abs-1_0.x/y 0.5", True),
        ("program@abs-1.0", "program@abs-1_0", False),
        ("program@vec.add", "program.vec@add", False),
        ("program@vec@add_int", "piglit.program.vec_add.int", False),
        ("piglit.program.vec.add_int", "piglit.program.vec_add.int", False),
    ],
)
def test_only_spellings_of_one_name_match(first, second, same):
    for written, reported in ((first, second), (second, first)):
        assert same_test(written, reported) is same
        assert Lists({written: "fail"}).excuses("", reported, "fail") is same
        symptom, _ = one_test(Results({reported: "pass"}), written)
        assert symptom.passed is same


def test_names_that_look_alike_keep_their_own_status():
    lists = Lists({"vec.add_int": "fail", "vec_add.int": "crash"})
    assert lists.excuses("", "vec.add_int", "fail")
    assert not lists.excuses("", "vec_add.int", "fail")


def test_an_entry_stands_for_the_subtests_until_one_of_them_is_listed():
    assert Lists({"a@b": "fail"}).excuses("", "piglit.a.b.large", "fail")
    assert not Lists({"a@b": "fail", "a@b@small": "fail"}).excuses("", "piglit.a.b.large", "fail")


def test_a_name_without_its_class_must_be_that_of_one_test():
    results = Results({"vec.add": "pass", "vec.mul": "pass", "matrix.mul": "fail"})
    assert one_test(results, "add")[1].outcomes == {"vec.add": "pass"}
    assert one_test(results, "mul")[1].outcomes == {"mul": "missing"}


def test_piglit_is_asked_for_no_test_that_only_looks_alike():
    pattern = piglit_filter("piglit.program.vec_add-1_0")
    assert re.search(pattern, "program@vec_add-1.0")
    assert not re.search(pattern, "program@vec@add-1.0")


def test_a_list_keeps_its_released_key_unless_that_is_another_lists_too():
    def key(*names):
        return Selection(Lists(dict.fromkeys(names, "fail"))).key

    released = [{"program@sub@sat-1@0": "fail", "vec@add": "fail"}, [], {}]
    assert key("program@sub_sat-1.0", "vec.add") == released
    assert key("piglit.program.sub_sat-1_0", "vec.add") == released
    assert key("vec.add.int") != key("vec.add_int") != key("vec_add.int")
    assert key("a@b_c") != key("a@b_c", "a_b@c")
