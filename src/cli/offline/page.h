/* Writes -o html: one page that needs no network, with an answer and a map of the resulting
 * cluster. */
#ifndef CLI_OFFLINE_PAGE_H
#define CLI_OFFLINE_PAGE_H

#include "cli/offline/report.h"

void page_write(struct offline *offline, const struct report *report);

#endif
