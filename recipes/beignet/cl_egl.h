/* The types that ocl_icd.h needs for its table of functions. Beignet implements none of these. */
#pragma once
#include <stdint.h>
typedef void *CLeglDisplayKHR;
typedef void *CLeglImageKHR;
typedef void *CLeglSyncKHR;
typedef intptr_t cl_egl_image_properties_khr;
