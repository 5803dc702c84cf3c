import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bisector.probing import output_file
from bisector.probing.output_file import NUMBERS, TEXT, read_output


def read_text(path, piece_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(output_file, "_PIECE_BYTES", piece_bytes)
        parts = read_output(path, None)
    return parts[NUMBERS].tobytes(), parts[TEXT].tobytes()


@pytest.mark.parametrize("piece_bytes", [1, 7, 1000])
def test_text_is_split_as_the_released_version_stored_it(tmp_path, piece_bytes):
    path = tmp_path / "out"
    path.write_bytes(b"\xef\xbb\xbf  sum=-1.5e3,a,b;2ms\r\n\n0x1f v1.2.3 -INF .5,\tend ")
    numbers = np.array([-1500, 2, -np.inf, 0.5]).tobytes()
    assert read_text(path, piece_bytes) == (numbers, b"sum= ,a,b; ms 0x1f v1.2.3 , end")


@given(st.text("12.e-+x ,;\nainf\ufeff", max_size=40), st.integers(1, 6))
def test_the_size_of_the_pieces_makes_no_difference(tmp_path_factory, text, piece_bytes):
    path = tmp_path_factory.mktemp("output") / "out"
    path.write_bytes(text.encode())
    assert read_text(path, piece_bytes) == read_text(path, 1000)


def test_a_binary_byte_in_a_later_piece_makes_the_file_binary(tmp_path):
    (tmp_path / "out").write_bytes(b"1 " * 200_000 + b"\0")
    parts = read_output(tmp_path / "out", None)
    assert (list(parts), parts[NUMBERS].size) == ([NUMBERS], 400_001)


def test_reading_text_takes_little_more_memory_than_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(output_file, "_PIECE_BYTES", 4096)
    size = (tmp_path / "out").write_bytes(b"at 0.12345678\n" * 30_000)
    tracemalloc.start()
    try:
        parts = read_output(tmp_path / "out", None)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert parts[NUMBERS].size == 30_000
    assert peak < 2 * size
