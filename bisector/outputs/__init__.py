"""Show progress and results to people."""

from bisector.outputs.progress import watching
from bisector.outputs.terminal import describe_outcome, describe_result

__all__ = ["describe_outcome", "describe_result", "watching"]
