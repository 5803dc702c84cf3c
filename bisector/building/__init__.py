"""Build a commit into the private prefix, and keep every install for later."""
