"""Find the package whose upgrade broke a program, by putting old packages back in private."""

from bisector.triaging.ending import GuiltyPackage, Triage
from bisector.triaging.triage import triage

__all__ = ["GuiltyPackage", "Triage", "triage"]
