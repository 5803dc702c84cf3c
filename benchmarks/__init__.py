"""Measurements of the harness. Run them from the repository's root with `python -m`."""
