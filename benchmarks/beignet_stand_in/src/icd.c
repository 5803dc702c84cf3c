#include <ocl_icd.h>

const struct _cl_icd_dispatch no_functions;
