/* -o html: an answer, with the cluster that it leaves, as one page that needs no network. */
#ifndef CLI_OFFLINE_PAGE_H
#define CLI_OFFLINE_PAGE_H

#include "cli/offline/offline.h"

/* Calls `answer`, whose first paragraph is the verdict, and returns its exit status. */
int page_answer(struct offline *offline, int (*answer)(struct offline *, stow_error *),
                stow_error *err);

#endif
