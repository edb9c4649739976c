/* The nodes that autoscalers add, in answers. */
#ifndef CLI_OFFLINE_ADDED_NODES_H
#define CLI_OFFLINE_ADDED_NODES_H

#include "cli/offline/offline.h"
#include "whatif/questions/size.h"

/* Makes the question count on the cluster's autoscalers, unless --no-autoscaler is given. */
void added_nodes_allow(struct offline *offline);
/* Returns a clause such as ", once the pool general adds 2 m6i.2xlarge", or "". A no does not
 * depend on the nodes, so its clause is "; the pool general would add 2 m6i.2xlarge". */
const char *added_nodes_clause(const struct offline *offline, const struct added_rows *added,
                               enum verdict verdict);
/* Prints a table of them, if there are any. */
void added_nodes_print(const struct offline *offline, const struct added_rows *added);
/* Writes the key "added". */
void added_nodes_write(const struct offline *offline, json_writer *json,
                       const struct added_rows *added);
/* Writes nodes to add. Each has its name, its type, the resources that differ from the node that it
 * copies, and the labels of its location. */
void new_nodes_write(const struct offline *offline, json_writer *json, const char *key,
                     const struct new_node_list *nodes);

#endif
