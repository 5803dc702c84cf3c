/* The entry points that an ICD loader looks for, and the table through which it calls the rest. */
#include "driver.h"

#define EXPORT __attribute__((visibility("default")))

static void *table[256];
Object platform = {table}, device = {table}, context = {table}, queue = {table}, event = {table};

Object *create(int *error)
{
    Object *object = calloc(1, sizeof *object);
    object->dispatch = table;
    object->references = 1;
    if (error) *error = 0;
    return object;
}

int answer(const void *value, size_t size, size_t room, void *out, size_t *written)
{
    if (out && room < size) return INVALID_VALUE;
    if (out) memcpy(out, value, size);
    if (written) *written = size;
    return 0;
}

/* Commands run as they are enqueued, so one event that is always complete serves them all. */
int completed(Object **out)
{
    if (out) *out = &event;
    return 0;
}

static int succeed(void) { return 0; }
static int unsupported(void) { return INVALID_OPERATION; }
static int retain(Object *object) { return object->references++, 0; }

static int release(Object *object)
{
    if (--object->references == 0) {
        free(object->owned);
        free(object);
    }
    return 0;
}

static int list_devices(Object *p, uint64_t type, unsigned room, Object **out, unsigned *count)
{
    if (!(type & 3)) return DEVICE_NOT_FOUND; /* neither the default nor a CPU */
    if (out) *out = &device;
    if (count) *count = 1;
    return 0;
}

static Object *create_context(void *p, unsigned n, void *devices, void *f, void *data, int *error)
{
    if (error) *error = 0;
    return &context;
}

static Object *create_queue(Object *c, Object *d, uint64_t properties, int *error)
{
    if (error) *error = 0;
    return &queue;
}

static int context_info(Object *c, QUERY)
{
    if (name == 0x1081) return VALUE(Object *, &device);
    if (name == 0x1082) return answer("", 0, room, out, written); /* properties */
    return VALUE(unsigned, 1);
}

static int queue_info(Object *q, QUERY)
{
    if (name == 0x1090) return VALUE(Object *, &context);
    if (name == 0x1091) return VALUE(Object *, &device);
    return VALUE(uint64_t, 0);
}

static int event_info(Object *e, QUERY) { return name == 0x11D3 ? VALUE(int, 0) : INVALID_VALUE; }

EXPORT int clIcdGetPlatformIDsKHR(unsigned room, Object **out, unsigned *count)
{
    if (out) *out = &platform;
    if (count) *count = 1;
    return 0;
}

EXPORT void *clGetExtensionFunctionAddress(const char *name)
{
    if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return clIcdGetPlatformIDsKHR;
    return strcmp(name, "clGetPlatformInfo") ? NULL : platform_info;
}

/* The slots are fixed by the cl_khr_icd extension. */
static void *const supported[] = {
    [1] = platform_info, list_devices, device_info, create_context,
    [6] = succeed, succeed, context_info, create_queue, succeed, succeed, queue_info,
    [14] = create_buffer, [17] = retain, release, [20] = buffer_info,
    [26] = create_program, [28] = retain, release, build_program,
    [32] = program_info, build_info, create_kernel,
    [36] = retain, release, set_argument, kernel_info, work_group_info,
    [41] = succeed, event_info, succeed, succeed,
    [46] = succeed, succeed, read_buffer, write_buffer,
    [56] = map_buffer, [58] = unmap_buffer, run_kernel,
    [82] = create_sub_buffer, [94] = succeed, succeed,
};

__attribute__((constructor)) static void fill_table(void)
{
    for (size_t slot = 0; slot < 256; slot++) {
        int known = slot < sizeof supported / sizeof *supported && supported[slot];
        table[slot] = known ? supported[slot] : (void *)unsupported;
    }
}
