/* Taking some nodes away, by a drain or by their death: where does everything on them go? These
 * come after a play, and after the dialect's expect(). */
#ifndef WHATIF_QUESTIONS_VACATE_H
#define WHATIF_QUESTIONS_VACATE_H

#include "whatif/questions/nodes.h"
#include "whatif/questions/trial.h"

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
    size_t displaced, bare; /* the second are those of the first that go, and are not replaced */
    size_t rounds;          /* of evictions, each of which waits for the replacements of the last */
    bool is_contended;      /* two of the nodes wait for one budget */
    struct plan_view view;
    struct remark_list staying, called_out, vetoed;
};

struct vacating_list {
    struct vacating *at;
    size_t count, room;
};

/* Each verdict is checked by reruns. Where our own order fails and a rerun succeeds, the future is
 * that rerun's. This leaves it standing, for the caller to undo or keep. */
struct vacating vacate(struct scene *scene, const struct node_list *nodes, enum leaving how);
/* The same for a drain, but with MANY_TASKS each choice is among a sample of the nodes that fit. */
struct vacating vacate_batch(struct scene *scene, const struct node_list *nodes);
/* A future for each region, each undone. These and the next are first tried at a glance: nodes are
 * only shut, and a choice is among a sample of those that fit. One that then strands or evicts a
 * task is tried again in full. */
struct vacating_list vacate_each(struct scene *scene, const struct region_list *regions,
                                 enum leaving how);

/* A future in numbers. */
struct vacated {
    size_t failures; /* tasks that cannot be placed or evicted */
    size_t lost;     /* with a node that dies, since nothing would replace them */
    bool is_vetoed;  /* in any order */
    bool is_contended, may_return;
};

/* In one order, and with no words. Leaves it standing. */
struct vacated vacate_quietly(struct scene *scene, const struct node_list *nodes, enum leaving how,
                              size_t rerun, struct outcome *out);

void vacating_free(struct vacating *vacating);
void vacating_list_free(struct vacating_list *list);

#endif
