/* Buffers, which are plain host memory. */
#include "driver.h"

Object *create_buffer(Object *c, uint64_t flags, size_t size, void *host, int *error)
{
    if (size == 0 || size > MAX_ALLOCATION) {
        if (error) *error = INVALID_BUFFER_SIZE;
        return NULL;
    }
    Object *buffer = create(error);
    buffer->size = size;
    if (flags & USE_HOST_PTR) {
        buffer->data = host;
        return buffer;
    }
    buffer->data = buffer->owned = aligned_alloc(128, (size + 127) / 128 * 128);
    if (flags & COPY_HOST_PTR) memcpy(buffer->data, host, size);
    return buffer;
}

Object *create_sub_buffer(Object *whole, uint64_t flags, unsigned type, const size_t *region,
                          int *error)
{
    Object *part = create(error);
    whole->references++; /* never given back: a teaching driver may leak */
    part->data = whole->data + region[0];
    part->size = region[1];
    return part;
}

int buffer_info(Object *buffer, QUERY)
{
    if (name == 0x1100) return VALUE(unsigned, 0x10F0); /* a buffer, not an image */
    if (name == 0x1102) return VALUE(size_t, buffer->size);
    if (name == 0x1106) return VALUE(Object *, &context);
    return name == 0x1101 ? VALUE(uint64_t, 1) : INVALID_VALUE;
}

int read_buffer(Object *q, Object *buffer, unsigned block, size_t at, size_t size, void *to, WAITS)
{
    if (at + size > buffer->size) return INVALID_VALUE;
    memmove(to, buffer->data + at, size);
    return completed(done);
}

int write_buffer(Object *q, Object *buffer, unsigned block, size_t at, size_t size,
                 const void *from, WAITS)
{
    if (at + size > buffer->size) return INVALID_VALUE;
    memmove(buffer->data + at, from, size);
    return completed(done);
}

void *map_buffer(Object *q, Object *buffer, unsigned block, uint64_t flags, size_t at, size_t size,
                 WAITS, int *error)
{
    if (error) *error = 0;
    completed(done);
    return buffer->data + at;
}

int unmap_buffer(Object *q, Object *buffer, void *mapped, WAITS) { return completed(done); }
