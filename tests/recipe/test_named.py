from bisector.recipe.named import files_in, includes_of


def test_a_command_names_what_it_reads_and_not_what_it_writes(tmp_path):
    for name in ("run.sh", "my data", "config", "log", "copy", "unnamed"):
        (tmp_path / name).touch()
    command = 'sh run.sh "$HERE/my data" --config=config >> log; cat log | tee copy'
    found = files_in(command, {"HERE": str(tmp_path)}, tmp_path)
    assert {path.name for path in found} == {"sh", "cat", "tee", "run.sh", "my data", "config"}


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
