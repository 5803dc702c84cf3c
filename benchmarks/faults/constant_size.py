"""rusticl on llvmpipe offers constant buffers of 128 MiB in Mesa 22.3, and of 64 MiB in 25.0."""


def probe(context):
    size = context.devices[0].max_constant_buffer_size
    assert size >= 100 << 20, f"a table of 100 MiB does not fit into {size} bytes"
