/* Hash contents, and write the recording's files. */
#include "layer.h"
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_BYTES_KEPT (4ULL << 30)

enum { RECORDS_AT_A_TIME = 1 << 12 };

Set known, wanted, printing;
static char *blobs, *run;
static int calls_file = -1, launches_file = -1;
static _Atomic uint64_t bytes_kept;
static _Atomic unsigned room_for_records;
static char *records;

Hash mix(Hash hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9E3779B97F4A7C15ULL;
    hash = (hash ^ hash >> 29) * 0xBF58476D1CE4E5B9ULL;
    return hash ^ hash >> 32;
}

static Hash hash_piece(Hash hash, const char *bytes, size_t size)
{
    /* Four independent lanes keep the multiplier busy. */
    Hash a = 1, b = 2, c = 3, d = 4;
    uint64_t words[4];
    for (size_t at = 0; at < size; at += sizeof words) {
        if (size - at >= sizeof words) {
            memcpy(words, bytes + at, sizeof words);
        } else {
            memset(words, 0, sizeof words);
            memcpy(words, bytes + at, size - at);
        }
        a = mix(a, words[0]), b = mix(b, words[1]), c = mix(c, words[2]), d = mix(d, words[3]);
    }
    return mix(mix(mix(mix(mix(hash, a), b), c), d), size);
}

Hash hash_more(Hash hash, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += PIECE)
        hash = hash_piece(hash, (const char *)bytes + at, size - at < PIECE ? size - at : PIECE);
    return hash;
}

void blob_path(char *path, Hash hash) { snprintf(path, PATH_MAX, "%s/%016llx", blobs, AS_HASH(hash)); }

/* A link at this path leads from a binary that this run made to its program's description. */
void origin_path(char *path, const void *binary, size_t size)
{
    snprintf(path, PATH_MAX, "%s/origin-%016llx", run, AS_HASH(hash_more(0, binary, size)));
}

FILE *begin_blob(char *path)
{
    snprintf(path, PATH_MAX, "%s/partial-XXXXXX", blobs);
    int file = mkostemp(path, O_CLOEXEC);
    return file < 0 ? NULL : fdopen(file, "w");
}

void end_blob(FILE *file, const char *partial, Hash hash)
{
    char path[PATH_MAX];
    int failed = ferror(file);
    blob_path(path, hash);
    if (access(path, F_OK)) bytes_kept += ftell(file);
    if (fclose(file) || failed || rename(partial, path)) unlink(partial);
}

Hash keep(const void *bytes, size_t size)
{
    char path[PATH_MAX];
    Hash hash = hash_more(0, bytes, size);
    blob_path(path, hash);
    FILE *file = access(path, F_OK) ? begin_blob(path) : NULL;
    if (file) {
        fwrite(bytes, 1, size, file);
        end_blob(file, path, hash);
    }
    return hash;
}

Hash keep_text(const char *text) { return keep(text, text ? strlen(text) : 0); }

int has_room_for(size_t size) { return bytes_kept + size <= MOST_BYTES_KEPT; }

/* Nothing is buffered, so that the files are whole when the driver crashes the process. */
void log_line(const char *format, ...)
{
    va_list values;
    char *line;
    va_start(values, format);
    if (vasprintf(&line, format, values) >= 0) {
        dprintf(calls_file, "%s\n", line);
        free(line);
    }
    va_end(values);
}

/* The file is mapped, since a system call for each record would cost more than a small launch. */
void write_record(unsigned index, const void *record, size_t size)
{
    if (index >= room_for_records) {
        pthread_mutex_lock(&lock);
        if (!records) records = mmap(NULL, MOST_LAUNCHES * size, PROT_WRITE, MAP_SHARED, launches_file, 0);
        unsigned room = index - index % RECORDS_AT_A_TIME + RECORDS_AT_A_TIME;
        if (records != MAP_FAILED && room > room_for_records && !posix_fallocate(launches_file, 0, room * size))
            room_for_records = room;
        pthread_mutex_unlock(&lock);
    }
    if (index < room_for_records) memcpy(records + index * size, record, size);
    else log_line("{\"lost\": %u}", index);
}

int contains(Set set, Hash hash)
{
    size_t low = 0, high = set.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set.hashes[middle] < hash) low = middle + 1;
        else high = middle;
    }
    return low < set.count && set.hashes[low] == hash;
}

static int open_in(const char *folder, const char *name, int flags)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, flags | O_CLOEXEC, 0600);
}

static Set read_set(const char *name)
{
    struct stat status = {0};
    int file = open_in(run, name, O_RDONLY);
    if (file < 0) return (Set){0};
    fstat(file, &status);
    void *hashes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    return hashes == MAP_FAILED ? (Set){0} : (Set){hashes, status.st_size / sizeof(Hash)};
}

static void open_process_files(void)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/process-%s-XXXXXX", run, getenv("BISECT_DRIVER_RUN") ?: "");
    if (!mkdtemp(folder)) return;
    calls_file = open_in(folder, "calls", O_WRONLY | O_CREAT | O_APPEND);
    launches_file = open_in(folder, "launches", O_RDWR | O_CREAT);
    launches = room_for_records = 0;
    records = NULL;
}

static void start_child(void)
{
    pthread_mutex_init(&lock, NULL);
    open_process_files();
}

void open_store(void)
{
    run = strdup(getenv("BISECT_DRIVER_RECORDING") ?: "/nonexistent");
    if (asprintf(&blobs, "%s/../blobs", run) < 0) abort();
    known = read_set("known");
    wanted = read_set("wanted");
    printing = read_set("printing");
    open_process_files();
    pthread_atfork(NULL, NULL, start_child);
}
