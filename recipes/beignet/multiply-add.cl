kernel void multiply_add(global const float *a, global const float *b, global const float *c,
                         global float *out)
{
    size_t i = get_global_id(0);
    out[i] = a[i] * b[i] + c[i];
}
