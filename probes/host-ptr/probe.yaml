version: 1
about: CL_MEM_USE_HOST_PTR at several alignments, with map and unmap
python: host_ptr.py
