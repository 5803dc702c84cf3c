"""Choose the next test or draw a conclusion. Pure: no I/O, no clock and no randomness."""

from bisector.search.decisions import Conclusion, Costs, Picker, Settings, Test
from bisector.search.graph import Graph
from bisector.search.search import Search

__all__ = ["Conclusion", "Costs", "Graph", "Picker", "Search", "Settings", "Test"]
