/* Kahan's summation, whose correction an optimiser must not simplify away. */
kernel void sum(global const float *values, global float *sums)
{
    size_t id = get_global_id(0);
    float total = 0, lost = 0;
    for (int n = 0; n < 100; n++) {
        float term = values[100 * id + n] - lost;
        float next = total + term;
        lost = (next - total) - term;
        total = next;
    }
    sums[id] = total;
}
