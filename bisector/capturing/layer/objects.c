/* What is known about each handle. An entry stays until the driver uses its address again. */
#include "layer.h"

enum { CHAINS = 1 << 14 };
typedef struct Entry { Handle handle; Object object; struct Entry *next; } Entry;

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Entry *chains[CHAINS];

static Entry **chain_of(Handle handle) { return &chains[mix(0, (uintptr_t)handle) % CHAINS]; }

Object *object_of(Handle handle)
{
    for (Entry *entry = *chain_of(handle); entry; entry = entry->next)
        if (entry->handle == handle) return &entry->object;
    return NULL;
}

static Object *entry_for(Handle handle)
{
    Object *object = object_of(handle);
    if (object) return object;
    Entry *entry = calloc(1, sizeof *entry);
    entry->handle = handle;
    entry->next = *chain_of(handle);
    *chain_of(handle) = entry;
    return &entry->object;
}

Object copy_of(Handle handle)
{
    pthread_mutex_lock(&lock);
    Object *found = object_of(handle), copy = found ? *found : (Object){UNKNOWN};
    pthread_mutex_unlock(&lock);
    return copy;
}

void remember(Handle handle, Object object)
{
    if (!handle) return;
    pthread_mutex_lock(&lock);
    Object *old = entry_for(handle);
    if (old->kind == KERNEL) {
        for (unsigned n = 0; n < old->kernel.count; n++) free(old->kernel.arguments[n].value);
        free(old->kernel.arguments);
    }
    *old = object;
    pthread_mutex_unlock(&lock);
}

unsigned count_up(Hash key)
{
    pthread_mutex_lock(&lock);
    Object *counter = entry_for((Handle)(uintptr_t)(key | 1)); /* No handle is odd. */
    counter->kind = COUNTER;
    unsigned before = counter->count++;
    pthread_mutex_unlock(&lock);
    return before;
}
