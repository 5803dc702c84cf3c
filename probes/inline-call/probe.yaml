version: 1
about: Work-item ids survive inlined helpers, over repeated runs
kernel: helpers.cl
global: [96, 8]
args:
  input: {buffer: uint, count: 768, range: [0, 1000]}
  ids: {buffer: uint, count: 768, role: out}
  mixed: {buffer: uint, count: 768, role: out}
runs: 20
expect:
  numpy: helpers.py
