import pytest

from bisector.installed.icds import library_named_by


@pytest.mark.parametrize("text", ["lib a.so", "\ufefflib a.so\r\n", "\n lib a.so \nmore\n"])
def test_an_icd_file_is_read_however_it_was_saved(tmp_path, text):
    (tmp_path / "a.icd").write_text(text)
    assert library_named_by(tmp_path / "a.icd") == "lib a.so"
