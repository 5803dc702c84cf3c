"""The real tester: build a commit, run the probe, and decide whether the run can be believed."""
