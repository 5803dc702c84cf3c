/* An application for the demo: a pipeline of launches, with one check at its very end.
 * Its argument is the number of rounds. It opens the OpenCL loader itself, and needs no headers. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 4096, BINS = 100, COPY_HOST_PTR = 32, ALL_DEVICES = -1 };

static const char *source =
    "kernel void smooth(global const float *in, global float *out, int n)\n"
    "{\n"
    "    int i = get_global_id(0);\n"
    "    out[i] = 0.5f * in[i] + 0.3f * in[(i + 1) % n] + 0.2f * in[(i + n - 1) % n];\n"
    "}\n"
    "kernel void summarise(global const float *in, global float *sums, int n)\n"
    "{\n"
    "    int bin = get_global_id(0);\n"
    "    sums[bin] = 0;\n"
    "    for (int i = bin; i < n; i += get_global_size(0))\n"
    "        sums[bin] += in[i];\n"
    "}\n";

static void *loader;
#define CALL(result, name, ...) ((result (*)(__VA_ARGS__))dlsym(loader, #name))

static void launch(void *queue, void *kernel, size_t size, void *in, void *out)
{
    int n = SAMPLES;
    int (*set)(void *, unsigned, size_t, void *) = dlsym(loader, "clSetKernelArg");
    set(kernel, 0, sizeof in, &in);
    set(kernel, 1, sizeof out, &out);
    set(kernel, 2, sizeof n, &n);
    CALL(int, clEnqueueNDRangeKernel, void *, void *, unsigned, void *, size_t *, void *, unsigned,
         void *, void *)(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL);
}

int main(int argc, char **argv)
{
    static float samples[SAMPLES], sums[BINS];
    void *platform, *device, *buffers[3];
    double expected = 0, total = 0;
    for (int i = 0; i < SAMPLES; i++) expected += samples[i] = 1 + i % 17;

    if (!(loader = dlopen(getenv("LOADER") ?: "libOpenCL.so.1", RTLD_NOW))) return puts(dlerror()), 125;
    if (CALL(int, clGetPlatformIDs, unsigned, void **, void *)(1, &platform, NULL)) return 125;
    CALL(int, clGetDeviceIDs, void *, unsigned long long, unsigned, void **, void *)(
        platform, (unsigned)ALL_DEVICES, 1, &device, NULL);
    void *context = CALL(void *, clCreateContext, void *, unsigned, void **, void *, void *, void *)(
        NULL, 1, &device, NULL, NULL, NULL);
    void *queue = CALL(void *, clCreateCommandQueue, void *, void *, unsigned long long, void *)(
        context, device, 0, NULL);
    void *program = CALL(void *, clCreateProgramWithSource, void *, unsigned, const char **, void *,
                         void *)(context, 1, &source, NULL, NULL);
    if (CALL(int, clBuildProgram, void *, unsigned, void *, char *, void *, void *)(
            program, 1, &device, "", NULL, NULL))
        return puts("error: the kernels do not compile"), 1;
    void *(*kernel)(void *, const char *, void *) = dlsym(loader, "clCreateKernel");
    void *smooth = kernel(program, "smooth", NULL), *summarise = kernel(program, "summarise", NULL);
    for (int n = 0; n < 3; n++)
        buffers[n] = CALL(void *, clCreateBuffer, void *, unsigned long long, size_t, void *, void *)(
            context, COPY_HOST_PTR, n < 2 ? sizeof samples : sizeof sums, n < 2 ? samples : sums, NULL);

    int rounds = argc > 1 ? atoi(argv[1]) : 40;
    for (int round = 0; round < rounds; round++)
        launch(queue, smooth, SAMPLES, buffers[round % 2], buffers[(round + 1) % 2]);
    launch(queue, summarise, BINS, buffers[rounds % 2], buffers[2]);
    CALL(int, clEnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, unsigned, void *,
         void *)(queue, buffers[2], 1, 0, sizeof sums, sums, 0, NULL, NULL);

    /* Smoothing keeps the sum. */
    for (int bin = 0; bin < BINS; bin++) total += sums[bin];
    int is_right = total > 0.9 * expected && total < 1.1 * expected;
    puts(is_right ? "the result is right" : "error: the result fails validation");
    return !is_right;
}
