/* Has a command answer its question about a cluster that is loaded. */
#ifndef CLI_OFFLINE_OFFLINE_ANSWER_H
#define CLI_OFFLINE_OFFLINE_ANSWER_H

#include "cli/offline/offline.h"

/* Opens a simulation, calls `answer`, and returns the exit status. */
int offline_answer(struct offline *offline, int (*answer)(struct offline *, stow_error *),
                   stow_error *err);

#endif
