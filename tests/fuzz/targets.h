/* Declares the fuzz targets, one for each parser. A target must turn any input into a result or an
 * error, without crashing or leaking. */
#ifndef FUZZ_TARGETS_H
#define FUZZ_TARGETS_H

#include <stddef.h>

struct fuzz_target {
    const char *name;                             /* also the name of its folder in the corpus */
    void (*run)(const char *text, size_t length); /* `text[length]` is a NUL */
};

/* Returns the target with this name, or exits if there is none. */
const struct fuzz_target *fuzz_target_named(const char *name);
/* Runs a target on a NUL-terminated copy of the bytes. */
void fuzz_run(const struct fuzz_target *target, const void *bytes, size_t length);

#endif
