"""The loop that joins history, search, builds and probes, and the journal that it keeps."""

from bisector.session.single import test
from bisector.testing.installed_probe import probe
from bisector.workspace.options import Options

__all__ = ["Options", "probe", "test"]
