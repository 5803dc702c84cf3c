"""The one HTTP client. It asks again, waits as a server says, resumes, and checks sums.

Proxies and certificates come from the usual variables. conda and apt download by themselves.
"""

import hashlib
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from bisector.errors import SetupError
from bisector.masking import without_credentials

_SECONDS = (15, 120)
"""To connect, and between two pieces of an answer."""
_MOST_RESUMES = 5
_LONGEST_WAIT = 120
_PIECE = 1 << 16


class DownloadError(SetupError):
    """A server cannot be reached, or has sent something else than it should."""


class _Retry(Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        seconds = super().parse_retry_after(retry_after)
        if seconds > _LONGEST_WAIT:
            raise DownloadError(f"the server asks for a pause of {seconds:.0f} s; try again then")
        return seconds


@cache
def _session() -> requests.Session:
    retry = _Retry(
        total=5, connect=1, status_forcelist=(429, 500, 502, 503, 504), backoff_factor=0.5
    )
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def get(
    url: str, headers: Mapping[str, str] | None = None, *, stream: bool = False
) -> requests.Response | None:
    """Give the server's answer, or None if it has no such thing. Raises DownloadError."""
    try:
        response = _session().get(url, headers=headers, timeout=_SECONDS, stream=stream)
        if not response.ok and response.headers.get("x-ratelimit-remaining") == "0":
            reset = time.localtime(int(response.headers.get("x-ratelimit-reset", time.time())))
            raise _failure(
                url, f"its limit of requests is used up until {time.strftime('%R', reset)}"
            )
        if response.status_code in (404, 416):
            return None
        response.raise_for_status()
    except requests.ConnectionError:
        raise _failure(url, "the server cannot be reached") from None
    except requests.RequestException as error:
        raise _failure(url, str(error)) from None
    return response


def get_json(url: str, headers: Mapping[str, str] | None = None) -> object:
    """Give None if the server has no such thing."""
    response = get(url, headers)
    try:
        return response.json() if response else None
    except ValueError:
        raise _failure(url, "the answer is not JSON") from None


def download(
    url: str, path: Path, checksum: str = "", tell: Callable[[int, int], None] | None = None
) -> bool:
    """Save a file, and go on from where an earlier try stopped. Gives False if there is none.

    `checksum` is like `sha256:HEX`. `tell` gets the bytes so far, and those in all if known.
    """
    partial = path.with_name(f"{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    for _ in range(_MOST_RESUMES):
        had = partial.stat().st_size if partial.exists() else 0
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={had}-"} if had else {})
        response = get(url, headers, stream=True)
        if response is None and not had:
            return False
        if response is not None and not _receive(response, partial, had, tell):
            continue
        if response is not None and has_checksum(partial, checksum):
            partial.replace(path)
            return True
        partial.unlink()
        if not had:
            raise _failure(url, "the file does not have the sum that its listing gives")
    raise _failure(url, "the connection keeps breaking")


def has_checksum(path: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition(":")
    with path.open("rb") as file:
        return not checksum or hashlib.file_digest(file, algorithm).hexdigest() == expected.lower()


def _receive(
    response: requests.Response, path: Path, had: int, tell: Callable[[int, int], None] | None
) -> bool:
    """Write the answer to the file, and say whether all of it came."""
    start = had if response.status_code == 206 else 0
    size = start + int(response.headers.get("Content-Length", 0))
    with response, path.open("ab" if start else "wb") as file:
        try:
            for piece in response.iter_content(_PIECE):
                file.write(piece)
                if tell:
                    tell(file.tell(), size)
        except requests.RequestException:
            return False
        return file.tell() >= size


def _failure(url: str, why: str) -> DownloadError:
    return DownloadError(without_credentials(f"{url} cannot be fetched: {why}"))
