"""Check the machine, and what a recipe needs of it, before an hour is spent."""

from bisector.doctor.checks import examine
from bisector.doctor.packages import install_command

__all__ = ["examine", "install_command"]
