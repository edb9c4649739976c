/* Every flag of every command. Parsing, help, the manual pages and the completions all read this.
 */
#ifndef CLI_FLAGS_H
#define CLI_FLAGS_H

#include "cli/options.h"

#define OUTPUT_NAMES "table wide json html"
#define PROFILE_NAMES FLAVOUR_NAMES " nomad pack"
#define POLICY_NAMES "pack pack-learning fgd best-fit fcfs easy kubernetes volcano yunikorn nomad"

/* How a flag's value is read, and so the type of its member of struct options. */
enum flag_reading {
    AS_TEXT,
    AS_TEXTS,
    AS_SWITCH, /* takes no value but "=true" or "=false" */
    AS_COUNT,
    AS_MANY,
    AS_ANY_NUMBER,
    AS_SECONDS,
    AS_WAIT,
    AS_TIME,
    AS_OUTPUT,
    AS_PROFILE,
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
};

/* The next flag that the command takes, after `flag`, which may be NULL. */
const struct flag *flag_next(const struct command *command, const struct flag *flag);

#define EACH_FLAG(flag, command)                                                                   \
    for (const struct flag *flag = NULL; ((flag) = flag_next(command, flag));)

#endif
