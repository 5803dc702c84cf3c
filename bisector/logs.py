"""Read what a run printed."""

from pathlib import Path

from bisector.text import plain

_TAIL_BYTES = 1 << 20


def log_lines(log: str | None) -> list[str]:
    """List the last lines of a log that are not blank. A log that is gone has none."""
    if log is None or not Path(log).is_file():
        return []
    text = Path(log).read_bytes()[-_TAIL_BYTES:].decode(errors="replace")
    return [line.strip() for line in plain(text).splitlines() if line.strip()]
