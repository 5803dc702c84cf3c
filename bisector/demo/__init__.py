"""A teaching driver with a generated history, in which real regressions are re-enacted."""

from bisector.demo.cases import CASES
from bisector.demo.history import write_demo

__all__ = ["CASES", "write_demo"]
