/* When the process crashes, write its stack to $BISECT_DRIVER_FRAMES, and then let it die. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_FRAMES = 64 };

static void write_frames(int number)
{
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES);
    const char *path = getenv("BISECT_DRIVER_FRAMES");
    int file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    for (int n = 0; n < count && file >= 0; n++) {
        Dl_info place;
        /* A return address lies just after its call, and may belong to the next function. */
        if (dladdr(frames[n], &place))
            dprintf(file, "%lx %s\n", (long)((char *)frames[n] - (char *)place.dli_fbase - 1),
                    place.dli_fname);
    }
    raise(number);
}

__attribute__((constructor)) static void catch_crashes(void)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE};
    struct sigaction action = {.sa_handler = write_frames, .sa_flags = SA_RESETHAND | SA_NODEFER};
    void *frame;
    backtrace(&frame, 1); /* The first call loads a library, which a handler must not do. */
    for (size_t n = 0; n < sizeof signals / sizeof *signals; n++)
        sigaction(signals[n], &action, NULL);
}
