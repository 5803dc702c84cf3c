version: 1
about: The driver works at all
kernel: add.cl
global: 10007            # a prime, so no work-group size divides it
args:
  a: {buffer: float, count: 10007}
  b: {buffer: float, count: 10007}
  sum: {buffer: float, count: 10007, role: out}
expect:
  numpy: add.py
