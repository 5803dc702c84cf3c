"""Drive a search to a proposal, and check it. This package does no I/O: it asks a `Tester`."""
