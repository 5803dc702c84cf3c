/* OpenCL C 1.1 has no `static`, and a plain `inline` need not leave a function to call. */
#if __OPENCL_C_VERSION__ >= 120
#define HELPER static inline
#else
#define HELPER inline __attribute__((always_inline))
#endif

HELPER uint place(void)
{
    return get_global_id(1) * get_global_size(0) + get_global_id(0);
}

HELPER uint stir(uint state, const uint id)
{
    return (state ^ id) * 2654435761u + (id >> 2);
}

HELPER uint rounds(uint state, const uint id)
{
    for (uint n = 0; n < 3 + id % 4; n++)
        state = stir(state, id) + place();
    return state;
}

kernel void helpers(global const uint *input, global uint *ids, global uint *mixed)
{
    const uint id = place();
    mixed[id] = rounds(input[id], id);
    ids[id] = place();
}
