static inline uint place(void)
{
    return get_global_id(1) * get_global_size(0) + get_global_id(0);
}

static inline uint stir(uint state, const uint id)
{
    return (state ^ id) * 2654435761u + (id >> 2);
}

static inline uint rounds(uint state, const uint id)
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
