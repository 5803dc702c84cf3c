version: 1
about: Contraction is off when asked to be, and the default has not drifted from the good end
python: fp_contract.py
expect: good
