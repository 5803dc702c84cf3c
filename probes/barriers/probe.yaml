version: 1
about: Local memory, barriers in loops and branches, and atomics
python: barriers.py
files: barriers.cl
