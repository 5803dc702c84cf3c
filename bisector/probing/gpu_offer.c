/* An OpenCL layer that notes whether a program was refused a GPU, and whether it made a context.
 * With $BISECT_DRIVER_OFFER, a program that asks for a GPU gets the device that there is. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define DRIVER(slot, like) ((__typeof__(like) *)driver[slot])
enum { GET_DEVICES = 2, GET_DEVICE_INFO, CREATE_CONTEXT, CONTEXT_FROM_TYPE, SLOTS = 256 };
enum { GPU = 4, NOT_FOUND = -1, INVALID_VALUE = -30, DEVICE_TYPE = 0x1000, API_VERSION_QUERY = 0x4240 };
#define ANY_DEVICE 0xFFFFFFFFu

static void *driver[SLOTS], *layer[SLOTS];
static int offers;

static void note(const char *word)
{
    FILE *file = fopen(getenv("BISECT_DRIVER_DEVICES") ?: "", "ae");
    if (!file) return;
    fprintf(file, "%s\n", word);
    fclose(file);
}

static int get_devices(void *platform, uint64_t type, unsigned room, void *devices, unsigned *count)
{
    int error = DRIVER(GET_DEVICES, get_devices)(platform, type, room, devices, count);
    if (error != NOT_FOUND || !(type & GPU)) return error;
    note("refused");
    return offers ? DRIVER(GET_DEVICES, get_devices)(platform, ANY_DEVICE, room, devices, count) : error;
}

static int device_info(void *device, unsigned name, size_t room, void *value, size_t *size)
{
    int error = DRIVER(GET_DEVICE_INFO, device_info)(device, name, room, value, size);
    if (!error && offers && name == DEVICE_TYPE && value) *(uint64_t *)value = GPU;
    return error;
}

static void *create_context(void *properties, unsigned count, void *devices, void *notify, void *data, int *error)
{
    void *context = DRIVER(CREATE_CONTEXT, create_context)(properties, count, devices, notify, data, error);
    if (context) note("context");
    return context;
}

static void *context_from_type(void *properties, uint64_t type, void *notify, void *data, int *error)
{
    void *context = DRIVER(CONTEXT_FROM_TYPE, context_from_type)(properties, type, notify, data, error);
    if (!context && type & GPU && type != ANY_DEVICE) {
        note("refused");
        if (offers) context = DRIVER(CONTEXT_FROM_TYPE, context_from_type)(properties, ANY_DEVICE, notify, data, error);
    }
    if (context) note("context");
    return context;
}

EXPORT int clGetLayerInfo(unsigned name, size_t room, void *value, size_t *size)
{
    if (name != API_VERSION_QUERY || (value && room < sizeof(unsigned))) return INVALID_VALUE;
    if (value) *(unsigned *)value = 100;
    if (size) *size = sizeof(unsigned);
    return 0;
}

EXPORT int clInitLayer(unsigned count, void **below, unsigned *count_out, void ***table)
{
    static int is_in_use; /* A process can have two loaders, and there is one set of tables. */
    if (is_in_use++) return INVALID_VALUE;
    *count_out = count < SLOTS ? count : SLOTS;
    memcpy(driver, below, *count_out * sizeof *below);
    offers = getenv("BISECT_DRIVER_OFFER") != NULL;
    layer[GET_DEVICES] = get_devices;
    layer[GET_DEVICE_INFO] = device_info;
    layer[CREATE_CONTEXT] = create_context;
    layer[CONTEXT_FROM_TYPE] = context_from_type;
    *table = layer;
    return 0;
}

EXPORT int clInitLayerWithProperties(unsigned count, void **below, unsigned *count_out, void ***table, void *properties)
{
    return clInitLayer(count, below, count_out, table);
}

EXPORT int clDeinitLayer(void) { return 0; }
