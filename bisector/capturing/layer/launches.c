/* Read a launch's memory before and after it runs.
 *
 * Each command waits for the one before it, so this works on any queue. The layer then waits for
 * the launch, which puts a crash or a hang inside it. Where waiting could last for ever, or would
 * cost far more than the launch itself, the launch is finished by a callback. */
#include "launch.h"
#include <limits.h>
#include <time.h>
#include <unistd.h>

enum { READ_ONLY = 4, EVENT_QUEUE = 0x11D0, COMPLETE = 0 };
#define LARGEST_COPIED (256 << 20) /* A launch with more bytes is read a piece at a time. */
#define MOST_HELD_BACK (1 << 30)

/* Of a kernel that is this quick on this little memory, one launch in so many is waited for. */
enum { QUICK_NANOSECONDS = 200000, LITTLE_MEMORY = 64 << 10, WAITED_FOR_ONE_IN = 1000 };

_Atomic unsigned launches;
static _Atomic int held_back;
static _Atomic size_t bytes_held_back;

/* The events that the next command has to wait for. */
typedef struct { Handle queue; unsigned count; const Handle *events; Handle last; int error; } Chain;

int read_buffer(Handle, Handle, unsigned, size_t, size_t, void *, unsigned, const Handle *, Handle *);
int read_image(Handle, Handle, unsigned, const size_t *, const size_t *, size_t, size_t, void *,
               unsigned, const Handle *, Handle *);
int wait_for_events(unsigned, const Handle *);
int set_callback(Handle, int, void (*)(Handle, int, void *), void *);

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void extend(Chain *chain, int error, Handle event)
{
    if (error) {
        chain->error = error;
        return;
    }
    if (chain->last) DRIVER(RELEASE_EVENT, call_on)(chain->last);
    chain->last = event;
    chain->events = &chain->last;
    chain->count = 1;
}

static int wait_for(Chain *chain)
{
    return chain->last ? DRIVER(WAIT_FOR_EVENTS, wait_for_events)(1, &chain->last) : 0;
}

static void read_part(Chain *chain, const Object *object, size_t at, size_t size, void *to)
{
    const Memory *m = &object->memory;
    Handle event = NULL;
    /* The pitches are given, since not every driver works them out rightly. */
    size_t row = m->pixel * m->region[0], slice = m->region[2] > 1 ? row * m->region[1] : 0;
    int error = object->kind == IMAGE
        ? DRIVER(READ_IMAGE, read_image)(chain->queue, m->handle, 0, (size_t[3]){0}, m->region, row, slice, to,
                                         chain->count, chain->events, &event)
        : DRIVER(READ_BUFFER, read_buffer)(chain->queue, m->handle, 0, at, size, to, chain->count,
                                           chain->events, &event);
    extend(chain, error, event);
}

/* An image has to be read in one piece. */
static void hash_in_pieces(Chain *chain, Value *value, int when, int save)
{
    char path[PATH_MAX];
    size_t size = value->object.memory.size, step = value->object.kind == IMAGE ? size : PIECE;
    void *piece = malloc(step);
    FILE *file = save ? begin_blob(path) : NULL;
    for (size_t at = 0; piece && at < size && !chain->error; at += step) {
        size_t part = size - at < step ? size - at : step;
        read_part(chain, &value->object, at, part, piece);
        wait_for(chain);
        value->hashes[when] = hash_more(at ? value->hashes[when] : 0, piece, part);
        if (file) fwrite(piece, 1, part, file);
    }
    if (file) end_blob(file, path, value->hashes[when]);
    free(piece);
}

static void read_all(Chain *chain, Launch *launch, int when, int save)
{
    for (Value *value = launch->values; value < launch->values + launch->count; value++) {
        const Memory *m = &value->object.memory;
        if (!has_contents(value) || (when == AFTER && m->flags & READ_ONLY)) continue;
        if (launch->bytes > LARGEST_COPIED) hash_in_pieces(chain, value, when, save);
        else if ((value->copies[when] = malloc(m->size))) read_part(chain, &value->object, 0, m->size, value->copies[when]);
    }
}

static Launch *new_launch(Handle kernel, unsigned dimensions, const size_t *offset,
                          const size_t *global, const size_t *local)
{
    Launch *launch = NULL;
    pthread_mutex_lock(&lock);
    Object *object = object_of(kernel);
    if (object && object->kind == KERNEL) {
        launch = calloc(1, sizeof *launch + object->kernel.count * sizeof(Value));
        *launch = (Launch){launches++, dimensions, object->kernel.count};
        launch->record = (Record){now(), object->kernel.id, object->kernel.name};
        if (object->kernel.uses_svm) launch->record.state = USES_SVM;
    }
    for (unsigned n = 0; launch && n < launch->count; n++) {
        Value *value = &launch->values[n];
        Argument given = value->given = object->kernel.arguments[n];
        if (given.value) value->given.value = memcpy(malloc(given.size), given.value, given.size);
        Object *named = given.value && given.size == sizeof(Handle) ? object_of(*(Handle *)given.value) : NULL;
        if (named) value->object = *named;
        if (has_contents(value)) launch->bytes += value->object.memory.size;
        if (given.is_svm) launch->record.state = USES_SVM;
        if (value->object.kind == PIPE) launch->record.state = USES_PIPE;
        if (value->object.kind == FOREIGN) launch->record.state = USES_FOREIGN;
    }
    pthread_mutex_unlock(&lock);
    for (unsigned d = 0; launch && d < dimensions; d++) {
        launch->offset[d] = offset ? offset[d] : 0;
        launch->global[d] = global[d];
        launch->local[d] = local ? local[d] : 0;
    }
    if (launch) launch->record.occurrence = count_up(mix(launch->record.name, 2));
    return launch;
}

static void note(Launch *launch, int state)
{
    launch->record.state = state;
    write_record(launch->index, &launch->record, sizeof launch->record);
}

static void forget(Launch *launch)
{
    for (Value *value = launch->values; value < launch->values + launch->count; value++) {
        free(value->given.value);
        free(value->copies[BEFORE]);
        free(value->copies[AFTER]);
    }
    free(launch);
}

static int is_wanted(const Launch *launch)
{
    return contains(wanted, launch->record.name + launch->record.occurrence) && has_room_for(launch->bytes);
}

/* A large launch has no copies, so it is kept only if its contents were written as they were read. */
static void finish(Launch *launch, int state, int is_kept)
{
    hash_outputs(launch);
    if (state < 0) launch->record.outputs = mix(launch->record.inputs, state);
    if (state != UNREADABLE && (is_kept || (launch->bytes <= LARGEST_COPIED && is_in_question(launch) && may_keep(launch))))
        save_launch(launch);
    note(launch, state);
    forget(launch);
}

static void finish_held_back(Handle event, int status, void *data)
{
    Launch *launch = data;
    size_t bytes = launch->bytes;
    hash_inputs(launch);
    finish(launch, status < 0 ? UNREADABLE : DONE, is_wanted(launch));
    bytes_held_back -= bytes;
    held_back--;
}

/* Says whether the kernel was quick when it was last timed. With `nanoseconds`, it is timed now. */
static int is_quick(Handle kernel, uint64_t nanoseconds)
{
    pthread_mutex_lock(&lock);
    Object *object = object_of(kernel);
    if (nanoseconds) object->kernel.is_quick = nanoseconds < QUICK_NANOSECONDS;
    int answer = object->kernel.is_quick;
    pthread_mutex_unlock(&lock);
    return answer;
}

/* With one queue, nothing that the application does next can overtake the layer's reads. */
static int is_not_worth_a_wait(const Launch *launch, Handle kernel)
{
    return launch->index > WAITED_FOR_ONE_IN && launch->record.occurrence % WAITED_FOR_ONE_IN && queues == 1
        && launch->bytes <= LITTLE_MEMORY && !wanted.count && is_quick(kernel, 0);
}

/* A command on another queue may not start until that queue is flushed. */
static void flush_queues_of(unsigned count, const Handle *events)
{
    for (unsigned n = 0; events && n < count; n++) {
        Handle queue = NULL;
        DRIVER(GET_EVENT_INFO, query)(events[n], EVENT_QUEUE, sizeof queue, &queue, NULL);
        if (queue) DRIVER(FLUSH, call_on)(queue);
    }
}

static int run_kernel(Handle queue, Handle kernel, unsigned dimensions, const size_t *offset,
                      const size_t *global, const size_t *local, unsigned count, const Handle *events,
                      Handle *event_out)
{
    int is_valid = global && dimensions >= 1 && dimensions <= 3;
    if (launches == MOST_LAUNCHES && !count_up(3)) log_line("{\"lost\": %u}", launches);
    Launch *launch = is_valid && launches < MOST_LAUNCHES ? new_launch(kernel, dimensions, offset, global, local) : NULL;
    int may_wait = launch && obstacles <= 0 && !is_not_worth_a_wait(launch, kernel);
    if (launch && !may_wait && (launch->bytes > LARGEST_COPIED || bytes_held_back > MOST_HELD_BACK))
        launch->record.state = TOO_LARGE;
    if (launch && launch->record.state != RUNNING) {
        note(launch, launch->record.state);
        forget(launch);
        launch = NULL;
    }
    if (!launch)
        return DRIVER(RUN_KERNEL, run_kernel)(queue, kernel, dimensions, offset, global, local, count, events, event_out);

    Chain chain = {queue, count, events};
    int save = may_wait && is_wanted(launch);
    note(launch, HELD_BACK);
    flush_queues_of(count, events);
    read_all(&chain, launch, BEFORE, save);
    if (may_wait) {
        if (wait_for(&chain)) chain.error = -1;
        hash_inputs(launch);
        if (save && !chain.error) save_launch(launch);
        if (!save && launch->bytes > LARGEST_COPIED && has_new_inputs(launch) && (save = may_keep(launch)))
            read_all(&chain, launch, BEFORE, save);
        note(launch, RUNNING);
    }

    Handle event = NULL;
    uint64_t started = now();
    int error = DRIVER(RUN_KERNEL, run_kernel)(queue, kernel, dimensions, offset, global, local,
                                               chain.count, chain.events, &event);
    int state = error;
    if (!error) {
        if (event_out) DRIVER(RETAIN_EVENT, call_on)(*event_out = event);
        extend(&chain, 0, event);
        if (may_wait) state = wait_for(&chain);
        launch->record.nanoseconds = may_wait ? now() - started : 0;
        if (may_wait) is_quick(kernel, launch->record.nanoseconds);
        if (!state) read_all(&chain, launch, AFTER, save);
    }
    if (may_wait || !chain.last) {
        wait_for(&chain);
        finish(launch, chain.error ? UNREADABLE : state ?: DONE, save);
    } else {
        held_back++;
        bytes_held_back += launch->bytes;
        /* If this fails, the launch stays held back, and its memory is kept for the reads. */
        DRIVER(SET_EVENT_CALLBACK, set_callback)(chain.last, COMPLETE, finish_held_back, launch);
    }
    if (chain.last) DRIVER(RELEASE_EVENT, call_on)(chain.last);
    return error;
}

static int run_task(Handle queue, Handle kernel, unsigned count, const Handle *events, Handle *event)
{
    static const size_t one = 1;
    return run_kernel(queue, kernel, 1, NULL, &one, &one, count, events, event);
}

/* An application may exit before the driver has made its last callback. */
static void wait_for_callbacks(void)
{
    for (int tries = 0; held_back && tries < 1000; tries++) usleep(1000);
}

void watch_launches(void)
{
    layer[RUN_KERNEL] = run_kernel;
    layer[RUN_TASK] = run_task;
    atexit(wait_for_callbacks);
}
