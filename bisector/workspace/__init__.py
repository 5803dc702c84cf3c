"""The work directory: its paths, its lock, its journal and its formats."""
