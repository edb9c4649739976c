/* Every flag of every command. Parsing, help, the manual pages and the completions all read this.
 */
#ifndef CLI_OPTIONS_FLAGS_H
#define CLI_OPTIONS_FLAGS_H

#include "cli/options/options.h"

/* How a flag's value is read, and so the type of its member of struct options. */
enum flag_reading {
    AS_TEXT,
    AS_TEXTS,
    AS_CHOICES, /* repeatable, and each value is one of its choices */
    AS_SWITCH,  /* takes no value but "=true" or "=false" */
    AS_COUNT,
    AS_MANY,
    AS_ANY_NUMBER,
    AS_SECONDS,
    AS_WAIT,
    AS_TIME,
    AS_OUTPUT, /* its choices are in the order of enum output */
};

enum {
    MAX_FLAGS = 128
};

struct flag {
    char letter;
    const char *name, *value;
    unsigned offset;
    enum flag_reading reading;
    const char *help;
    const char *choices;   /* separated by spaces; only AS_TEXTS takes other values too */
    const char *listed_as; /* in struct command, for a variant of a flag; NULL for its name */
};

static inline bool flag_repeats(const struct flag *flag)
{
    return flag->reading == AS_TEXTS || flag->reading == AS_CHOICES;
}

/* The next flag that the command takes, after `flag`, which may be NULL. */
const struct flag *flag_next(const struct command *command, const struct flag *flag);

#define EACH_FLAG(flag, command)                                                                   \
    for (const struct flag *flag = NULL; ((flag) = flag_next(command, flag));)

#endif
