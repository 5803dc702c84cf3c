/* Hash a launch, decide whether its contents are worth keeping, and write them out. */
#include "launch.h"

/* For each kernel, so many launches are kept that have the other side's inputs, or other inputs. */
enum { MOST_WITH_SAME_INPUTS = 2, MOST_WITH_OTHER_INPUTS = 1, MOST_IN_ALL = 200 };

static void digest_copies(Launch *launch, int when)
{
    for (Value *value = launch->values; value < launch->values + launch->count; value++)
        if (value->copies[when])
            digest_more(&value->digests[when], value->copies[when], value->object.memory.size);
}

void hash_inputs(Launch *launch)
{
    Digest all = {launch->record.name};
    digest_copies(launch, BEFORE);
    for (unsigned d = 0; d < launch->dimensions; d++)
        all.hash = mix(mix(mix(all.hash, launch->offset[d]), launch->global[d]), launch->local[d]);
    for (Value *value = launch->values; value < launch->values + launch->count; value++) {
        launch->record.sum_before += value->digests[BEFORE].sum;
        if (has_contents(value)) all.hash = mix(all.hash, value->digests[BEFORE].hash);
        else if (value->object.kind == SAMPLER) digest_more(&all, value->object.sampler, sizeof value->object.sampler);
        else if (value->given.value) digest_more(&all, value->given.value, value->given.size);
        else all.hash = mix(all.hash, value->given.size);
    }
    launch->record.inputs = all.hash;
}

void hash_outputs(Launch *launch)
{
    Record *record = &launch->record;
    digest_copies(launch, AFTER);
    record->outputs = mix(record->inputs, 1);
    for (Value *value = launch->values; value < launch->values + launch->count; value++) {
        /* What the kernel cannot write was not read again. */
        Digest digest = value->digests[value->digests[AFTER].hash ? AFTER : BEFORE];
        record->outputs = mix(record->outputs, digest.hash);
        record->sum_after += digest.sum;
    }
}

int is_in_question(const Launch *launch)
{
    const Record *record = &launch->record;
    if (!known.count || contains(known, record->outputs)) return 0;
    int same = contains(known, record->inputs);
    unsigned most = same ? MOST_WITH_SAME_INPUTS : MOST_WITH_OTHER_INPUTS;
    return count_up(mix(record->kernel, same)) < most && count_up(mix(1, same)) < MOST_IN_ALL;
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
        fprintf(file, "\"kind\": \"%s\", \"size\": %zu, \"flags\": %u, \"offset\": %zu, \"host\": %zu, "
                      "\"allocation\": %zu, \"contents\": " HASH "}",
                value->object.kind == IMAGE ? "image" : "buffer", m->size, (unsigned)m->flags, m->offset,
                (size_t)m->host, (size_t)(m->parent ?: m->handle), AS_HASH(value->digests[BEFORE].hash));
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
