/* The part of `top` that compares each queue's recent use with its share. There is one only under
 * fair share over time. */
#ifndef CLI_OFFLINE_TOP_HISTORY_H
#define CLI_OFFLINE_TOP_HISTORY_H

#include "cli/offline/offline.h"

/* Writes the keys of one queue. */
void top_write_history(const struct queues_view *view, const struct queue *queue,
                       json_writer *json);
void top_print_history(const struct offline *offline, const struct queues_view *view,
                       const struct queue *const *queues, size_t count);

#endif
