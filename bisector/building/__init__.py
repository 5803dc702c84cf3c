"""Build a commit into the private prefix, and keep every install for later."""

from bisector.building.builder import Builder
from bisector.building.objects import DamagedError
from bisector.building.store import Build

__all__ = ["Build", "Builder", "DamagedError"]
