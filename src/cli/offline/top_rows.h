/* Chooses the nodes that `top` shows, and which of them share a row. */
#ifndef CLI_OFFLINE_TOP_ROWS_H
#define CLI_OFFLINE_TOP_ROWS_H

#include "cli/offline/offline.h"
#include "whatif/questions/nodes.h"

struct top_rows {
    struct node_list nodes; /* those that -l selects */
    /* The rows. With --by, the last has no name if some nodes lack the label. */
    struct node_group_list groups;
    bool joins_similar; /* there are too many nodes for a row each, and no --by */
    bool names_pools;   /* such rows go by their pools or instance types */
};

/* Call top_rows_free() afterwards, even if this fails. */
stow_status top_rows_choose(const struct offline *offline, const struct top_view *top,
                            struct top_rows *out, stow_error *err);
void top_rows_free(struct top_rows *rows);

#endif
