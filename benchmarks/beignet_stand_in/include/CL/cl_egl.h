/* Like the header of OpenCL 1.2, this needs EGL's, and lacks a type that ocl_icd.h uses. */
#include <EGL/egl.h>
