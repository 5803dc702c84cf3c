"""Compare two outputs, and say what the specification allows."""
