import socket

import pytest

from bisector.downloads import DownloadError, download, get, get_json
from tests.servers import serving

USED_UP = {"x_ratelimit_remaining": 0, "x_ratelimit_reset": 0}


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (lambda request: request.answer(403, **USED_UP), r"used up until \d\d:\d\d"),
        (lambda request: request.answer(401), "401"),
        (b"<html>Log in to use this network</html>", "the answer is not JSON"),
    ],
)
def test_a_failure_says_why_and_shows_no_password(page, message):
    with serving({"/list": page}) as address, pytest.raises(DownloadError, match=message) as error:
        get_json(f"{address.replace('//', '//user:opensesame@')}/list")
    assert "opensesame" not in str(error.value)


def test_a_server_that_is_down():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(DownloadError, match="the server cannot be reached"):
            get(f"http://127.0.0.1:{not_listening.getsockname()[1]}/")


def test_a_file_that_never_arrives_whole_is_not_kept(tmp_path):
    pages = {"/file": lambda request: request.answer(200, b"start", Content_Length=99)}
    with serving(pages) as address, pytest.raises(DownloadError, match="keeps breaking"):
        download(f"{address}/file", tmp_path / "file")
    assert not (tmp_path / "file").exists()
