kernel void k(read_only image2d_t a, global float4 *o, int n)
{
    const sampler_t nearest = CLK_FILTER_NEAREST;
    o[0] = read_imagef(a, nearest, (int2)(n));
}
