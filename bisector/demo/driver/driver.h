/* A teaching OpenCL driver: one CPU device, whose compiler is the system's C compiler.
 * It declares the little of the OpenCL ABI that it uses, so it needs no OpenCL headers. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB (1024 * 1024ULL)
#define MAX_ALLOCATION (16 * MIB)
#define APERTURE (96 * MIB) /* what one kernel can have mapped at once */
#define MAX_ARGUMENTS 32
#define REVISION "1"

enum {
    DEVICE_NOT_FOUND = -1, BUILD_PROGRAM_FAILURE = -11, INVALID_VALUE = -30,
    INVALID_KERNEL_NAME = -46, INVALID_ARG_INDEX = -49, INVALID_ARG_SIZE = -51,
    INVALID_WORK_GROUP_SIZE = -54, INVALID_OPERATION = -59, INVALID_BUFFER_SIZE = -61,
};
enum { USE_HOST_PTR = 8, COPY_HOST_PTR = 32 };

typedef void Entry(void **arguments, const size_t *id, const size_t *size);

/* Every OpenCL handle starts with the dispatch table, through which the loader calls us. */
typedef struct Object {
    void **dispatch;
    int references;
    char *data; /* a buffer's memory, or a program's source */
    size_t size;
    void *owned;
    void *library; /* a built program */
    char log[4096];
    int loses_ids;
    Entry *entry; /* a kernel */
    const char *kinds; /* a letter for each argument: b for a buffer, v for a value */
    char values[MAX_ARGUMENTS][128];
    size_t mapped[MAX_ARGUMENTS];
} Object;

extern Object platform, device, context, queue, event;

Object *create(int *error);
int answer(const void *value, size_t size, size_t room, void *out, size_t *written);
int completed(Object **out);

#define QUERY unsigned name, size_t room, void *out, size_t *written
#define WAITS unsigned waits, void *wait_list, Object **done
#define VALUE(type, ...) answer(&(type){__VA_ARGS__}, sizeof(type), room, out, written)
#define TEXT(text) answer(text, strlen(text) + 1, room, out, written)

int platform_info(Object *, QUERY);
int device_info(Object *, QUERY);
Object *create_buffer(Object *, uint64_t, size_t, void *, int *);
Object *create_sub_buffer(Object *, uint64_t, unsigned, const size_t *, int *);
int buffer_info(Object *, QUERY);
int read_buffer(Object *, Object *, unsigned, size_t, size_t, void *, WAITS);
int write_buffer(Object *, Object *, unsigned, size_t, size_t, const void *, WAITS);
void *map_buffer(Object *, Object *, unsigned, uint64_t, size_t, size_t, WAITS, int *);
int unmap_buffer(Object *, Object *, void *, WAITS);
Object *create_program(Object *, unsigned, const char **, const size_t *, int *);
int build_program(Object *, unsigned, void *, const char *, void *, void *);
int program_info(Object *, QUERY);
int build_info(Object *, Object *, QUERY);
Object *create_kernel(Object *, const char *, int *);
int set_argument(Object *, unsigned, size_t, const void *);
int kernel_info(Object *, QUERY);
int work_group_info(Object *, Object *, QUERY);
int run_kernel(Object *, Object *, unsigned, const size_t *, const size_t *, const size_t *, WAITS);
