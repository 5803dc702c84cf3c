version: 1
about: Local memory, barriers in loops and branches, and atomics
kernel: barriers.cl
global: 8 * GROUP
local: GROUP
sweep:
  GROUP: [16, 64]
args:
  input: {buffer: uint, count: 8 * GROUP, range: [0, 1000]}
  scanned: {buffer: uint, count: 8 * GROUP, role: out}
  turned: {buffer: uint, count: 8 * GROUP, role: out}
  odd: {buffer: uint, count: 8, role: out}
  total: {buffer: uint, count: 1, role: inout, value: 0}
  shared: {local: uint, count: GROUP}
runs: 3
expect:
  numpy: barriers.py
