/* Runs {{ kernel }} on the inputs in data/, and compares the outputs with those that are expected.
 *
 *     cc repro.c -o repro -lOpenCL && ./repro [part of a device's or a platform's name]
 *
 * Exits 0 if all is well, 1 on a fault, and 2 if it cannot run. */
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION {{ 210 if kernel.endswith(".spv") else 120 }}
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A run of numbers inside one element: 'i', 'u' or 'f', and their width in bytes. */
typedef struct { char type; size_t width, lanes, offset; } Member;
typedef struct {
    const char *name;
    enum { BUFFER, SCALAR, LOCAL, IMAGE, SAMPLER, ALIAS } kind;
    size_t count, size, align, guard, extent[3];
    size_t within, offset; /* An alias is part of the buffer that has this number. */
    double ulps, absolute; /* These add to the tolerances below. */
    const char *input, *expected;
    const Member *members;
    cl_mem_flags flags;
    cl_mem_object_type type;
    cl_image_format format;
    cl_uint sampler[3];
} Argument;
typedef struct {
    const char *entry, *options;
    int optional, dimensions;
    size_t global[3], local[3], offset[3];
    const Argument *arguments;
} Case;

static const char *const option_sets[] = { {% for options in option_sets %}{{ literal(options) }}, {% endfor %}NULL };
static const Case cases[] = {
{% for case in cases %}
    { {{ literal(case.entry) }}, {{ literal(case.options) }}, {{ case.optional | int }}, {{ case.global | length }}, { {{ case.global | join(", ") }} }, { {{ (case.local or [0]) | join(", ") }} }, { {{ (case.offset or [0]) | join(", ") }} }, (const Argument[]){
{% for fields in case.args %}
        { {% for name, value in fields.items() %}.{{ name }} = {{ value }}{{ ", " if not loop.last }}{% endfor %} },
{% endfor %}
        { 0 } } },
{% endfor %}
    { 0 } };

/* A fault that does not always come gets several processes, each of which runs every case. */
enum { TRIES = {{ tries }}, ROUNDS = {{ rounds }}, SECONDS = {{ seconds }}, POISON = 0xA5 };
/* The expected values are rounded, so half a unit is added to a tolerance in ULPs. */
static const double ULPS = {{ compare.ulps + 0.5 if compare.ulps else 0 }}, ABSOLUTE = {{ compare.abs }}, RELATIVE = {{ compare.rel }};
static const int SIGNED_ZEROS = {{ (not (compare.ulps or compare.abs or compare.rel) if compare.signed_zeros is none else compare.signed_zeros) | int }}, FLUSH_DENORMALS = {{ compare.flush_denormals | int }};

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_int error;

#define END(code, ...) do { printf(__VA_ARGS__); printf("\n"); fflush(NULL); _exit(code); } while (0)
#define CHECK(call) do { call; if (error) END(1, "FAIL: error %d from %s", error, #call); } while (0)

static char *read_file(const char *name, size_t *size)
{
    FILE *file = fopen(name, "rb");
    if (!file || fseek(file, 0, SEEK_END)) END(2, "cannot read %s; run this in its own folder", name);
    *size = ftell(file);
    rewind(file);
    char *content = calloc(*size + 1, 1);
    if (!content || fread(content, 1, *size, file) != *size) END(2, "cannot read %s", name);
    fclose(file);
    return content;
}

static void open_device(const char *wanted, int say)
{
    cl_platform_id platforms[16];
    cl_uint found = 0;
    clGetPlatformIDs(16, platforms, &found);
    for (cl_uint p = 0; p < found && p < 16; p++) {
        cl_device_id devices[16];
        cl_uint count = 0;
        char platform[512] = "", name[512] = "";
        clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, sizeof platform, platform, NULL);
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 16, devices, &count)) continue;
        for (cl_uint d = 0; d < count && d < 16; d++) {
            clGetDeviceInfo(device = devices[d], CL_DEVICE_NAME, sizeof name, name, NULL);
            if (!strstr(name, wanted) && !strstr(platform, wanted)) continue;
            if (say) printf("%s: %s\n", platform, name);
            fflush(NULL);
            CHECK(context = clCreateContext(NULL, 1, &device, NULL, NULL, &error));
            CHECK(queue = clCreateCommandQueue(context, device, 0, &error));
            return;
        }
    }
    END(2, "no OpenCL driver offers %s", *wanted ? "such a device" : "a device");
}

static cl_program compile(const char *file, const char *options)
{
    static char log[1 << 16];
    size_t size;
    const char *source = read_file(file, &size);
    cl_program program;
{% if kernel.endswith(".spv") %}
    CHECK(program = clCreateProgramWithIL(context, source, size, &error));
{% else %}
    CHECK(program = clCreateProgramWithSource(context, 1, &source, &size, &error));
{% endif %}
{% if link_options is none %}
    if ((error = clBuildProgram(program, 1, &device, options, NULL, NULL))) {
{% else %}
    if ((error = clCompileProgram(program, 1, &device, options, 0, NULL, NULL, NULL, NULL))) {
{% endif %}
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log - 1, log, NULL);
        END(1, "FAIL: error %d from {{ "clBuildProgram" if link_options is none else "clCompileProgram" }}\n%s", error, log);
    }
    return program;
}

static cl_program build(const char *options)
{
    size_t binary;
    cl_program program = compile("{{ kernel }}", options);
{% if link_options is not none %}
    cl_program units[] = { program{% for file, how in linked.items() %}, compile("{{ file }}", {{ literal(how) }}){% endfor %} };
    CHECK(program = clLinkProgram(context, 1, &device, {{ literal(link_options) }}, {{ linked | length + 1 }}, units, NULL, NULL, &error));
{% endif %}
    /* Some drivers generate code only when they are asked for it. */
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof binary, &binary, NULL);
    return program;
}

static long double power(int exponent)
{
    long double value = 1;
    for (; exponent > 0; exponent--) value *= 2;
    for (; exponent < 0; exponent++) value /= 2;
    return value;
}

static long double number(const char *at, const Member *member)
{
    union { int8_t i1; int16_t i2; int32_t i4; int64_t i8; uint8_t u1; uint16_t u2; uint32_t u4;
            uint64_t u8; float f4; double f8; } n;
    size_t width = member->width;
    memcpy(&n, at, width);
    if (member->type == 'i') return width == 1 ? n.i1 : width == 2 ? n.i2 : width == 4 ? n.i4 : n.i8;
    if (member->type == 'u') return width == 1 ? n.u1 : width == 2 ? n.u2 : width == 4 ? n.u4 : n.u8;
    if (width > 2) return width == 4 ? n.f4 : n.f8;
    int exponent = n.u2 >> 10 & 31, fraction = n.u2 & 1023;
    long double half = exponent ? (fraction + 1024) * power(exponent - 25) : fraction * power(-24);
    if (exponent == 31) half = fraction ? NAN : INFINITY;
    return n.u2 >> 15 ? -half : half;
}

static int matches(const char *got, const char *wanted, const Member *member, const Argument *argument)
{
    static const unsigned char poison[8] = { POISON, POISON, POISON, POISON, POISON, POISON, POISON, POISON };
    if (!memcmp(got, wanted, member->width)) return 1;
    if (member->type == 'f' && !memcmp(got, poison, member->width)) return 0; /* never written */
    long double a = number(got, member), b = number(wanted, member);
    long double gap = a > b ? a - b : b - a, size = b < 0 ? -b : b;
    if (isnan(a) || isnan(b) || isinf(a) || isinf(b)) return isnan(a) && isnan(b);
    if (a == 0 && b == 0) return !SIGNED_ZEROS;
    if (gap <= ABSOLUTE + argument->absolute || gap <= RELATIVE * size) return 1;
    if (member->type != 'f' || !(ULPS || argument->ulps || FLUSH_DENORMALS)) return 0;
    int digits = member->width == 2 ? 10 : member->width == 4 ? 23 : 52;
    long double least = power(member->width == 2 ? -14 : member->width == 4 ? -126 : -1022);
    if (FLUSH_DENORMALS && gap < least && (a == 0 || b == 0)) return 1;
    while (2 * least <= size) least *= 2;
    return gap <= (ULPS + argument->ulps) * least * power(-digits);
}

static void compare(const Argument *argument, const char *got)
{
    size_t size, wrong = 0;
    char *wanted = read_file(argument->expected, &size);
    for (size_t n = 0; n < argument->count; n++)
        for (const Member *member = argument->members; member->type; member++)
            for (size_t lane = 0; lane < member->lanes; lane++) {
                size_t at = n * argument->size + member->offset + lane * member->width;
                if (!matches(got + at, wanted + at, member, argument) && wrong++ < 5)
                    printf("%s[%zu] is %.17Lg, expected %.17Lg\n", argument->name, n,
                           number(got + at, member), number(wanted + at, member));
            }
    if (wrong) END(1, "FAIL: %zu values of %s are wrong", wrong, argument->name);
    free(wanted);
}

/* An argument on the device. An output lies between two zones of poison. */
typedef struct { cl_mem memory, whole; char *block, *host; size_t bytes, guard; } Sent;

static Sent send(cl_kernel kernel, cl_uint index, const Argument *argument)
{
    Sent sent = { .bytes = argument->count * argument->size, .guard = argument->guard };
    size_t size, align = argument->align;
    char *input = argument->input ? read_file(argument->input, &size) : NULL;
    if (argument->kind == SAMPLER) {
        const cl_uint *how = argument->sampler;
        cl_sampler sampler;
        CHECK(sampler = clCreateSampler(context, how[0], how[1], how[2], &error));
        CHECK(error = clSetKernelArg(kernel, index, sizeof sampler, &sampler));
    } else if (argument->kind == SCALAR || argument->kind == LOCAL) {
        CHECK(error = clSetKernelArg(kernel, index, sent.bytes, input));
    } else if (argument->kind != ALIAS) {
        /* Aligned as the probe asks, and to nothing larger. */
        if (!(sent.block = malloc(sent.bytes + 2 * sent.guard + 2 * align))) END(2, "out of memory");
        sent.host = sent.block + sent.guard;
        sent.host += (3 * align - (uintptr_t)sent.host % (2 * align)) % (2 * align);
        memset(sent.host - sent.guard, POISON, sent.bytes + 2 * sent.guard);
        memcpy(sent.host, input, sent.bytes);
        if (argument->kind == IMAGE) {
            const size_t *extent = argument->extent;
            cl_image_desc image = { argument->type, extent[0], extent[1], extent[2], extent[2] ? extent[2] : extent[1] };
            if (argument->type == CL_MEM_OBJECT_IMAGE1D_BUFFER)
                CHECK(image.buffer = clCreateBuffer(context, argument->flags, sent.bytes, sent.host, &error));
            CHECK(sent.memory = clCreateImage(context, image.buffer ? 0 : argument->flags, &argument->format, &image, image.buffer ? NULL : sent.host, &error));
        } else if (!sent.guard || argument->flags & CL_MEM_USE_HOST_PTR) {
            CHECK(sent.memory = clCreateBuffer(context, argument->flags, sent.bytes, sent.host, &error));
        } else {
            cl_buffer_region region = { sent.guard, sent.bytes };
            CHECK(sent.whole = clCreateBuffer(context, argument->flags, sent.bytes + 2 * sent.guard, sent.host - sent.guard, &error));
            CHECK(sent.memory = clCreateSubBuffer(sent.whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error));
        }
        CHECK(error = clSetKernelArg(kernel, index, sizeof sent.memory, &sent.memory));
    }
    free(input);
    return sent;
}

static void send_alias(cl_kernel kernel, cl_uint index, const Argument *argument, const Sent *sent)
{
    cl_mem memory = sent->memory;
    cl_buffer_region region = { (sent->whole ? sent->guard : 0) + argument->offset, argument->count * argument->size };
    if (region.size != sent->bytes)
        CHECK(memory = clCreateSubBuffer(sent->whole ? sent->whole : memory, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error));
    CHECK(error = clSetKernelArg(kernel, index, sizeof memory, &memory));
}

static void fetch(const Argument *argument, Sent sent)
{
    char *got = malloc(sent.bytes);
    if (!got) END(2, "out of memory");
    if (argument->expected && argument->kind == IMAGE) {
        const size_t *extent = argument->extent, origin[3] = { 0 };
        const size_t region[3] = { extent[0], extent[1] ? extent[1] : 1, extent[2] ? extent[2] : 1 };
        CHECK(error = clEnqueueReadImage(queue, sent.memory, CL_TRUE, origin, region, 0, 0, got, 0, NULL, NULL));
    } else if (argument->expected) {
        CHECK(error = clEnqueueReadBuffer(queue, sent.memory, CL_TRUE, 0, sent.bytes, got, 0, NULL, NULL));
    }
    for (size_t start = 0; sent.guard && start <= sent.guard + sent.bytes; start += sent.guard + sent.bytes) {
        unsigned char *zone = (unsigned char *)sent.host - sent.guard + start;
        if (sent.whole)
            CHECK(error = clEnqueueReadBuffer(queue, sent.whole, CL_TRUE, start, sent.guard, zone, 0, NULL, NULL));
        for (size_t n = 0; n < sent.guard; n++)
            if (zone[n] != POISON) END(1, "FAIL: the kernel wrote outside %s", argument->name);
    }
    if (argument->expected) compare(argument, got);
    clReleaseMemObject(sent.memory);
    if (sent.whole) clReleaseMemObject(sent.whole);
    free(sent.block);
    free(got);
}

static void run(const Case *test, cl_program program)
{
    Sent sent[256];
    cl_uint count = 0;
    cl_kernel kernel = clCreateKernel(program, test->entry, &error);
    if (error == CL_INVALID_KERNEL_NAME && test->optional) return;
    if (error) END(1, "FAIL: error %d from clCreateKernel", error);
    for (; test->arguments[count].name; count++) sent[count] = send(kernel, count, &test->arguments[count]);
    for (cl_uint n = 0; n < count; n++)
        if (test->arguments[n].kind == ALIAS) send_alias(kernel, n, &test->arguments[n], &sent[test->arguments[n].within]);
    CHECK(error = clEnqueueNDRangeKernel(queue, kernel, test->dimensions, test->offset, test->global, test->local[0] ? test->local : NULL, 0, NULL, NULL));
    CHECK(error = clFinish(queue));
    for (cl_uint n = 0; n < count; n++)
        if (sent[n].memory) fetch(&test->arguments[n], sent[n]);
}

int main(int argc, char **argv)
{
{% for name, value in variables.items() %}
    setenv({{ literal(name) }}, {{ literal(value) }}, 0);
{% endfor %}
    for (int try = 0, status; try < TRIES; try++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(SECONDS);
            open_device(argc > 1 ? argv[1] : "", try == 0);
            for (const char *const *options = option_sets; *options; options++) {
                cl_program program = build(*options);
                for (const Case *test = cases; test->entry; test++)
                    for (int round = 0; round < ROUNDS && !strcmp(test->options, *options); round++)
                        run(test, program);
            }
            fflush(NULL);
            _exit(0);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0) END(2, "cannot start a process");
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) END(1, "FAIL: not finished after %d s", SECONDS);
        if (WIFSIGNALED(status)) END(1, "FAIL: %s", strsignal(WTERMSIG(status)));
        if (WEXITSTATUS(status)) return WEXITSTATUS(status);
    }
    END(0, "PASS");
}
