"""Check the machine, and what a recipe needs of it, before an hour is spent."""

from bisector.doctor.check_result import install_command
from bisector.doctor.checks import examine

__all__ = ["examine", "install_command"]
