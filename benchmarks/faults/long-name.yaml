version: 1
about: A kernel with a name of 301 characters aborts PoCL 3.1
kernel: long-name.cl
global: 8
args:
  out: {buffer: int, count: 8, role: out}
expect:
  values: {out: 1}
