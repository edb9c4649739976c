/* Prints and writes the queue tree, for `top` and the HTML page. */
#ifndef CLI_OFFLINE_TOP_QUEUES_H
#define CLI_OFFLINE_TOP_QUEUES_H

#include "cli/offline/offline.h"

/* Prints nothing if there are no queues. */
void top_print_queues(const struct offline *offline);
void top_write_queues(const struct offline *offline, json_writer *json);

#endif
