/* Count what could make a wait last for ever.
 *
 * A command may wait for a user event that the waiting thread has yet to set. And some drivers call
 * the application back on the thread that runs the queue, which stands still meanwhile. */
#include "layer.h"

_Atomic int obstacles;

typedef void Function(Handle event, int status, void *data);
typedef struct { Function *function; void *data; } Callback;

static Handle create_user_event(Handle context, int *error)
{
    Handle event = DRIVER(CREATE_USER_EVENT, create_user_event)(context, error);
    if (event) obstacles++;
    return event;
}

static int set_user_event(Handle event, int status)
{
    int error = DRIVER(SET_USER_EVENT, set_user_event)(event, status);
    if (!error) obstacles--;
    return error;
}

static void call_back(Handle event, int status, void *data)
{
    Callback *callback = data;
    callback->function(event, status, callback->data);
    free(callback);
    obstacles--;
}

static int set_callback(Handle event, int status, Function *function, void *data)
{
    Callback *callback = malloc(sizeof *callback);
    *callback = (Callback){function, data};
    obstacles++;
    int error = DRIVER(SET_EVENT_CALLBACK, set_callback)(event, status, function ? call_back : NULL, callback);
    if (error) {
        free(callback);
        obstacles--;
    }
    return error;
}

void watch_events(void)
{
    layer[CREATE_USER_EVENT] = create_user_event;
    layer[SET_USER_EVENT] = set_user_event;
    layer[SET_EVENT_CALLBACK] = set_callback;
}
