/* The queue tree, as `top` shows it. */
#ifndef CLI_TOP_QUEUES_H
#define CLI_TOP_QUEUES_H

#include "cli/offline.h"

/* Prints nothing if there are no queues. */
void top_print_queues(const struct offline *offline);
void top_write_queues(const struct offline *offline, json_writer *json);

#endif
