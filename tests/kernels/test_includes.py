import pytest

from bisector.kernels.includes import (
    has_includes_by_macro,
    include_folders,
    includes_of,
    with_include_folders,
    with_includes,
)


@pytest.mark.parametrize(
    ("text", "included"),
    [
        ('#include "a.h"', True),
        ('\ufeff#include "a.h"\r\n', True),
        ('char *s = 1 == \'"\' ? "/*" : "";\n # include"a.h"', True),
        ('/*\n#include "a.h"\n*/', False),
        ('// #include "a.h"', False),
    ],
)
def test_the_key_has_the_headers_that_the_driver_gets(tmp_path, text, included):
    (header := tmp_path / "a.h").write_text("int from_the_header;")
    (kernel := tmp_path / "k.cl").write_text(text)
    assert (header in includes_of(kernel, "", tmp_path)) is included
    assert (b"from_the_header" in with_includes(kernel)) is included


def test_a_header_that_a_macro_names_is_still_an_include():
    assert has_includes_by_macro(b"#include NAME")
    assert not has_includes_by_macro(b"/*\n#include NAME\n*/")


@pytest.mark.parametrize(
    ("options", "folders", "moved"),
    [
        ("-Ia -DX=-Iy -I b", ["a", "b"], "-Inew -DX=-Iy -I new"),
        ('-I "a b" -w', ["a b"], '-I "new" -w'),
        ("-I'a b'", ["a b"], "-I'new'"),
        ('"-Ia b"', ["a b"], '"-Inew"'),
        ("-Iit's -I", ["it's"], "-Inew -I"),
        (r"-Ia\ b", ["a b"], "-Inew"),
    ],
)
def test_folders_are_read_and_changed_as_they_are_quoted(options, folders, moved):
    assert include_folders(options) == folders
    assert with_include_folders(options, lambda _: "new") == moved


def test_includes_are_followed_through_headers_and_options(tmp_path):
    (tmp_path / "inc").mkdir()
    (tmp_path / "k.cl").write_text('#include "a.h"\n')
    (tmp_path / "a.h").write_text('#include <b.h>\n#include "a.h"\n')
    (tmp_path / "inc" / "b.h").touch()
    assert [p.name for p in includes_of(tmp_path / "k.cl", "-I inc", tmp_path)] == [
        "k.cl",
        "a.h",
        "b.h",
    ]


def test_headers_that_include_each_other_are_written_out_once(tmp_path):
    (tmp_path / "k.cl").write_text('#include "a.h"\n')
    (tmp_path / "a.h").write_text('#include "b.h"\nint in_a;')
    (tmp_path / "b.h").write_text('#include "a.h"\nint in_b;')
    text = with_includes(tmp_path / "k.cl")
    assert [text.count(word) for word in (b"in_a", b"in_b", b"#include")] == [1, 1, 0]
