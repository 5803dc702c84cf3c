version: 1
about: Single-precision maths functions are within the specification's ULP bounds
python: maths.py
