/* Lists all the tasks that stay pending, grouped by cause. */
#ifndef CLI_OFFLINE_CAUSES_H
#define CLI_OFFLINE_CAUSES_H

#include "cli/offline/offline.h"

void causes_print(const struct offline *offline, const struct plan_view *view);
/* Answers `why` when no task is named. Returns the exit status. */
int causes_answer(struct offline *offline, stow_error *err);

#endif
