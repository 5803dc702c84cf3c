"""Run a probe on exactly one driver. Empty, because every worker process imports it."""
