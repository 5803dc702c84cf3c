/* Keep the files that a source includes, since an application may delete them after the build. */
#include "layer.h"
#include <limits.h>
#include <unistd.h>

enum { MOST_FOLDERS = 64, MOST_HEADERS = 1024, LARGEST_HEADER = 16 << 20 };

typedef struct {
    FILE *description;
    char *folders[MOST_FOLDERS], *seen[MOST_HEADERS];
    int folder_count, seen_count;
} Search;

char *read_text(const char *path)
{
    char *text = NULL;
    size_t room = 0;
    FILE *file = fopen(path, "re");
    if (!file) return NULL;
    ssize_t size = getdelim(&text, &room, 0, file);
    int failed = ferror(file);
    fclose(file);
    if (failed || size > LARGEST_HEADER) return free(text), NULL;
    if (size < 0) return free(text), strdup("");
    return text;
}

static void scan(Search *, const char *source, const char *home);

/* Says whether the header is in this folder. */
static int take(Search *search, const char *folder, const char *name)
{
    char path[2 * PATH_MAX], real[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", *name == '/' ? "" : folder, name + (*name == '/'));
    char *text = realpath(path, real) ? read_text(real) : NULL;
    if (!text) return 0;
    fprintf(search->description, "[" HASH ", " HASH ", " HASH ", " HASH "], ", AS_HASH(keep_text(folder)),
            AS_HASH(keep_text(name)), AS_HASH(keep_text(real)), AS_HASH(keep_text(text)));
    int is_new = search->seen_count < MOST_HEADERS;
    for (int n = 0; n < search->seen_count; n++) is_new &= strcmp(search->seen[n], real) != 0;
    if (is_new) {
        search->seen[search->seen_count++] = strdup(real);
        *strrchr(real, '/') = 0;
        scan(search, text, real);
    }
    free(text);
    return 1;
}

static void scan(Search *search, const char *source, const char *home)
{
    for (const char *at = source; (at = strchr(at, '#')); at++) {
        char line[PATH_MAX], name[PATH_MAX];
        size_t length = strcspn(at, "\n");
        snprintf(line, sizeof line, "%.*s", (int)(length < PATH_MAX ? length : PATH_MAX), at);
        if (sscanf(line, "# include %*[\"<]%[^\">]", name) != 1) continue;
        int found = home && take(search, home, name);
        for (int n = 0; !found && n < search->folder_count; n++)
            found = take(search, search->folders[n], name);
    }
}

/* Writes, for each header, the folder and the name that it was found by, its path and its text. */
void write_headers(FILE *description, const char *source, const char *options)
{
    Search *search = calloc(1, sizeof *search);
    search->description = description;
    for (const char *at = options; at && (at = strstr(at, "-I")); at += 2) {
        if ((at > options && at[-1] > ' ') || search->folder_count == MOST_FOLDERS - 1) continue;
        const char *start = at + 2 + strspn(at + 2, " ");
        int is_quoted = *start == '"';
        start += is_quoted;
        search->folders[search->folder_count++] = strndup(start, strcspn(start, is_quoted ? "\"" : " \t\n"));
    }
    search->folders[search->folder_count++] = strdup(".");
    fprintf(description, "\"headers\": [");
    scan(search, source, NULL);
    fprintf(description, "null], ");
    for (int n = 0; n < search->folder_count; n++) free(search->folders[n]);
    for (int n = 0; n < search->seen_count; n++) free(search->seen[n]);
    free(search);
}
