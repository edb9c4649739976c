/* The state behind stow_cluster (stowplan/stowplan.h), and the functions that its files share.
 *
 *   handle  creating and freeing a cluster, and checking and copying inputs
 *   node    the public calls on nodes
 *   task    the public calls on tasks
 *   plan    the public calls on plans */
#ifndef LIB_API_HANDLE_H
#define LIB_API_HANDLE_H

#include "base/core/error.h"
#include "sched/plugins/clauses.h"

#include <stowplan/stowplan.h>

struct stow_cluster {
    struct cluster *engine;
    const struct profile *profile;
    struct map task_by_name;
    size_t atoms_after_collection;
};

/* Frees the unused atoms if a collection is due, and returns the atom table. Call it first in every
 * public call that makes atoms. */
struct atoms *handle_enter(stow_cluster *cluster);

/* Returns the call's final status, which is STOW_ENOMEM if making an atom has failed. For a
 * failure, it writes a message that names what the call was `doing`. */
stow_status handle_set_error(stow_cluster *cluster, stow_status status, const char *doing,
                             stow_error *err);

stow_status handle_find_node(stow_cluster *cluster, const char *name, node_id *out,
                             stow_error *err);
/* Checks a list of amounts and makes it an atom. `owner` names the node or task in error messages,
 * here and below. */
stow_status handle_amounts(stow_cluster *cluster, const stow_amount *list, const char *owner,
                           const struct amount **out, stow_error *err);
/* Checks that every label has a value. */
stow_status handle_check_selector(const stow_label *list, const char *owner, stow_error *err);
/* Checks that too, and that no key is repeated or reserved. */
stow_status handle_check_labels(const stow_label *list, const char *owner, stow_error *err);
/* Adds checked labels to the list that is being built. */
void handle_add_labels(struct atoms *atoms, const stow_label *list);

#endif
