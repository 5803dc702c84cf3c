"""`python -m bisector` is `bisect-driver`."""

from bisector.cli import main

if __name__ == "__main__":
    main()
