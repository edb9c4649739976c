/* This folder is a program that runs during the build. It writes the manual pages and the shell
 * completions from the same tables as --help, so they always agree with it. */
#ifndef CLI_MANUAL_MANUAL_H
#define CLI_MANUAL_MANUAL_H

#include "cli/commands/help.h"
#include "cli/options/flags.h"

/* Appends the manual page of a command, or that of the whole program if `command` is NULL. */
void manual_page(struct text *out, const struct command *command);

void complete_bash(struct text *out);
void complete_zsh(struct text *out);
void complete_fish(struct text *out);

#endif
