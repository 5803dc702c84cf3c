from bisector import Overrides
from bisector.masking import revealed


def test_secrets_in_a_typed_command_are_hidden_and_can_be_put_back(monkeypatch):
    monkeypatch.setenv("ARCHIVE_TOKEN", "expanded-by-the-shell")
    typed = "fetch -t expanded-by-the-shell ftp://me:opensesame@a.invalid ftp://me:$WORD@b.invalid"
    kept = Overrides(run=typed).run
    assert ("expanded" in kept, "opensesame" in kept, ":$WORD@" in kept) == (False, False, True)
    assert revealed(kept) == typed
    assert Overrides(run=kept).run == kept
