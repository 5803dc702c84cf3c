"""Find a commit's page on the forge that hosts its repository."""

import re
from urllib.parse import quote

from bisector.history import Clone, History

_REMOTE = re.compile(
    r"(?:(?P<scheme>https?|ssh|git)://(?:[^/]*@)?(?P<host>[\w.-]+)(?P<port>:\d+)?/"
    r"|(?:[\w.-]+@)?(?P<ssh_host>[\w-]+\.[\w.-]+):/?)(?P<path>[^?#\s]+?)(?:\.git)?/*"
)


def commit_pages(remote: str) -> str | None:
    """Give the address that a hash is added to. It never has the remote's user or password."""
    match = _REMOTE.fullmatch(remote.strip())
    if match is None:
        return None
    host = match["host"] or match["ssh_host"]
    site = f"https://{host.removeprefix('ssh.')}"
    if match["scheme"] in ("http", "https"):
        site = f"{match['scheme']}://{host}{match['port'] or ''}"
    pages = "-/commit" if "gitlab" in host or host == "salsa.debian.org" else "commit"
    return f"{site}/{quote(match['path'], safe='/~%')}/{pages}/"


def commit_pages_of(history: History) -> str | None:
    """Use the repository's own address, or for a local clone that of its `origin`."""
    if not isinstance(history, Clone):
        return None
    if history.local:
        return commit_pages(history.local.maybe("config", "remote.origin.url") or "")
    return commit_pages(str(history.origin))
