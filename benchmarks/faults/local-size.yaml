version: 1
about: PoCL 5.0 and 6.0 say that a kernel with 512 bytes of local memory uses none
python: local_size.py
