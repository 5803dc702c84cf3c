"""Test suites: how each format is run and read, which tests count, and what their outcomes mean.

A new format is a file with a `Suite`, and an entry in `SUITES` under the name of its setting in
`recipe/probe_schema.py`.
"""

from bisector.suites import cts, junit, piglit

SUITES = {"piglit": piglit.SUITE, "cts": cts.SUITE, "junit": junit.SUITE}
