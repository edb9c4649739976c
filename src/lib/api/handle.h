/* What stands behind the public handle. */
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

/* Call first in anything that makes atoms: it collects the unused ones once they have doubled. */
struct atoms *handle_enter(stow_cluster *cluster);

/* Words for a status that needs no more context than what was being done. */
stow_status handle_set_error(stow_cluster *cluster, stow_status status, const char *doing,
                             stow_error *err);

stow_status handle_find_node(stow_cluster *cluster, const char *name, node_id *out,
                             stow_error *err);
stow_status handle_amounts(stow_cluster *cluster, const stow_amount *list, const char *owner,
                           const struct amount **out, stow_error *err);
stow_status handle_check_selector(const stow_label *list, const char *owner, stow_error *err);
stow_status handle_check_labels(const stow_label *list, const char *owner, stow_error *err);
/* To the open list. They have been checked. */
void handle_add_labels(struct atoms *atoms, const stow_label *list);

#endif
