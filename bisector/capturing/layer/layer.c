/* The entry points that an ICD loader looks for. */
#include "layer.h"

#define EXPORT __attribute__((visibility("default")))
enum { API_VERSION_QUERY = 0x4240, API_VERSION = 100, INVALID_VALUE = -30 };

void *driver[SLOTS], *layer[SLOTS];

EXPORT int clGetLayerInfo(unsigned name, size_t room, void *value, size_t *size)
{
    if (name != API_VERSION_QUERY || (value && room < sizeof(unsigned))) return INVALID_VALUE;
    if (value) *(unsigned *)value = API_VERSION;
    if (size) *size = sizeof(unsigned);
    return 0;
}

/* A slot that is left empty passes its calls through. */
EXPORT int clInitLayer(unsigned count, void **below, unsigned *count_out, void ***table)
{
    static int is_in_use; /* A process can have two loaders, and there is one set of tables. */
    if (is_in_use++) return INVALID_VALUE;
    if (count > SLOTS) count = SLOTS;
    memcpy(driver, below, count * sizeof *below);
    open_store();
    watch_calls();
    watch_events();
    watch_extensions();
    watch_memory();
    watch_programs();
    watch_kernels();
    watch_launches();
    *count_out = count;
    *table = layer;
    return 0;
}

/* Newer loaders refuse a layer that lacks these two. */
EXPORT int clInitLayerWithProperties(unsigned count, void **below, unsigned *count_out,
                                     void ***table, const void *properties)
{
    return clInitLayer(count, below, count_out, table);
}

EXPORT int clDeinitLayer(void) { return 0; }
