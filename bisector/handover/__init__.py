"""Hand a bisection, and its builds, over to another machine."""
