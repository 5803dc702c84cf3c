/* An OpenCL layer that records an application's launches. docs/capture.md describes what it keeps.
 * It declares the little of OpenCL that it uses, so it needs no OpenCL headers. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void *Handle;
typedef uint64_t Hash;
#define HASH "\"%016llx\""
#define AS_HASH(hash) ((unsigned long long)(hash))

/* The places in the dispatch table, which the cl_khr_icd extension fixes. */
enum {
    GET_DEVICE_INFO = 3, GET_QUEUE_INFO = 12, CREATE_BUFFER = 14, CREATE_IMAGE_2D, CREATE_IMAGE_3D, GET_MEMORY_INFO = 20,
    GET_IMAGE_INFO, CREATE_SAMPLER, GET_SAMPLER_INFO = 25, PROGRAM_FROM_SOURCE, PROGRAM_FROM_BINARY,
    BUILD_PROGRAM = 30, GET_PROGRAM_INFO = 32, CREATE_KERNEL = 34, CREATE_ALL_KERNELS,
    SET_ARGUMENT = 38, GET_KERNEL_INFO, GET_WORK_GROUP_INFO, WAIT_FOR_EVENTS, GET_EVENT_INFO,
    RETAIN_EVENT, RELEASE_EVENT, FLUSH = 46, READ_BUFFER = 48, READ_IMAGE = 51, RUN_KERNEL = 59, RUN_TASK,
    SET_EVENT_CALLBACK = 81, CREATE_SUB_BUFFER, CREATE_USER_EVENT = 84, SET_USER_EVENT,
    CREATE_IMAGE = 96, COMPILE_PROGRAM = 98, LINK_PROGRAM, CREATE_PIPE = 124,
    CREATE_SAMPLER_WITH_PROPERTIES = 133, SET_SVM_ARGUMENT, SET_EXEC_INFO, CLONE_KERNEL = 137,
    PROGRAM_FROM_IL, SET_SPECIALISATION = 145, CREATE_BUFFER_WITH_PROPERTIES,
    CREATE_IMAGE_WITH_PROPERTIES, SLOTS = 256
};
extern void *driver[SLOTS]; /* what lies below this layer */
extern void *layer[SLOTS];  /* what the application calls */

/* The driver's function in this slot, which has the same type as `like`. */
#define DRIVER(slot, like) ((__typeof__(like) *)driver[slot])
int query(Handle, unsigned name, size_t room, void *value, size_t *size);
int call_on(Handle);

/* Where every parameter of a call is an integer or a pointer, 14 words pass any of them on. */
typedef uintptr_t W;
#define WORDS W a, W b, W c, W d, W e, W f, W g, W h, W i, W j, W k, W l, W m, W n
#define PASSED_ON a, b, c, d, e, f, g, h, i, j, k, l, m, n

/* ---- objects.c: what is known about each handle ---- */

typedef enum { UNKNOWN, BUFFER, IMAGE, SAMPLER, PIPE, FOREIGN, PROGRAM, KERNEL, COUNTER } Kind;

typedef struct {
    Handle handle, parent; /* The parent of a sub-buffer, or of an image on a buffer. */
    uint64_t flags;
    size_t size, offset;
    uintptr_t host;
    unsigned type, format[2];
    size_t region[3], pixel;
} Memory;

typedef struct {
    size_t size;
    void *value; /* It is NULL for local memory. */
    int is_svm;
} Argument;

typedef struct {
    Kind kind;
    union {
        Memory memory;
        unsigned sampler[3];
        struct { Hash text, built; int is_final; } program; /* A build leaves a final one as it is. */
        struct { Hash id, name; unsigned count; Argument *arguments; int uses_svm, is_quick; } kernel;
        unsigned count;
    };
} Object;

extern pthread_mutex_t lock; /* It is never held during a call to the driver. */
Object *object_of(Handle);   /* The caller holds the lock. */
Object copy_of(Handle);
void remember(Handle, Object);
unsigned count_up(Hash key); /* Gives how often it was called with this key before. */

/* ---- store.c: hashes and files ---- */

enum { MOST_LAUNCHES = 4 << 20 };
enum { PIECE = 4 << 20 }; /* Contents are hashed in pieces of this size. */

Hash mix(Hash, uint64_t);
Hash hash_more(Hash, const void *, size_t);
Hash keep(const void *, size_t); /* Stores the bytes in a file that is named after their hash. */
Hash keep_text(const char *);
FILE *begin_blob(char *path);
void end_blob(FILE *, const char *path, Hash);
void blob_path(char *path, Hash);
void origin_path(char *path, const void *binary, size_t);
int has_room_for(size_t);
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
void write_record(unsigned index, const void *, size_t);
void open_store(void);

typedef struct { const Hash *hashes; size_t count; } Set;
/* The harness gives these: the other side's hashes, the keys of launches to keep before they run,
 * and the names of kernels that print. */
extern Set known, wanted, printing;
int contains(Set, Hash);

/* ---- the other files ---- */

extern _Atomic unsigned launches;
int noted(const char *call, int error); /* Logs an error, and gives it back. */
Handle created(const char *call, Handle, int error, int *error_out);
char *read_text(const char *path);
void write_headers(FILE *, const char *source, const char *options);
void mark_shared_argument(Handle kernel, unsigned index);
extern _Atomic int obstacles; /* user events that are not set, and callbacks that have not returned */
extern _Atomic unsigned queues;
void watch_calls(void);
void watch_events(void);
void watch_extensions(void);
void watch_memory(void);
void watch_programs(void);
void watch_kernels(void);
void watch_launches(void);
