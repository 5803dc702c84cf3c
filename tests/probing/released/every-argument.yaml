version: 1
about: Every key that a kernel probe can have.
kernel: every-argument.cl
entry: f
options: -DN=$N
needs: cl_khr_fp16
seed: 3
runs: 2
timeout: 1 min
metric: {better: lower}
compare: {ulps: 2, abs: 0.5, rel: 0.25, signed-zeros: true, flush-denormals: true}
structs:
  pair: {b: float3, a: char}
global: N
local: 2
sweep: {N: [4, 1 Ki]}
args:
  out: {buffer: int, count: N, role: out, flags: use-host-ptr, align: 16, guard: false}
  pairs: {buffer: pair, count: N, range: [1, 9]}
  raw: {buffer: uchar, file: raw.bin}
  k: {scalar: int2, value: [N, 20]}
  tmp: {local: int, count: 4}
  picture: {image: float4, size: [4, 2], fill: index}
  near: {sampler: [clamp-to-edge, nearest]}
expect:
  values: {out: 7}
  numpy: functions.py:reference
  printf: hello
  options: -cl-opt-disable
  device: cpu
