/* Remember each buffer, image, sampler and pipe as it is created. */
#include "layer.h"

enum { USE_HOST_PTR = 8, COPY_HOST_PTR = 32, HOST_WRITE_ONLY = 128, HOST_NO_ACCESS = 512 };
enum { MEMORY_TYPE = 0x1100, IMAGE_FORMAT = 0x1110, PIXEL_SIZE };
enum { IMAGE_WIDTH = 0x1114, IMAGE_HEIGHT, IMAGE_DEPTH, IMAGE_LAYERS, IMAGE_BUFFER };
enum { IMAGE_1D_ARRAY = 0x10F5, FIRST_SAMPLER_QUERY = 0x1152 };
#define LARGEST_ZEROED (1ULL << 30)

/* The layer has to read whatever the application creates. */
static uint64_t readable(uint64_t flags) { return flags & ~(uint64_t)(HOST_WRITE_ONLY | HOST_NO_ACCESS); }

static Handle new_buffer(Handle context, const uint64_t *properties, uint64_t flags, size_t size,
                         void *host, int *error_out);

static Handle create_buffer(Handle context, uint64_t flags, size_t size, void *host, int *error)
{
    return new_buffer(context, NULL, flags, size, host, error);
}

static Handle new_buffer(Handle context, const uint64_t *properties, uint64_t flags, size_t size,
                         void *host, int *error_out)
{
    /* Without contents, a buffer would hold other bytes in every run, and no two launches would
     * have the same inputs. Properties say that its memory comes from elsewhere. */
    int is_imported = properties && *properties;
    int is_blank = !is_imported && !host && !(flags & (USE_HOST_PTR | COPY_HOST_PTR)), error = 0;
    void *zeros = is_blank && size && size <= LARGEST_ZEROED ? calloc(1, size) : NULL;
    uint64_t used = readable(flags) | (zeros ? COPY_HOST_PTR : 0);
    Handle buffer = properties
        ? DRIVER(CREATE_BUFFER_WITH_PROPERTIES, new_buffer)(context, properties, used, size, zeros ?: host, &error)
        : DRIVER(CREATE_BUFFER, create_buffer)(context, used, size, zeros ?: host, &error);
    free(zeros);
    uintptr_t address = flags & USE_HOST_PTR ? (uintptr_t)host : 0;
    remember(buffer, (Object){is_imported ? FOREIGN : BUFFER, .memory = {buffer, .flags = flags, .size = size, .host = address}});
    return created("clCreateBuffer", buffer, error, error_out);
}

static Handle create_sub_buffer(Handle whole, uint64_t flags, unsigned type, const size_t *region,
                                int *error_out)
{
    int error = 0;
    Handle part = DRIVER(CREATE_SUB_BUFFER, create_sub_buffer)(whole, readable(flags), type, region, &error);
    Object object = copy_of(whole);
    if (part && object.kind == BUFFER) {
        uint64_t access = 7, inherited = object.memory.flags;
        uintptr_t host = object.memory.host ? object.memory.host + region[0] : 0;
        flags = flags & access ? (inherited & ~access) | flags : inherited;
        object.memory = (Memory){part, whole, flags, region[1], region[0], host};
    }
    remember(part, object);
    return created("clCreateSubBuffer", part, error, error_out);
}

static size_t image_size(Handle image, unsigned name)
{
    size_t size = 0;
    DRIVER(GET_IMAGE_INFO, query)(image, name, sizeof size, &size, NULL);
    return size;
}

static Handle new_image(Handle image, uint64_t flags, int error, int *error_out)
{
    if (image && !error) {
        Memory m = {image, .flags = flags, .pixel = image_size(image, PIXEL_SIZE)};
        DRIVER(GET_MEMORY_INFO, query)(image, MEMORY_TYPE, sizeof m.type, &m.type, NULL);
        DRIVER(GET_IMAGE_INFO, query)(image, IMAGE_FORMAT, sizeof m.format, m.format, NULL);
        DRIVER(GET_IMAGE_INFO, query)(image, IMAGE_BUFFER, sizeof m.parent, &m.parent, NULL);
        size_t layers = image_size(image, IMAGE_LAYERS);
        int is_array_of_rows = m.type == IMAGE_1D_ARRAY;
        m.region[0] = image_size(image, IMAGE_WIDTH);
        m.region[1] = (is_array_of_rows ? layers : image_size(image, IMAGE_HEIGHT)) ?: 1;
        m.region[2] = is_array_of_rows ? 1 : (layers ?: image_size(image, IMAGE_DEPTH)) ?: 1;
        m.size = m.pixel * m.region[0] * m.region[1] * m.region[2];
        remember(image, (Object){IMAGE, .memory = m});
    }
    return created("clCreateImage", image, error, error_out);
}

static Handle create_image(Handle context, uint64_t flags, void *format, void *shape, void *host,
                           int *error_out)
{
    int error = 0;
    Handle image = DRIVER(CREATE_IMAGE, create_image)(context, readable(flags), format, shape, host, &error);
    return new_image(image, flags, error, error_out);
}

static Handle create_image_with(Handle context, uint64_t *properties, uint64_t flags, void *format,
                                void *shape, void *host, int *error_out)
{
    int error = 0;
    Handle image = DRIVER(CREATE_IMAGE_WITH_PROPERTIES, create_image_with)(
        context, properties, readable(flags), format, shape, host, &error);
    new_image(image, flags, error, error_out);
    if (properties && *properties) remember(image, (Object){FOREIGN});
    return image;
}

static Handle create_image_2d(Handle context, uint64_t flags, void *format, size_t width,
                              size_t height, size_t pitch, void *host, int *error_out)
{
    int error = 0;
    Handle image = DRIVER(CREATE_IMAGE_2D, create_image_2d)(
        context, readable(flags), format, width, height, pitch, host, &error);
    return new_image(image, flags, error, error_out);
}

static Handle create_image_3d(Handle context, uint64_t flags, void *format, size_t width,
                              size_t height, size_t depth, size_t row, size_t slice, void *host,
                              int *error_out)
{
    int error = 0;
    Handle image = DRIVER(CREATE_IMAGE_3D, create_image_3d)(
        context, readable(flags), format, width, height, depth, row, slice, host, &error);
    return new_image(image, flags, error, error_out);
}

static Handle new_sampler(Handle sampler)
{
    Object object = {SAMPLER};
    for (unsigned n = 0; sampler && n < 3; n++)
        DRIVER(GET_SAMPLER_INFO, query)(sampler, FIRST_SAMPLER_QUERY + n, sizeof(unsigned), &object.sampler[n], NULL);
    remember(sampler, object);
    return sampler;
}

static Handle create_sampler(Handle context, unsigned normalized, unsigned addressing,
                             unsigned filter, int *error)
{
    return new_sampler(DRIVER(CREATE_SAMPLER, create_sampler)(context, normalized, addressing, filter, error));
}

static Handle create_sampler_with(Handle context, void *properties, int *error)
{
    return new_sampler(DRIVER(CREATE_SAMPLER_WITH_PROPERTIES, create_sampler_with)(context, properties, error));
}

static Handle create_pipe(Handle context, uint64_t flags, unsigned size, unsigned count,
                          void *properties, int *error)
{
    Handle pipe = DRIVER(CREATE_PIPE, create_pipe)(context, flags, size, count, properties, error);
    remember(pipe, (Object){PIPE});
    return pipe;
}

void watch_memory(void)
{
    layer[CREATE_BUFFER] = create_buffer;
    layer[CREATE_BUFFER_WITH_PROPERTIES] = new_buffer;
    layer[CREATE_SUB_BUFFER] = create_sub_buffer;
    layer[CREATE_IMAGE] = create_image;
    layer[CREATE_IMAGE_WITH_PROPERTIES] = create_image_with;
    layer[CREATE_IMAGE_2D] = create_image_2d;
    layer[CREATE_IMAGE_3D] = create_image_3d;
    layer[CREATE_SAMPLER] = create_sampler;
    layer[CREATE_SAMPLER_WITH_PROPERTIES] = create_sampler_with;
    layer[CREATE_PIPE] = create_pipe;
}
