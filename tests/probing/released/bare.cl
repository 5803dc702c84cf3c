kernel void scale(global const double *in, global double *out, float by, local char *scratch) {}

#ifdef SECOND
kernel __attribute__((reqd_work_group_size(3, 2, 1))) void rows(constant short *table, int n)
{
    printf("%d\n", table[get_global_id(1)]);
}
#endif
