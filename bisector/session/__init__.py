"""The loop that joins history, search, builds and probes, and the journal that it keeps."""

from bisector.session.bisection import bisect
from bisector.session.installed_probe import probe
from bisector.session.options import Options
from bisector.session.single import test

__all__ = ["Options", "bisect", "probe", "test"]
