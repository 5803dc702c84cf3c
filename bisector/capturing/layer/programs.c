/* Describe how each program was made. A description is JSON, and names other files by their hash. */
#include "layer.h"
#include <limits.h>
#include <unistd.h>

enum { INVALID_BINARY = -42, BINARY_SIZES = 0x1165, BINARIES, MOST_DEVICES = 64 };

typedef struct { FILE *file; char *text; size_t size; } Description;

static Hash finish(Description *description)
{
    fclose(description->file);
    Hash hash = keep(description->text, description->size);
    free(description->text);
    return hash;
}

static Hash unreplayable(const char *why)
{
    char text[64];
    snprintf(text, sizeof text, "{\"unreplayable\": " HASH "}", AS_HASH(keep_text(why)));
    return keep_text(text);
}

static Handle from_source(Handle context, unsigned count, const char **parts, const size_t *sizes,
                          int *error)
{
    Handle program = DRIVER(PROGRAM_FROM_SOURCE, from_source)(context, count, parts, sizes, error);
    if (!program) return NULL;
    Description source;
    source.file = open_memstream(&source.text, &source.size);
    for (unsigned n = 0; n < count; n++)
        fwrite(parts[n], 1, sizes && sizes[n] ? strnlen(parts[n], sizes[n]) : strlen(parts[n]), source.file);
    remember(program, (Object){PROGRAM, .program = {finish(&source)}});
    return program;
}

static Handle from_il(Handle context, const void *il, size_t size, int *error)
{
    Handle program = DRIVER(PROGRAM_FROM_IL, from_il)(context, il, size, error);
    if (program) remember(program, (Object){PROGRAM, .program = {keep(il, size)}});
    return program;
}

static int program_info(Handle program, unsigned name, size_t room, void *value, size_t *size)
{
    int error = DRIVER(GET_PROGRAM_INFO, query)(program, name, room, value, size);
    size_t sizes[MOST_DEVICES] = {0};
    if (error || name != BINARIES || !value) return error;
    DRIVER(GET_PROGRAM_INFO, query)(program, BINARY_SIZES, sizeof sizes, sizes, NULL);
    for (size_t n = 0; n < room / sizeof(void *) && n < MOST_DEVICES; n++) {
        char path[PATH_MAX], origin[32];
        if (!sizes[n] || !((void **)value)[n]) continue;
        origin_path(path, ((void **)value)[n], sizes[n]);
        snprintf(origin, sizeof origin, "%016llx", AS_HASH(copy_of(program).program.built));
        (void)!symlink(origin, path);
    }
    return 0;
}

/* A binary from an earlier run is refused, so that the application compiles its source again. */
static Handle from_binary(Handle context, unsigned count, Handle *devices, const size_t *sizes,
                          const void **binaries, int *statuses, int *error)
{
    char path[PATH_MAX], origin[32] = "";
    if (count && sizes && binaries && *binaries) origin_path(path, *binaries, *sizes);
    else return DRIVER(PROGRAM_FROM_BINARY, from_binary)(context, count, devices, sizes, binaries, statuses, error);
    int has_origin = readlink(path, origin, sizeof origin - 1) > 0;
    if (!has_origin && getenv("BISECT_DRIVER_REFUSE_BINARIES")) {
        log_line("{\"refused\": true}");
        for (unsigned n = 0; statuses && n < count; n++) statuses[n] = INVALID_BINARY;
        if (error) *error = INVALID_BINARY;
        return NULL;
    }
    Handle program = DRIVER(PROGRAM_FROM_BINARY, from_binary)(context, count, devices, sizes, binaries, statuses, error);
    Hash built = has_origin ? strtoull(origin, NULL, 16) : unreplayable("binary");
    remember(program, (Object){PROGRAM, .program = {0, built, .is_final = 1}});
    return program;
}

static int specialise(Handle program, unsigned id, size_t size, const void *value)
{
    remember(program, (Object){PROGRAM, .program = {0, unreplayable("specialised"), .is_final = 1}});
    return DRIVER(SET_SPECIALISATION, specialise)(program, id, size, value);
}

/* Describes one compilation, and logs that it begins. */
static Hash begin(Handle program, const char *options, unsigned count, Handle *headers, const char **names)
{
    Object object = copy_of(program);
    if (object.kind != PROGRAM) return 0;
    if (!object.program.is_final) {
        Description d;
        char folder[PATH_MAX] = "/", path[PATH_MAX];
        blob_path(path, object.program.text);
        char *source = read_text(path);
        d.file = open_memstream(&d.text, &d.size);
        fprintf(d.file, "{\"source\": " HASH ", ", AS_HASH(object.program.text));
        write_headers(d.file, source ?: "", options);
        fprintf(d.file, "\"embedded\": [");
        for (unsigned n = 0; headers && names && n < count; n++)
            fprintf(d.file, "[" HASH ", " HASH "], ", AS_HASH(keep_text(names[n])),
                    AS_HASH(copy_of(headers[n]).program.text));
        fprintf(d.file, "null], \"directory\": " HASH ", \"options\": " HASH "}",
                AS_HASH(keep_text(getcwd(folder, sizeof folder))), AS_HASH(keep_text(options)));
        free(source);
        object.program.built = finish(&d);
        remember(program, object);
    }
    log_line("{\"building\": " HASH ", \"launches\": %u}", AS_HASH(object.program.built), launches);
    return object.program.built;
}

static int end(Hash built, int error)
{
    log_line("{\"built\": " HASH ", \"error\": %d, \"launches\": %u}", AS_HASH(built), error, launches);
    return error;
}

/* The harness adds options where the side that works is the same driver with other options. */
static char *with_added(const char *options)
{
    const char *added = getenv("BISECT_DRIVER_OPTIONS");
    char *all = NULL;
    return added && asprintf(&all, "%s %s", options ?: "", added) >= 0 ? all : NULL;
}

static int build(Handle program, unsigned count, Handle *devices, const char *options, void *notify, void *data)
{
    Hash built = begin(program, options, 0, NULL, NULL);
    char *all = with_added(options);
    int error = DRIVER(BUILD_PROGRAM, build)(program, count, devices, all ?: options, notify, data);
    free(all);
    return end(built, error);
}

static int compile(Handle program, unsigned count, Handle *devices, const char *options,
                   unsigned header_count, Handle *headers, const char **names, void *notify, void *data)
{
    Hash built = begin(program, options, header_count, headers, names);
    char *all = with_added(options);
    int error = DRIVER(COMPILE_PROGRAM, compile)(program, count, devices, all ?: options, header_count,
                                                 headers, names, notify, data);
    free(all);
    return end(built, error);
}

static Handle link_units(Handle context, unsigned count, Handle *devices, const char *options,
                         unsigned unit_count, Handle *units, void *notify, void *data, int *error_out)
{
    Description d;
    int error = 0;
    d.file = open_memstream(&d.text, &d.size);
    fprintf(d.file, "{\"units\": [");
    for (unsigned n = 0; units && n < unit_count; n++)
        fprintf(d.file, HASH ", ", AS_HASH(copy_of(units[n]).program.built));
    fprintf(d.file, "null], \"options\": " HASH "}", AS_HASH(keep_text(options)));
    Hash built = finish(&d);
    log_line("{\"building\": " HASH ", \"launches\": %u}", AS_HASH(built), launches);
    Handle program = DRIVER(LINK_PROGRAM, link_units)(context, count, devices, options, unit_count,
                                                      units, notify, data, &error);
    remember(program, (Object){PROGRAM, .program = {0, built, .is_final = 1}});
    if (error_out) *error_out = error;
    end(built, error);
    return program;
}

void watch_programs(void)
{
    layer[PROGRAM_FROM_SOURCE] = from_source;
    layer[PROGRAM_FROM_IL] = from_il;
    layer[PROGRAM_FROM_BINARY] = from_binary;
    layer[GET_PROGRAM_INFO] = program_info;
    layer[SET_SPECIALISATION] = specialise;
    layer[BUILD_PROGRAM] = build;
    layer[COMPILE_PROGRAM] = compile;
    layer[LINK_PROGRAM] = link_units;
}
