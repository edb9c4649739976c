/* One entry point for each parser. Any input must end in an answer or an error, and leak nothing.
 */
#ifndef FUZZ_TARGETS_H
#define FUZZ_TARGETS_H

#include <stddef.h>

struct fuzz_target {
    const char *name;                             /* also that of its folder in the corpus */
    void (*run)(const char *text, size_t length); /* there is a NUL at `length` */
};

/* Exits if there is none. */
const struct fuzz_target *fuzz_target_named(const char *name);
void fuzz_run(const struct fuzz_target *target, const void *bytes, size_t length);

#endif
