/* A drain's or a loss's future, for people and for scripts. */
#ifndef CLI_OFFLINE_REMOVAL_OUTPUT_H
#define CLI_OFFLINE_REMOVAL_OUTPUT_H

#include "cli/offline/offline.h"
#include "whatif/questions/removal.h"

#define YES_IF_DELETED                                                                             \
    "If dead nodes are deleted, as a cloud does, the answer is yes: give --deleted"

/* Its members, into an open map. */
void future_write(const struct offline *offline, json_writer *json,
                  const struct removal_result *future);
/* Each in a map with its own verdict, and its name under `name_key` unless that is NULL. */
void futures_write(const struct offline *offline, json_writer *json, const char *key,
                   const char *name_key, const struct removal_result_list *futures);

/* All that stands in its way, is called out, and moves. */
void future_print(const struct offline *offline, const struct removal_result *future);
/* What stands in the way of those that fail, each under a heading with its name. */
void futures_print_failures(const struct offline *offline,
                            const struct removal_result_list *futures, const char *before,
                            const char *after);
void futures_print_call_outs(const struct offline *offline,
                             const struct removal_result_list *futures);

/* "2 pods cannot be placed, 1 cannot be evicted", or else "5 pods move". An atom. */
const char *future_summary(const struct offline *offline, const struct removal_result *future);
const char *future_nodes(const struct offline *offline, const struct removal_result *future);
void future_mark(struct offline *offline, const struct removal_result *future, enum mark mark);

struct futures_tally {
    size_t failed, order_dependent, displaced;
};

struct futures_tally futures_count(const struct removal_result_list *futures);

#endif
