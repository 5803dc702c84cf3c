version: 1
about: Buffers up to the advertised limit either work or are refused; a silent no-op fails
python: max_alloc.py
