/* Loaded into every program of a build, to log the files and variables that it asks for.
 *
 * Each entry of the log is a letter, the program's name, a tab, a path or a name, and a zero byte.
 * accesses.py reads them. Nothing here may change what the program sees, so every error is ignored.
 */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { READ = 'R', WRITE = 'W', LOOK = 'L', LIST = 'D', RUN = 'X', VARIABLE = 'V' };

/* The log starts with a table that all programs share, with the hashes of entries that it has.
 * Without it, each compiler would log the same thousands of headers again. */
static uint64_t *logged;
static char log_path[PATH_MAX];

static char *find_variable(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

static void append(const char *entry, size_t size)
{
    uint64_t hash = 14695981039346656037u; /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)entry[i]) * 1099511628211u;
    uint64_t *slot = &logged[(hash >> 32) & (TABLE_BYTES / sizeof *logged - 1)];
    if (*slot == hash)
        return;
    /* The file is not kept open, since programs close and reuse descriptors as they like. */
    long file = syscall(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (file < 0)
        return;
    if (syscall(SYS_write, file, entry, size) == (long)size)
        *slot = hash;
    syscall(SYS_close, file);
}

/* Write the path of an open directory to `out`, and give its length, or a negative number. */
static long folder_path(int folder, char *out)
{
    if (folder == AT_FDCWD)
        return syscall(SYS_getcwd, out, PATH_MAX) - 1;
    char link[32] = "/proc/self/fd/";
    char *digit = link + strlen(link);
    for (int rest = folder; rest >= 10; rest /= 10)
        digit++;
    do
        *digit-- = '0' + folder % 10;
    while (folder /= 10);
    return syscall(SYS_readlinkat, AT_FDCWD, link, out, PATH_MAX);
}

/* Log one access. A relative path starts at the open directory `folder`. */
static void note(char kind, int folder, const char *name)
{
    if (!logged || !name || !*name || strlen(name) >= PATH_MAX)
        return;
    char entry[2 * PATH_MAX + 64], *end = entry;
    *end++ = kind;
    end = mempcpy(end, program_invocation_short_name, strnlen(program_invocation_short_name, 32));
    *end++ = '\t';
    int saved_errno = errno;
    long length = 0;
    if (kind != VARIABLE && *name != '/' && (length = folder_path(folder, end)) >= 0) {
        end += length;
        *end++ = '/';
    }
    if (length >= 0)
        append(entry, stpcpy(end, name) + 1 - entry);
    errno = saved_errno;
}

__attribute__((constructor)) static void start(void)
{
    const char *path = find_variable("BISECT_DRIVER_ACCESSES");
    if (!path || strlen(path) >= PATH_MAX)
        return;
    int saved_errno = errno;
    strcpy(log_path, path);
    long file = syscall(SYS_openat, AT_FDCWD, log_path, O_RDWR | O_CLOEXEC);
    if (file >= 0) {
        void *table = mmap(NULL, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        logged = table == MAP_FAILED ? NULL : table;
        syscall(SYS_close, file);
    }
    note(RUN, AT_FDCWD, (const char *)getauxval(AT_EXECFN));
    errno = saved_errno;
}

/* This does not call the C library's own, since allocators call it while dlsym runs. */
char *getenv(const char *name)
{
    note(VARIABLE, AT_FDCWD, name);
    return find_variable(name);
}

char *secure_getenv(const char *name)
{
    return getauxval(AT_SECURE) ? NULL : getenv(name);
}

static char by_flags(int flags)
{
    if ((flags & O_ACCMODE) != O_RDONLY)
        return WRITE;
    return flags & (O_DIRECTORY | O_PATH) ? LOOK : READ;
}

static char by_mode(long mode)
{
    return strpbrk((const char *)mode, "wa+") ? WRITE : READ;
}

/* All of these functions take and return only integers and pointers, which are passed alike.
 * So one wrapper serves them all. It calls the arguments a to f. */
typedef long Function(long, ...);

#define WRAP(name, kind, folder, path)                                           \
    long wrap_##name(long, long, long, long, long, long) __asm__(#name);         \
    long wrap_##name(long a, long b, long c, long d, long e, long f)             \
    {                                                                            \
        static Function *real;                                                   \
        if (!real)                                                               \
            real = (Function *)dlsym(RTLD_NEXT, #name);                          \
        note(kind, folder, (const char *)(path));                                \
        return real ? real(a, b, c, d, e, f) : (errno = ENOSYS, -1);             \
    }

/* Programs that were built before glibc 2.33 call these in place of stat and its kin. A newer
 * glibc may hide them from dlsym, and then has the same function without the first argument. */
#define WRAP_OLD(name, newer, folder, path)                                      \
    long wrap_##name(long, long, long, long, long) __asm__(#name);               \
    long wrap_##name(long a, long b, long c, long d, long e)                     \
    {                                                                            \
        static Function *real;                                                   \
        if (!real)                                                               \
            real = (Function *)dlsym(RTLD_NEXT, #name);                          \
        note(LOOK, folder, (const char *)(path));                                \
        return real ? real(a, b, c, d, e) : wrap_##newer(b, c, d, e, 0, 0);      \
    }

WRAP(open, by_flags(b), AT_FDCWD, a)
WRAP(open64, by_flags(b), AT_FDCWD, a)
WRAP(__open_2, by_flags(b), AT_FDCWD, a)
WRAP(__open64_2, by_flags(b), AT_FDCWD, a)
WRAP(openat, by_flags(c), a, b)
WRAP(openat64, by_flags(c), a, b)
WRAP(__openat_2, by_flags(c), a, b)
WRAP(__openat64_2, by_flags(c), a, b)
WRAP(fopen, by_mode(b), AT_FDCWD, a)
WRAP(fopen64, by_mode(b), AT_FDCWD, a)
WRAP(freopen, by_mode(b), AT_FDCWD, a)
WRAP(freopen64, by_mode(b), AT_FDCWD, a)
WRAP(rename, WRITE, AT_FDCWD, b)
WRAP(renameat, WRITE, c, d)
WRAP(renameat2, WRITE, c, d)
WRAP(opendir, LIST, AT_FDCWD, a)
WRAP(fdopendir, LIST, a, ".")
WRAP(execv, RUN, AT_FDCWD, a)
WRAP(execve, RUN, AT_FDCWD, a)
WRAP(access, LOOK, AT_FDCWD, a)
WRAP(eaccess, LOOK, AT_FDCWD, a)
WRAP(euidaccess, LOOK, AT_FDCWD, a)
WRAP(faccessat, LOOK, a, b)
WRAP(stat, LOOK, AT_FDCWD, a)
WRAP(stat64, LOOK, AT_FDCWD, a)
WRAP(lstat, LOOK, AT_FDCWD, a)
WRAP(lstat64, LOOK, AT_FDCWD, a)
WRAP(fstatat, LOOK, a, b)
WRAP(fstatat64, LOOK, a, b)
WRAP(statx, LOOK, a, b)
WRAP_OLD(__xstat, stat, AT_FDCWD, b)
WRAP_OLD(__xstat64, stat64, AT_FDCWD, b)
WRAP_OLD(__lxstat, lstat, AT_FDCWD, b)
WRAP_OLD(__lxstat64, lstat64, AT_FDCWD, b)
WRAP_OLD(__fxstatat, fstatat, b, c)
WRAP_OLD(__fxstatat64, fstatat64, b, c)
