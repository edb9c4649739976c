/* Taking some nodes away, by a drain or by their death: where does everything on them go? These
 * come after a play, and after the dialect's expect(). */
#ifndef WHATIF_QUESTIONS_REMOVAL_H
#define WHATIF_QUESTIONS_REMOVAL_H

#include "whatif/questions/nodes.h"
#include "whatif/questions/rerun.h"

enum {
    MANY_TASKS = 2000 /* too many for each step of a search to place on the best of all nodes */
};

struct task_note {
    const char *task, *node;
    const char *message; /* of a veto */
    enum removal_warning warning;
    bool is_loss; /* this is why nothing would replace it */
};

struct task_note_list {
    struct task_note *at;
    size_t count, capacity;
};

/* One future. All zeros is empty. */
struct removal_result {
    const char *name; /* of what is taken away */
    LIST(char) nodes;
    enum removal_mode how;
    size_t displaced,
        unreplaced;    /* the second are those of the first that go, and are not replaced */
    size_t rounds;     /* of evictions, each of which waits for the replacements of the last */
    bool is_contended; /* two of the nodes wait for one budget */
    struct plan_view view;
    struct task_note_list staying, warnings, blocked;
};

struct removal_result_list {
    struct removal_result *at;
    size_t count, capacity;
};

/* Each verdict is checked by reruns. Where our own order fails and a rerun succeeds, the future is
 * that rerun's. This leaves it standing, for the caller to undo or keep. */
struct removal_result removal_simulate(struct simulation *sim, const struct node_list *nodes,
                                       enum removal_mode how);
/* The same for a drain, but with MANY_TASKS each choice is among a sample of the nodes that fit. */
struct removal_result removal_simulate_batch(struct simulation *sim, const struct node_list *nodes);
/* A future for each region, each undone. These and the next are first tried at a glance: nodes are
 * only shut, and a choice is among a sample of those that fit. One that then strands or evicts a
 * task is tried again in full. */
struct removal_result_list removal_simulate_each(struct simulation *sim,
                                                 const struct node_group_list *groups,
                                                 enum removal_mode how);

/* A future in numbers. */
struct removal_counts {
    size_t failures;        /* tasks that cannot be placed or evicted */
    size_t lost;            /* with a node that dies, since nothing would replace them */
    bool is_always_blocked; /* in any order */
    bool is_contended, may_return;
};

/* In one order, and with no words. Leaves it standing. */
struct removal_counts removal_count_failures(struct simulation *sim, const struct node_list *nodes,
                                             enum removal_mode how, size_t rerun,
                                             struct outcome *out);

void removal_result_free(struct removal_result *result);
void removal_result_list_free(struct removal_result_list *list);

#endif
