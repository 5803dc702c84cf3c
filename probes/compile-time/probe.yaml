version: 1
about: Long chains of mad over vector types, and half where advertised; seconds to compile
python: compile_time.py
metric: {better: lower}
