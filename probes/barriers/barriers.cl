kernel void barriers(global const uint *input, global uint *scanned, global uint *turned,
                     global uint *odd, global uint *total, local uint *shared)
{
    local uint count;
    const uint me = get_local_id(0), size = get_local_size(0), group = get_group_id(0);
    const uint mine = input[get_global_id(0)];

    /* Barriers in a loop: a prefix sum. */
    if (me == 0)
        count = 0;
    shared[me] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = 1; step < size; step *= 2) {
        uint before = me >= step ? shared[me - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        shared[me] += before;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    scanned[get_global_id(0)] = shared[me];

    /* A barrier in a branch that whole groups take: odd groups are reversed. */
    uint value = mine;
    if (group & 1) {
        shared[me] = mine;
        barrier(CLK_LOCAL_MEM_FENCE);
        value = shared[size - 1 - me];
    }
    turned[get_global_id(0)] = value;

    if (mine & 1)
        atomic_inc(&count);
    atomic_add(total, mine);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me == 0)
        odd[group] = count;
}
