/* A program for the build. It writes the manual pages and the shells' completions from the same
 * tables as --help, so they cannot fall behind it. */
#ifndef CLI_MANUAL_MANUAL_H
#define CLI_MANUAL_MANUAL_H

#include "cli/commands/help.h"
#include "cli/options/flags.h"

/* With a NULL command, the page of the whole program. */
void manual_page(struct text *out, const struct command *command);

void complete_bash(struct text *out);
void complete_zsh(struct text *out);
void complete_fish(struct text *out);

#endif
