/* The list of commands, and their text for --help. */
#ifndef CLI_COMMANDS_HELP_H
#define CLI_COMMANDS_HELP_H

#include "cli/options/options.h"

#include <stdio.h>

#define HELP_SUMMARY "decides which node runs each task, for Kubernetes and Nomad"

extern const struct command *const commands[]; /* ends with NULL */
extern const char help_on_dumps[];

/* Returns what the exit statuses of a command mean, or those of a verdict if `command` is NULL. */
const char *help_on_statuses(const struct command *command);
void help_print(FILE *file);
void help_print_command(const struct command *command);

#endif
