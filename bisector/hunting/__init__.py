"""Nightly regression hunts: test the tip, and bisect whatever has changed."""

from bisector.hunting.news import Night
from bisector.hunting.night import hunt

__all__ = ["Night", "hunt"]
