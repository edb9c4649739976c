/* Tracks which disruption budgets each node's tasks would charge in one order, so that a search can
 * choose nodes that wait for no budget. The process that simulates the order lists the tasks, and
 * the search's process keeps the table. */
#ifndef WHATIF_QUESTIONS_DRAIN_BUDGETS_H
#define WHATIF_QUESTIONS_DRAIN_BUDGETS_H

#include "whatif/questions/simulation.h"

/* A task that a disruption budget protects. An entry whose budget's number is 0 comes before the
 * other entries of its node. */
struct protected_task {
    node_id node;
    struct task_budget budget;
};

struct protected_task_list {
    struct protected_task *at;
    size_t count, capacity;
};

struct budget_list {
    struct task_budget *at;
    size_t count, capacity;
};

/* The evictions that one budget is charged for by the chosen nodes, and by the next candidate. */
struct evictions {
    uint32_t chosen, candidate;
};

struct budget_table {
    struct budget_list *by_node;
    VEC(struct evictions) by_budget;
};

/* Adds the protected tasks of those nodes that have changed to `out`. `listed` holds each node as
 * it was when it was last listed, and is zeroed at first. */
void protected_tasks_list(struct simulation *sim, const struct node_list *nodes,
                          struct node *listed, struct protected_task_list *out);

struct budget_table budget_table_create(const struct cluster *cluster);
void budget_table_free(const struct cluster *cluster, struct budget_table *table);
/* Replaces what the table knows of the listed nodes. */
void budget_table_record(struct budget_table *table, const struct protected_task_list *tasks);
void budget_table_choose_none(struct budget_table *table);
void budget_table_choose(struct budget_table *table, node_id node);
/* Returns whether the node would wait for a budget that the chosen nodes use. A node that alone
 * exceeds a budget waits only for its own replacements. */
bool budget_table_would_wait(struct budget_table *table, node_id node);

#endif
