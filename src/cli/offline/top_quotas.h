/* The quotas of Kueue's queues, as `top` shows them. Without any, it shows nothing. */
#ifndef CLI_OFFLINE_TOP_QUOTAS_H
#define CLI_OFFLINE_TOP_QUOTAS_H

#include "cli/offline/offline.h"

void top_write_quotas(const struct top_view *top, json_writer *json);
void top_print_quotas(const struct offline *offline, const struct top_view *top);

#endif
