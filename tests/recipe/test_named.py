from bisector.recipe.named import files_in


def test_a_command_names_what_it_reads_and_not_what_it_writes(tmp_path):
    for name in ("run.sh", "my data", "config", "log", "copy", "unnamed"):
        (tmp_path / name).touch()
    command = 'sh run.sh "$HERE/my data" --config=config >> log; cat log | tee copy'
    found = files_in(command, {"HERE": str(tmp_path)}, tmp_path)
    assert {path.name for path in found} == {"sh", "cat", "tee", "run.sh", "my data", "config"}
