"""Choose the toolchain for a range of commits, and fetch it: conda packages, or a Debian root."""
