typedef struct { uchar b[5]; ulong q; } __attribute__((packed)) S;

kernel void k(global S *s, global ulong *o, int n)
{
    S t[9];
    for (int i = 0; i < 9; i++)
        t[i] = s[i];
    ((uchar *)t)[n] = 1;
    o[0] = t[n & 7].q;
}
