from bisector.recipe.named import files_in


def test_a_command_names_what_it_reads_and_not_what_it_writes(tmp_path):
    for name in ("run.sh", "my data", "config", "log", "copy", "unnamed"):
        (tmp_path / name).touch()
    command = 'sh run.sh "$HERE/my data" --config=config >> log; cat log | tee copy'
    found = files_in(command, {"HERE": str(tmp_path)}, tmp_path)
    assert {path.name for path in found} == {"sh", "cat", "tee", "run.sh", "my data", "config"}


def test_a_here_document_with_an_odd_quote_still_names_its_script(tmp_path):
    (tmp_path / "run.sh").touch()
    assert tmp_path / "run.sh" in files_in("sh 'run.sh' <<END\nit's here\nEND", {}, tmp_path)
