import bisector
from bisector.outputs import progress, watching


def test_off_a_terminal_a_build_is_announced_and_then_counted(project, capsys, monkeypatch):
    p = project("ok")
    p.recipe["build"]["steps"].append("echo '[3/452] Building'; sleep 2.5")
    for seconds, counted in ((60, False), (1, True)):
        monkeypatch.setattr(progress, "_TASK_LINE_SECONDS", seconds)
        with watching() as show:
            bisector.test(p.load(), "main", bisector.Options(p.root / str(seconds)), show)
        printed = capsys.readouterr().err
        assert f"building {p.commits[0][:12]}, clean\n" in printed
        assert ("[3/452]" in printed) == counted
