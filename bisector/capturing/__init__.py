"""Record an application on two drivers, and turn the launch that goes wrong into a probe."""

from bisector.capturing.bisection import bisect_by_capture
from bisector.capturing.installed import capture
from bisector.capturing.launch_count import with_launch_count
from bisector.capturing.result import Capture, describe_capture

__all__ = ["Capture", "bisect_by_capture", "capture", "describe_capture", "with_launch_count"]
