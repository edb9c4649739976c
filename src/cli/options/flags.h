/* One table has every flag of every command. Parsing, --help, the manual pages and the shell
 * completions all read it. To add a flag, add its member to struct options, its row to flags.c, and
 * its name to the `flags` of each command that takes it. */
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
    AS_LARGE_COUNT,
    AS_LARGE_COUNT_OR_ZERO,
    AS_SECONDS,
    AS_DURATION_OR_OFF,
    AS_TIME,
    AS_OUTPUT,
};

enum {
    MAX_FLAGS = 128
};

struct flag {
    char letter;
    const char *name;
    const char *value; /* what --help calls its value, such as "PATH"; NULL for a switch */
    unsigned offset;
    enum flag_reading reading;
    const char *help;
    /* The values to offer, separated by spaces. Only AS_TEXTS also takes other values. */
    const char *choices;
    /* How struct command lists this row, if a flag has several rows. NULL means its name. */
    const char *listed_as;
};

static inline bool flag_repeats(const struct flag *flag)
{
    return flag->reading == AS_TEXTS || flag->reading == AS_CHOICES;
}

/* Returns the next flag that the command takes after `flag`, which may be NULL. */
const struct flag *flag_next(const struct command *command, const struct flag *flag);

#define EACH_FLAG(flag, command)                                                                   \
    for (const struct flag *flag = NULL; ((flag) = flag_next(command, flag));)

#endif
