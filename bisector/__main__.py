"""`python -m bisector` is `bisect-driver`."""

from bisector.cli import main

main()
