/* Putting a command's question to a cluster that is loaded. */
#ifndef CLI_OFFLINE_OFFLINE_ASK_H
#define CLI_OFFLINE_OFFLINE_ASK_H

#include "cli/offline/offline.h"

/* Returns the exit status. */
int offline_ask(struct offline *offline, int (*answer)(struct offline *, stow_error *),
                stow_error *err);

#endif
