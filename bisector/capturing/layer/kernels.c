/* Remember each kernel, and the arguments that it was last given. */
#include "layer.h"

enum { KERNEL_NAME = 0x1190, ARGUMENT_COUNT, LONGEST_NAME = 4096 };

static void new_kernel(Handle kernel, Handle program)
{
    char name[LONGEST_NAME] = "", description[80];
    Object object = {KERNEL};
    DRIVER(GET_KERNEL_INFO, query)(kernel, KERNEL_NAME, sizeof name - 1, name, NULL);
    DRIVER(GET_KERNEL_INFO, query)(kernel, ARGUMENT_COUNT, sizeof(unsigned), &object.kernel.count, NULL);
    object.kernel.name = keep_text(name);
    snprintf(description, sizeof description, "{\"name\": " HASH ", \"program\": " HASH "}",
             AS_HASH(object.kernel.name), AS_HASH(copy_of(program).program.built));
    object.kernel.id = keep_text(description);
    object.kernel.arguments = calloc(object.kernel.count + 1, sizeof(Argument));
    remember(kernel, object);
}

static Handle create_kernel(Handle program, const char *name, int *error_out)
{
    int error = 0;
    Handle kernel = DRIVER(CREATE_KERNEL, create_kernel)(program, name, &error);
    if (kernel) new_kernel(kernel, program);
    return created("clCreateKernel", kernel, error, error_out);
}

static int create_all_kernels(Handle program, unsigned room, Handle *kernels, unsigned *count_out)
{
    unsigned count = 0;
    int error = DRIVER(CREATE_ALL_KERNELS, create_all_kernels)(program, room, kernels, &count);
    for (unsigned n = 0; !error && kernels && n < count; n++) new_kernel(kernels[n], program);
    if (count_out) *count_out = count;
    return error;
}

static void keep_argument(Handle kernel, unsigned index, Argument argument)
{
    pthread_mutex_lock(&lock);
    Object *object = object_of(kernel);
    if (object && object->kind == KERNEL && index < object->kernel.count) {
        if (argument.value) argument.value = memcpy(malloc(argument.size), argument.value, argument.size);
        free(object->kernel.arguments[index].value);
        object->kernel.arguments[index] = argument;
    }
    pthread_mutex_unlock(&lock);
}

static Handle clone_kernel(Handle kernel, int *error)
{
    Handle clone = DRIVER(CLONE_KERNEL, clone_kernel)(kernel, error);
    Object original = copy_of(kernel), object = original;
    if (!clone || original.kind != KERNEL) return clone;
    object.kernel.arguments = calloc(object.kernel.count + 1, sizeof(Argument));
    remember(clone, object);
    for (unsigned n = 0; n < object.kernel.count; n++) keep_argument(clone, n, original.kernel.arguments[n]);
    return clone;
}

static int set_argument(Handle kernel, unsigned index, size_t size, void *value)
{
    int error = DRIVER(SET_ARGUMENT, set_argument)(kernel, index, size, value);
    if (!error) keep_argument(kernel, index, (Argument){size, value});
    return noted("clSetKernelArg", error);
}

void mark_shared_argument(Handle kernel, unsigned index)
{
    keep_argument(kernel, index, (Argument){.is_svm = 1});
}

static int set_svm_argument(Handle kernel, unsigned index, void *pointer)
{
    mark_shared_argument(kernel, index);
    return DRIVER(SET_SVM_ARGUMENT, set_svm_argument)(kernel, index, pointer);
}

static int set_exec_info(Handle kernel, unsigned name, size_t size, void *value)
{
    pthread_mutex_lock(&lock);
    Object *object = object_of(kernel);
    if (object && object->kind == KERNEL) object->kernel.uses_svm = 1;
    pthread_mutex_unlock(&lock);
    return DRIVER(SET_EXEC_INFO, set_exec_info)(kernel, name, size, value);
}

void watch_kernels(void)
{
    layer[CREATE_KERNEL] = create_kernel;
    layer[CREATE_ALL_KERNELS] = create_all_kernels;
    layer[CLONE_KERNEL] = clone_kernel;
    layer[SET_ARGUMENT] = set_argument;
    layer[SET_SVM_ARGUMENT] = set_svm_argument;
    layer[SET_EXEC_INFO] = set_exec_info;
}
