/* Log the first answer to each query, and the first of each error, to show where two runs part. */
#include "layer.h"

enum { LONGEST_ANSWER = 4096 };

_Atomic unsigned queues;

int noted(const char *call, int error)
{
    if (error && !count_up(mix(hash_more(0, call, strlen(call)), error)))
        log_line("{\"call\": \"%s\", \"error\": %d, \"launches\": %u}", call, error, launches);
    return error;
}

Handle created(const char *call, Handle handle, int error, int *error_out)
{
    if (error_out) *error_out = error;
    noted(call, error);
    return handle;
}

static void note_answer(unsigned name, Hash kernel, const void *value, size_t size)
{
    if (value && size <= LONGEST_ANSWER && !count_up(mix(kernel, name)))
        log_line("{\"query\": %u, \"kernel\": " HASH ", \"answer\": " HASH ", \"launches\": %u}",
                 name, AS_HASH(kernel), AS_HASH(keep(value, size)), launches);
}

static int device_info(Handle device, unsigned name, size_t room, void *value, size_t *size_out)
{
    size_t size = 0;
    int error = DRIVER(GET_DEVICE_INFO, query)(device, name, room, value, &size);
    if (!error) note_answer(name, 0, value, size);
    if (!error && size_out) *size_out = size;
    return error;
}

static int work_group_info(Handle kernel, Handle device, unsigned name, size_t room, void *value,
                           size_t *size_out)
{
    size_t size = 0;
    int error = DRIVER(GET_WORK_GROUP_INFO, work_group_info)(kernel, device, name, room, value, &size);
    if (!error) note_answer(name, copy_of(kernel).kernel.name, value, size);
    if (!error && size_out) *size_out = size;
    return error;
}

#define TRANSFERS(each) \
    each(41, clWaitForEvents) each(47, clFinish) each(48, clEnqueueReadBuffer) \
    each(49, clEnqueueWriteBuffer) each(50, clEnqueueCopyBuffer) each(51, clEnqueueReadImage) \
    each(52, clEnqueueWriteImage) each(53, clEnqueueCopyImage) \
    each(54, clEnqueueCopyImageToBuffer) each(55, clEnqueueCopyBufferToImage) \
    each(58, clEnqueueUnmapMemObject) each(86, clEnqueueReadBufferRect) \
    each(87, clEnqueueWriteBufferRect) each(88, clEnqueueCopyBufferRect) \
    each(102, clEnqueueFillBuffer) each(103, clEnqueueFillImage)
#define DEFINE(slot, name) \
    static int watched_##name(WORDS) { return noted(#name, DRIVER(slot, watched_##name)(PASSED_ON)); }
#define INSTALL(slot, name) layer[slot] = watched_##name;

TRANSFERS(DEFINE)

enum { CREATE_QUEUE = 9, CREATE_QUEUE_WITH_PROPERTIES = 123, QUEUE_PROPERTIES = 0x1093, OUT_OF_ORDER = 1 };

/* A queue that runs its commands out of order counts as several. */
static Handle counted_queue(Handle queue)
{
    uint64_t properties = 0;
    if (!queue) return NULL;
    DRIVER(GET_QUEUE_INFO, query)(queue, QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    queues += properties & OUT_OF_ORDER ? 2 : 1;
    return queue;
}

static Handle create_queue(Handle context, Handle device, uint64_t properties, int *error)
{
    return counted_queue(DRIVER(CREATE_QUEUE, create_queue)(context, device, properties, error));
}

static Handle create_queue_with(Handle context, Handle device, void *properties, int *error)
{
    return counted_queue(DRIVER(CREATE_QUEUE_WITH_PROPERTIES, create_queue_with)(context, device, properties, error));
}

void watch_calls(void)
{
    layer[GET_DEVICE_INFO] = device_info;
    layer[GET_WORK_GROUP_INFO] = work_group_info;
    layer[CREATE_QUEUE] = create_queue;
    layer[CREATE_QUEUE_WITH_PROPERTIES] = create_queue_with;
    TRANSFERS(INSTALL)
}
