/* Writes -o html: one page that needs no network, with an answer and a map of the resulting
 * cluster. */
#ifndef CLI_OFFLINE_PAGE_H
#define CLI_OFFLINE_PAGE_H

#include "cli/offline/offline.h"

/* Calls `answer`, whose first paragraph must be the verdict, and writes the page. Returns the exit
 * status. */
int page_answer(struct offline *offline, int (*answer)(struct offline *, stow_error *),
                stow_error *err);

#endif
