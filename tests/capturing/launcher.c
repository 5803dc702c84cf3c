/* launcher FILE KERNEL...: launch the kernels in turn, on one buffer and with the launch's number.
 * With $CACHE, the program is loaded from that file's binary, which is made if it is no good.
 * $OPTIONS are its build options, $EXTENSION is called once, and with $CALLBACK a callback launches. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static char text[1 << 22];

static size_t read_file(const char *name)
{
    FILE *file = fopen(name, "r");
    return file ? fread(text, 1, sizeof text, file) : 0;
}

static cl_command_queue queue;
static volatile int launched;

static void launch(cl_event event, cl_int status, void *kernel)
{
    size_t items = 16;
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
    launched = 1;
}

int main(int argc, char **argv)
{
    cl_platform_id platform;
    cl_device_id device;
    cl_ulong largest;
    const char *source = text, *cache = getenv("CACHE");
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest, &largest, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);

    size_t size = cache ? read_file(cache) : 0, items = 16;
    const unsigned char **binary = (const unsigned char **)&source;
    cl_program program = size ? clCreateProgramWithBinary(context, 1, &device, &size, binary, NULL, NULL) : NULL;
    if (!program) {
        size = read_file(argv[1]);
        program = clCreateProgramWithSource(context, 1, &source, &size, NULL);
        if (clBuildProgram(program, 1, &device, getenv("OPTIONS"), NULL, NULL)) return 1;
        if (cache) {
            clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
            clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, binary, NULL);
            fwrite(text, 1, size, fopen(cache, "w"));
            program = clCreateProgramWithBinary(context, 1, &device, &size, binary, NULL, NULL);
        }
    }
    if (cache && clBuildProgram(program, 1, &device, "", NULL, NULL)) return 1;

    float numbers[16];
    for (size_t n = 0; n < items; n++) numbers[n] = 1 + n;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, NULL);
    if (!buffer) return 1;
    for (int n = 0; n < argc - 2; n++) {
        cl_kernel kernel = clCreateKernel(program, argv[n + 2], NULL);
        clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
        clSetKernelArg(kernel, 1, sizeof n, &n);
        cl_event marker;
        launched = 0;
        if (getenv("CALLBACK")) {
            clEnqueueWriteBuffer(queue, buffer, 0, 0, sizeof numbers, numbers, 0, NULL, &marker);
            clSetEventCallback(marker, CL_COMPLETE, launch, kernel);
            while (!launched) clFlush(queue);
        } else {
            launch(NULL, 0, kernel);
        }
    }
    if (getenv("EXTENSION"))
        ((int (*)(cl_mem, cl_mem))clGetExtensionFunctionAddressForPlatform(platform, getenv("EXTENSION")))(NULL, NULL);
    return clFinish(queue) != 0;
}
