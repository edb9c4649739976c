/* Describes sets of nodes by pool and instance type, since names such as ip-10-0-1-13 tell an
 * operator little. Each text is an atom. */
#ifndef CLI_OFFLINE_NODE_NAMES_H
#define CLI_OFFLINE_NODE_NAMES_H

#include "cli/offline/offline.h"
#include "whatif/questions/pools.h"

/* Returns a text such as "8 m6i.xlarge in general" or "8 nodes in general". */
const char *node_names_count(const struct offline *offline, size_t count,
                             struct node_identity identity);
/* Returns a text such as "8 m6i.xlarge in general, 4 nodes in spot", in about `width` columns.
 * Instance types are left out to save room, and a single node keeps its name. Returns NULL if the
 * caller should list the names: with -o wide, or if the pools are unknown or tell no nodes apart.
 */
const char *node_names_by_pool(const struct offline *offline, LIST(char) names, size_t width);
/* Returns the name of a type that copies a node: "m6i.xlarge in general", or "like n1". */
const char *node_names_of_type(const struct offline *offline, const struct node_type *type);

#endif
