typedef struct { } Empty;

kernel void k(global int *o, Empty e)
{
    int none[0];
    o[0] = none[o[1]];
}
