/* Hash a launch, decide whether its contents are worth keeping, and write them out. */
#include "launch.h"

/* So many launches are kept that have the other side's inputs, and so many that have others. */
enum { MOST_WITH_SAME_INPUTS = 2000, MOST_WITH_OTHER_INPUTS = 20000 };

static void hash_copies(Launch *launch, int when)
{
    for (Value *value = launch->values; value < launch->values + launch->count; value++)
        if (value->copies[when]) value->hashes[when] = hash_more(0, value->copies[when], value->object.memory.size);
}

void hash_inputs(Launch *launch)
{
    Hash all = launch->record.name;
    hash_copies(launch, BEFORE);
    for (unsigned d = 0; d < launch->dimensions; d++)
        all = mix(mix(mix(all, launch->offset[d]), launch->global[d]), launch->local[d]);
    for (Value *value = launch->values; value < launch->values + launch->count; value++) {
        if (has_contents(value)) all = mix(all, value->hashes[BEFORE]);
        else if (value->object.kind == SAMPLER) all = hash_more(all, value->object.sampler, sizeof value->object.sampler);
        else if (value->given.value) all = hash_more(all, value->given.value, value->given.size);
        else all = mix(all, value->given.size);
    }
    launch->record.inputs = all;
}

void hash_outputs(Launch *launch)
{
    Record *record = &launch->record;
    hash_copies(launch, AFTER);
    record->outputs = mix(record->inputs, 1);
    for (Value *value = launch->values; value < launch->values + launch->count; value++)
        record->outputs = mix(record->outputs, value->hashes[AFTER]);
}

int has_new_inputs(const Launch *launch) { return known.count && !contains(known, launch->record.inputs); }

/* No hash clears this launch. */
int is_in_question(const Launch *launch)
{
    return known.count && (!contains(known, launch->record.outputs) || contains(printing, launch->record.name));
}

int may_keep(const Launch *launch)
{
    int is_new = has_new_inputs(launch) || contains(printing, launch->record.name);
    unsigned most = is_new ? MOST_WITH_OTHER_INPUTS : MOST_WITH_SAME_INPUTS;
    return has_room_for(2 * launch->bytes) && count_up(mix(1, is_new)) < most;
}

static void write_sizes(FILE *file, const char *name, const size_t *sizes, unsigned count)
{
    fprintf(file, "\"%s\": [", name);
    for (unsigned n = 0; n < count; n++) fprintf(file, "%s%zu", n ? ", " : "", sizes[n]);
    fprintf(file, "], ");
}

static void write_value(FILE *file, const Value *value)
{
    const Memory *m = &value->object.memory;
    const unsigned *sampler = value->object.sampler;
    fprintf(file, "{");
    if (value->object.kind == IMAGE) {
        write_sizes(file, "region", m->region, 3);
        fprintf(file, "\"type\": %u, \"format\": [%u, %u], \"pixel\": %zu, ", m->type, m->format[0],
                m->format[1], m->pixel);
    }
    if (has_contents(value)) {
        if (value->copies[BEFORE]) keep(value->copies[BEFORE], m->size);
        if (value->copies[AFTER]) keep(value->copies[AFTER], m->size);
        if (value->hashes[AFTER]) fprintf(file, "\"result\": " HASH ", ", AS_HASH(value->hashes[AFTER]));
        fprintf(file, "\"kind\": \"%s\", \"size\": %zu, \"flags\": %u, \"offset\": %zu, \"host\": %zu, "
                      "\"allocation\": %zu, \"contents\": " HASH "}",
                value->object.kind == IMAGE ? "image" : "buffer", m->size, (unsigned)m->flags, m->offset,
                (size_t)m->host, (size_t)(m->parent ?: m->handle), AS_HASH(value->hashes[BEFORE]));
    } else if (value->object.kind == SAMPLER) {
        fprintf(file, "\"kind\": \"sampler\", \"modes\": [%u, %u, %u]}", sampler[0], sampler[1], sampler[2]);
    } else if (value->given.value) {
        fprintf(file, "\"kind\": \"scalar\", \"size\": %zu, \"contents\": " HASH "}", value->given.size,
                AS_HASH(keep(value->given.value, value->given.size)));
    } else {
        fprintf(file, "\"kind\": \"local\", \"size\": %zu}", value->given.size);
    }
}

void save_launch(const Launch *launch)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    fprintf(file, "{");
    write_sizes(file, "offset", launch->offset, launch->dimensions);
    write_sizes(file, "global", launch->global, launch->dimensions);
    write_sizes(file, "local", launch->local, launch->dimensions);
    fprintf(file, "\"values\": [");
    for (unsigned n = 0; n < launch->count; n++) {
        if (n) fprintf(file, ", ");
        write_value(file, &launch->values[n]);
    }
    fprintf(file, "]}");
    fclose(file);
    log_line("{\"saved\": %u, \"launch\": " HASH "}", launch->index, AS_HASH(keep(text, size)));
    free(text);
}
