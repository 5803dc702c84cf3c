typedef struct { char a; float3 b; } pair;

kernel void f(global const pair *pairs, global int *out, constant uchar *raw, int2 k,
              local int *tmp, read_only image2d_t picture, sampler_t near) {}
