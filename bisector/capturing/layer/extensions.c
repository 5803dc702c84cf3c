/* Count the calls that the layer cannot follow: those of functions that were asked for by name.
 * Memory that is shared with OpenGL or EGL is marked, so that no launch with it is cleared. */
#include "layer.h"

enum { ADDRESS_OF = 65, ADDRESS_FOR_PLATFORM = 107, MOST_LOGGED = 10000 };
#define FOUR(each, n) each(n##0) each(n##1) each(n##2) each(n##3)
#define PLACES(each) \
    FOUR(each, 00) FOUR(each, 01) FOUR(each, 02) FOUR(each, 03) FOUR(each, 04) FOUR(each, 05) \
    FOUR(each, 06) FOUR(each, 07) FOUR(each, 10) FOUR(each, 11) FOUR(each, 12) FOUR(each, 13)

typedef W Function(WORDS);
typedef struct { Function *own, *driver; Hash name; int sets_an_argument; _Atomic unsigned calls; } Place;

static void log_call(Hash name) { log_line("{\"unfollowed\": " HASH "}", AS_HASH(name)); }

static W call_through(Place *place, WORDS)
{
    if (place->calls++ < MOST_LOGGED) log_call(place->name);
    if (place->sets_an_argument) mark_shared_argument((Handle)a, b);
    return place->driver(PASSED_ON);
}

/* Each function that the application is given has a place of its own, which says what it stands for. */
#define DEFINE(id) \
    static Function function_##id; \
    static Place place_##id = {function_##id}; \
    static W function_##id(WORDS) { return call_through(&place_##id, PASSED_ON); }
#define ADDRESS(id) &place_##id,
PLACES(DEFINE)
static Place *places[] = {PLACES(ADDRESS) NULL};

/* These ask questions, or make objects. They neither launch kernels nor move memory. */
static int is_harmless(const char *name)
{
    static const char *starts[] = {"clGet", "clIcd", "clRetain", "clRelease", "clCreateCommandQueue", NULL};
    for (const char **start = starts; *start; start++)
        if (!strncmp(name, *start, strlen(*start))) return 1;
    return 0;
}

static void *counted(const char *name, void *function)
{
    if (!function || is_harmless(name)) return function;
    Hash hash = keep_text(name);
    Place **place = places;
    pthread_mutex_lock(&lock);
    while (*place && (*place)->driver && (*place)->driver != function) place++;
    if (*place) {
        (*place)->driver = function;
        (*place)->name = hash;
        (*place)->sets_an_argument = !strncmp(name, "clSetKernelArg", strlen("clSetKernelArg"));
    }
    pthread_mutex_unlock(&lock);
    if (!*place) log_call(hash); /* With no place left, it is taken to be called. */
    return *place ? (void *)(*place)->own : function;
}

static void *address_of(const char *name) { return counted(name, DRIVER(ADDRESS_OF, address_of)(name)); }

static void *address_for(Handle platform, const char *name)
{
    return counted(name, DRIVER(ADDRESS_FOR_PLATFORM, address_for)(platform, name));
}

#define SHARING(each) each(66) each(67) each(68) each(69) each(108) each(119)
#define DEFINE_SHARING(slot) \
    static Handle shared_##slot(WORDS) \
    { \
        Handle memory = DRIVER(slot, shared_##slot)(PASSED_ON); \
        remember(memory, (Object){FOREIGN}); \
        return memory; \
    }
#define INSTALL(slot) layer[slot] = shared_##slot;
SHARING(DEFINE_SHARING)

void watch_extensions(void)
{
    layer[ADDRESS_OF] = address_of;
    layer[ADDRESS_FOR_PLATFORM] = address_for;
    SHARING(INSTALL)
}
