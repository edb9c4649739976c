/* Reads the facts about the machine from Linux's /proc. */
#include "eval/bench/machine.h"

#include "base/util/text.h"

#include <malloc.h>
#include <stdio.h>
#include <stowplan/stowplan.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    MAX_LINE = 256
};

/* Returns the text after the colon on the file's first line that begins with `key`, or NULL. */
static const char *value_in(const char *path, const char *key, char line[MAX_LINE])
{
    FILE *file = fopen(path, "r");
    const char *colon = NULL;
    while (file && !colon && fgets(line, MAX_LINE, file))
        colon = text_begins(line, key) ? strchr(line, ':') : NULL;
    if (file)
        (void)fclose(file);
    if (!colon)
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    return colon + strspn(colon, ": \t");
}

struct machine machine_describe(struct arena *arena, const char *vector_path)
{
    struct utsname names = {0};
    char line[MAX_LINE];
    uname(&names);
    const char *model = value_in("/proc/cpuinfo", "model name", line);
    return (struct machine){
        arena_format(arena, "%s", model ? model : names.machine),
        arena_format(arena, "%s %s %s", names.sysname, names.release, names.machine),
        sysconf(_SC_NPROCESSORS_ONLN),
        (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
        STOW_VERSION,
        STOW_COMPILER,
        vector_path,
    };
}

int64_t machine_peak_bytes(void)
{
    char line[MAX_LINE];
    const char *kibibytes = value_in("/proc/self/status", "VmHWM", line);
    return kibibytes ? 1024 * strtoll(kibibytes, NULL, 10) : 0;
}

void machine_reset_peak(void)
{
    malloc_trim(0);
    FILE *file = fopen("/proc/self/clear_refs", "w");
    if (!file)
        return;
    (void)fputs("5", file);
    (void)fclose(file);
}
