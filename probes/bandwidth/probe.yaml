version: 1
about: Global memory bandwidth, in GB/s
python: bandwidth.py
metric: {better: higher}
