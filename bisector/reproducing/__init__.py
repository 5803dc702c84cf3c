"""Test a claim that some commit is the first bad one, given by hand or read from a report."""

from bisector.reproducing.check import reproduce
from bisector.reproducing.verdict import Reproduction

__all__ = ["Reproduction", "reproduce"]
