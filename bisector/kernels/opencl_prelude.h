/* What every OpenCL compiler defines, and libclang without its headers does not.
 * Kernels are only read with this, and never run, so the constants' values do not matter. */
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef unsigned long size_t, uintptr_t;
typedef long ptrdiff_t, intptr_t;
typedef uint cl_mem_fence_flags;

#define VECTOR_(type, n) typedef type type##n __attribute__((ext_vector_type(n)));
#define VECTORS_(type) \
    VECTOR_(type, 2) VECTOR_(type, 3) VECTOR_(type, 4) VECTOR_(type, 8) VECTOR_(type, 16)
VECTORS_(char) VECTORS_(uchar) VECTORS_(short) VECTORS_(ushort) VECTORS_(int) VECTORS_(uint)
VECTORS_(long) VECTORS_(ulong) VECTORS_(half) VECTORS_(float) VECTORS_(double)

int printf(constant const char *, ...);

typedef enum {
    memory_order_relaxed, memory_order_acquire, memory_order_release, memory_order_acq_rel,
    memory_order_seq_cst
} memory_order;
typedef enum {
    memory_scope_work_item, memory_scope_work_group, memory_scope_device,
    memory_scope_all_svm_devices, memory_scope_sub_group
} memory_scope;

enum {
    CLK_LOCAL_MEM_FENCE = 1, CLK_GLOBAL_MEM_FENCE, CLK_IMAGE_MEM_FENCE,
    CLK_ADDRESS_NONE = 0, CLK_ADDRESS_CLAMP_TO_EDGE = 2, CLK_ADDRESS_CLAMP = 4,
    CLK_ADDRESS_REPEAT = 6, CLK_ADDRESS_MIRRORED_REPEAT = 8,
    CLK_NORMALIZED_COORDS_FALSE = 0, CLK_NORMALIZED_COORDS_TRUE,
    CLK_FILTER_NEAREST = 16, CLK_FILTER_LINEAR = 32
};

#define NULL ((void *)0)
#define CL_VERSION_3_1 310

#define CHAR_BIT 8
#define CHAR_MAX 127
#define CHAR_MIN (-128)
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX (~0u)
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX (~0ul)

#define MAXFLOAT __FLT_MAX__
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define HUGE_VALF __builtin_huge_valf()
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
