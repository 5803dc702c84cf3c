/* What the platform and its one device say about themselves. */
#include "driver.h"

int platform_info(Object *p, QUERY)
{
    switch (name) {
    case 0x0900: return TEXT("FULL_PROFILE");
    case 0x0901: return TEXT("OpenCL 1.2 teaching");
    case 0x0902: return TEXT("Teaching OpenCL");
    case 0x0903: return TEXT("bisect-driver");
    case 0x0904: return TEXT("cl_khr_icd");
    case 0x0920: return TEXT("TEACH"); /* the suffix of extension functions */
    }
    return INVALID_VALUE;
}

int device_info(Object *d, QUERY)
{
    switch (name) {
    case 0x1000: return VALUE(uint64_t, 2); /* a CPU */
    case 0x1002: return VALUE(unsigned, 1); /* compute units */
    case 0x1003: return VALUE(unsigned, 3); /* dimensions */
    case 0x1004: return VALUE(size_t, 1);   /* a work-group of one needs no barriers */
    case 0x1005: return answer((size_t[]){1, 1, 1}, 3 * sizeof(size_t), room, out, written);
    case 0x100D: return VALUE(unsigned, 8 * sizeof(void *));
    case 0x1010: return VALUE(uint64_t, MAX_ALLOCATION);
    case 0x1016: return VALUE(unsigned, 0);    /* no images */
    case 0x1017: return VALUE(size_t, 1024);   /* bytes of arguments */
    case 0x1019: return VALUE(unsigned, 1024); /* alignment, in bits */
    case 0x101B: return VALUE(uint64_t, 7);    /* denormals, infinities, round to nearest */
    case 0x101F: return VALUE(uint64_t, 256 * MIB); /* global memory */
    case 0x1020: return VALUE(uint64_t, 65536);     /* constant memory */
    case 0x1023: return VALUE(uint64_t, 32768);     /* local memory */
    case 0x1026: case 0x1027: case 0x1028: return VALUE(unsigned, 1); /* little, there, compiles */
    case 0x102B: return TEXT("Teaching CPU");
    case 0x102C: return TEXT("bisect-driver");
    case 0x102D: return TEXT("0." REVISION);
    case 0x102E: return TEXT("FULL_PROFILE");
    case 0x102F: return TEXT("OpenCL 1.2 teaching");
    case 0x1030: return TEXT(""); /* extensions */
    case 0x1031: return VALUE(Object *, &platform);
    case 0x103D: return TEXT("OpenCL C 1.2 teaching");
    }
    return INVALID_VALUE;
}
