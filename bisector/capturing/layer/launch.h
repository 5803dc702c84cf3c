/* One launch, while it is being recorded. */
#include "layer.h"

/* A state below zero is the driver's error code. */
enum { RUNNING, DONE, HELD_BACK, USES_SVM, USES_PIPE, TOO_LARGE, UNREADABLE, USES_FOREIGN };

/* One entry of the file `launches`. trace.py has the same layout. */
typedef struct {
    uint64_t started;
    Hash kernel, name;
    Hash inputs, outputs; /* The second one covers the first. */
    uint64_t nanoseconds;
    uint32_t occurrence; /* how many launches of this name came before it in the process */
    int32_t state;
} Record;

typedef struct {
    Argument given;
    Object object;       /* It is UNKNOWN for a plain value and for local memory. */
    void *copies[2];     /* the contents, before and after */
    Hash hashes[2];
} Value;
enum { BEFORE, AFTER };

typedef struct {
    unsigned index, dimensions, count;
    size_t offset[3], global[3], local[3], bytes;
    Record record;
    Value values[];
} Launch;

static inline int has_contents(const Value *value)
{
    return value->object.kind == BUFFER || value->object.kind == IMAGE;
}

void hash_inputs(Launch *);
void hash_outputs(Launch *);
int has_new_inputs(const Launch *);
int is_in_question(const Launch *);
int may_keep(const Launch *);
void save_launch(const Launch *);
