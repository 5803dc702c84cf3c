/* Kernels: their arguments, and running one work-item after another. */
#include "driver.h"
#include <dlfcn.h>
#include <unistd.h>

Object *create_kernel(Object *program, const char *name, int *error)
{
    char symbol[600];
    snprintf(symbol, sizeof symbol, "entry_%s", name);
    Entry *entry = program->library ? (Entry *)dlsym(program->library, symbol) : NULL;
    if (!entry) {
        if (error) *error = INVALID_KERNEL_NAME;
        return NULL;
    }
    Object *kernel = create(error);
    snprintf(symbol, sizeof symbol, "kinds_%s", name);
    kernel->entry = entry;
    kernel->kinds = dlsym(program->library, symbol);
    kernel->data = kernel->owned = strdup(name);
    kernel->loses_ids = program->loses_ids;
    return kernel;
}

int set_argument(Object *kernel, unsigned index, size_t size, const void *value)
{
    static _Alignas(128) char local_memory[MAX_ARGUMENTS][32768];
    if (index >= strlen(kernel->kinds)) return INVALID_ARG_INDEX;
    if (size > (value ? sizeof *kernel->values : sizeof *local_memory)) return INVALID_ARG_SIZE;
    if (kernel->kinds[index] == 'v') {
        memcpy(kernel->values[index], value, size);
        return 0;
    }
    Object *buffer = value ? *(Object **)value : NULL;
    char *memory = buffer ? buffer->data : local_memory[index];
    memcpy(kernel->values[index], &memory, sizeof memory);
    kernel->mapped[index] = buffer ? buffer->size : 0;
    return 0;
}

int kernel_info(Object *kernel, QUERY)
{
    if (name == 0x1190) return TEXT(kernel->data);
    if (name == 0x1191) return VALUE(unsigned, strlen(kernel->kinds));
    return name == 0x1193 ? VALUE(Object *, &context) : INVALID_VALUE;
}

int work_group_info(Object *kernel, Object *d, QUERY)
{
    return name == 0x11B0 ? VALUE(size_t, 1) : INVALID_VALUE;
}

int run_kernel(Object *q, Object *kernel, unsigned dimensions, const size_t *offset,
               const size_t *global, const size_t *local, WAITS)
{
    _Alignas(128) char values[MAX_ARGUMENTS][128];
    void *arguments[MAX_ARGUMENTS];
    size_t size[3] = {1, 1, 1}, id[3], mapped = 0;
    memcpy(values, kernel->values, sizeof values);
    for (int n = 0; n < MAX_ARGUMENTS; n++) {
        arguments[n] = values[n];
        mapped += kernel->mapped[n];
    }
    for (unsigned d = 0; d < dimensions; d++) {
        if (local && local[d] != 1) return INVALID_WORK_GROUP_SIZE;
        size[d] = global[d];
    }
    if (mapped > APERTURE) return completed(done); /* cannot happen within MAX_ALLOCATION */
    for (id[2] = 0; id[2] < size[2]; id[2]++)
        for (id[1] = 0; id[1] < size[1]; id[1]++)
            for (id[0] = 0; id[0] < size[0]; id[0]++)
                kernel->entry(arguments, id, size);
    return completed(done);
}
