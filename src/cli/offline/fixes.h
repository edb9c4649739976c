/* The fixes that `why` has found, for people and for scripts. */
#ifndef CLI_OFFLINE_FIXES_H
#define CLI_OFFLINE_FIXES_H

#include "cli/offline/offline.h"
#include "whatif/questions/fixes.h"

void fixes_print(const struct offline *offline, const struct fixes *fixes);
void fixes_write(const struct offline *offline, json_writer *json, const struct fixes *fixes);

/* Each with its name, type, resources that differ from its model's, and labels of place. */
void new_nodes_write(const struct offline *offline, json_writer *json, const char *key,
                     const struct new_node_list *nodes);

#endif
