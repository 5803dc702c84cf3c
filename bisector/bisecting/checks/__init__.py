"""The checks that stand between a proposal and an answer, in the order of `gate.py`."""
