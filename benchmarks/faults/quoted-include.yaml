version: 1
about: PoCL 3.1 does not find headers through a quoted -I path
kernel: quoted-include.cl
options: -I "headers"
compile-only: true
