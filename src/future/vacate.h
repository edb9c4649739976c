/* Taking some nodes away, by a drain or by their death: where does everything on them go? These
 * come after a play, and after the dialect's expect(). */
#ifndef FUTURE_VACATE_H
#define FUTURE_VACATE_H

#include "future/nodes.h"
#include "future/trial.h"

enum {
    MANY_TASKS = 2000 /* too many for each step of a search to place on the best of all nodes */
};

struct remark {
    const char *task, *node;
    const char *message; /* of a veto */
    enum concern concern;
    bool is_loss; /* this is why nothing would replace it */
};

struct remark_list {
    struct remark *at;
    size_t count, room;
};

/* One future. All zeros is empty. */
struct vacating {
    const char *name; /* of what is taken away */
    LIST(char) nodes;
    enum leaving how;
    size_t displaced, bare; /* the second are those of the first that nothing would replace */
    size_t rounds;          /* of evictions, each of which waits for the replacements of the last */
    bool is_contended;      /* two of the nodes wait for one budget */
    struct plan_view view;
    struct remark_list staying, called_out, vetoed;
};

struct vacating_list {
    struct vacating *at;
    size_t count, room;
};

/* Leaves the future standing, for the caller to undo or keep. */
struct vacating vacate(struct scene *scene, const struct node_list *nodes, enum leaving how);
/* The same, but each choice is among a sample of the nodes that fit. */
struct vacating vacate_hastily(struct scene *scene, const struct node_list *nodes,
                               enum leaving how);
/* A future for each region, each undone. These and the next are first tried at a glance: nodes are
 * only shut, and a choice is among a sample of those that fit. One that then strands or evicts a
 * task is tried again in full. */
struct vacating_list vacate_each(struct scene *scene, const struct region_list *regions,
                                 enum leaving how);
/* With no words and no reruns. Leaves it standing. Returns how many tasks cannot be placed or
 * evicted, and -1 if they can but `is_contended` would be set. */
ptrdiff_t vacate_quietly(struct scene *scene, const struct node_list *nodes, enum leaving how,
                         struct outcome *out);

/* Before the play: whether some rerun of it leaves a cluster in which one of these futures fails.
 */
bool vacate_depends_on_play(struct scene *scene, const struct region_list *regions,
                            enum leaving how);

void vacating_free(struct vacating *vacating);
void vacating_list_free(struct vacating_list *list);

#endif
