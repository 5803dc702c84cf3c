/* Compile OpenCL C as C: a prelude stands in for the language, and each kernel gets an entry. */
#include "driver.h"
#include <ctype.h>
#include <dlfcn.h>
#include <unistd.h>

static const char prelude[] =
    "#include <stddef.h>\n#include <stdio.h>\n#include <tgmath.h>\n#undef I\n"
    "#define __kernel\n#define kernel\n#define __global\n#define global\n#define __private\n"
    "#define __constant const\n#define constant const\n#define __local\n#define local\n"
    "#define inline inline __attribute__((gnu_inline))\n"
    "typedef unsigned char uchar; typedef unsigned short ushort;\n"
    "typedef unsigned uint; typedef unsigned long ulong;\n"
    "#define V(t, n) typedef t t##n __attribute__((vector_size(n * sizeof(t))));\n"
    "#define VS(t) V(t, 2) V(t, 4) V(t, 8) V(t, 16)\nVS(float) VS(int) VS(uint)\n"
    "#undef V\n#undef VS\nstatic const size_t *id_, *size_;\n"
    "#define get_global_id(d) id_[d]\n#define get_group_id(d) id_[d]\n"
    "#define get_global_size(d) size_[d]\n#define get_num_groups(d) size_[d]\n"
    "#define get_local_id(d) 0\n#define get_local_size(d) 1\n#define barrier(flags)\n"
    "#define mad(a, b, c) ((a) * (b) + (c))\n"
    "#define min(a, b) ((a) < (b) ? (a) : (b))\n#define max(a, b) ((a) > (b) ? (a) : (b))\n"
    "#line 1\n";

Object *create_program(Object *c, unsigned count, const char **parts, const size_t *sizes,
                       int *error)
{
    Object *program = create(error);
    FILE *text = open_memstream(&program->data, &program->size);
    for (unsigned n = 0; n < count; n++)
        fwrite(parts[n], 1, sizes && sizes[n] ? sizes[n] : strlen(parts[n]), text);
    fclose(text);
    program->owned = program->data;
    return program;
}

/* For `kernel void f(global int *a, int n)`: `entry_f`, which unpacks the arguments and calls
 * it, and `kinds_f`, which is "bv". */
static void write_entry(FILE *file, const char *declaration)
{
    char name[512], list[4096] = "", kinds[MAX_ARGUMENTS + 1] = "", call[4096] = "";
    if (sscanf(declaration, "kernel void %511[A-Za-z0-9_] (%4095[^)]", name, list) < 1) return;
    fprintf(file, "\nvoid entry_%s(void **a_, const size_t *i_, const size_t *s_) {\n", name);
    char *rest, *parameter = strtok_r(list, ",", &rest);
    for (int n = 0; parameter && n < MAX_ARGUMENTS; n++, parameter = strtok_r(NULL, ",", &rest)) {
        char *end = parameter + strlen(parameter);
        while (end > parameter && isspace(end[-1])) *--end = 0;
        while (end > parameter && (isalnum(end[-1]) || end[-1] == '_')) end--;
        if (end == parameter) break; /* (void) */
        kinds[n] = strchr(parameter, '*') ? 'b' : 'v';
        fprintf(file, "%s = *(__typeof__(%s) *)a_[%d];\n", parameter, end, n);
        strcat(strcat(call, n ? "," : ""), end);
    }
    fprintf(file, "id_ = i_; size_ = s_; %s(%s); }\n", name, call);
    fprintf(file, "const char kinds_%s[] = \"%s\";\n", name, kinds);
}

static void count_operations(Object *program)
{
    int operations = 0;
    for (const char *at = program->data; (at = strstr(at, "mad(")); at += 4) operations++;
    snprintf(program->log, sizeof program->log, "%d multiply-adds\n", operations);
}

int build_program(Object *program, unsigned n, void *devices, const char *options, void *notify,
                  void *data)
{
    char folder[512], path[600], command[2048];
    const char *cache = getenv("XDG_CACHE_HOME");
    int optimise = !(options && strstr(options, "-cl-opt-disable"));
    int contract = 0;
    count_operations(program);
    snprintf(folder, sizeof folder, "%s/teaching-XXXXXX", cache ? cache : "/tmp");
    if (!mkdtemp(folder)) return BUILD_PROGRAM_FAILURE;
    snprintf(path, sizeof path, "%s/kernel.c", folder);
    FILE *file = fopen(path, "w");
    if (!file) return BUILD_PROGRAM_FAILURE;
    for (const char *at = options; at && (at = strstr(at, "-D")); at += 2) {
        char macro[128], value[128] = "1";
        if (sscanf(at, "-D %127[A-Za-z0-9_]=%127s", macro, value) > 0)
            fprintf(file, "#define %s %s\n", macro, value);
    }
    fprintf(file, "%s%s", prelude, program->data);
    for (const char *at = program->data; (at = strstr(at, "kernel void ")); at++)
        write_entry(file, at);
    fclose(file);

    setenv("TEACHING_FOLDER", folder, 1);
    snprintf(command, sizeof command,
             "cd \"$TEACHING_FOLDER\" && cc -shared -fPIC -w %s %s kernel.c -o kernel.so -lm 2>&1"
             " && { [ -z \"$TEACHING_DUMP\" ] || objdump -d --no-addresses --no-show-raw-insn"
             " kernel.so >&2; }",
             optimise ? "-O2" : "-O0",
#ifdef __x86_64__
             contract ? "-ffp-contract=fast -march=native" : "-ffp-contract=off");
#else
             contract ? "-ffp-contract=fast" : "-ffp-contract=off");
#endif
    FILE *compiler = popen(command, "r");
    program->log[fread(program->log, 1, sizeof program->log - 1, compiler)] = 0;
    pclose(compiler);
    unlink(path);
    snprintf(path, sizeof path, "%s/kernel.so", folder);
    program->library = dlopen(path, RTLD_NOW);
    unlink(path);
    rmdir(folder);
    return program->library ? 0 : BUILD_PROGRAM_FAILURE;
}

int program_info(Object *program, QUERY)
{
    if (name == 0x1161) return VALUE(Object *, &context);
    if (name == 0x1162) return VALUE(unsigned, 1);
    if (name == 0x1163) return VALUE(Object *, &device);
    if (name == 0x1165) return VALUE(size_t, 0); /* there is no binary to hand out */
    return name == 0x1164 ? TEXT(program->data) : INVALID_VALUE;
}

int build_info(Object *program, Object *d, QUERY)
{
    return name == 0x1183 ? TEXT(program->log) : INVALID_VALUE;
}
