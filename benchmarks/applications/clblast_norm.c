/* Scales a vector and takes its norm with CLBlast: cc clblast_norm.c -lclblast -lOpenCL */
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>

enum { N = 10000 };

int main(void)
{
    static float ones[N], norm;
    cl_platform_id platform;
    cl_device_id device;
    for (int n = 0; n < N; n++) ones[n] = 1;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof ones, ones, NULL);
    cl_mem result = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof norm, NULL, NULL);
    CLBlastSscal(N, 3, x, 0, 1, &queue, NULL);
    CLBlastSnrm2(N, result, 0, x, 0, 1, &queue, NULL);
    clEnqueueReadBuffer(queue, result, CL_TRUE, 0, sizeof norm, &norm, 0, NULL, NULL);
    if (norm > 299.9 && norm < 300.1) return 0;
    printf("error: the norm is %g\n", norm);
    return 1;
}
