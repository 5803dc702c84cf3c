"""The loop that joins history, search, builds and probes, and the journal that it keeps."""

from bisector.session.bisection import bisect
from bisector.session.options import Options
from bisector.session.single import probe, test

__all__ = ["Options", "bisect", "probe", "test"]
