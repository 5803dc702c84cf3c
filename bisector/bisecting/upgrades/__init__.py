"""Decide which packages are guilty. As in the rest of `bisecting`, there is no I/O here."""
