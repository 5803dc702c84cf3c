"""Show progress and results to people."""

from bisector.report.progress import watching
from bisector.report.terminal import describe_outcome, describe_result

__all__ = ["describe_outcome", "describe_result", "watching"]
