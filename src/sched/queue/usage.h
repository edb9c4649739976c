/* Between the files that keep the tree up to date. Only usage_track_resource() can fail. */
#ifndef SCHED_QUEUE_USAGE_H
#define SCHED_QUEUE_USAGE_H

#include "sched/queue/tree.h"

/* Gives the account and its ancestors a line for the resource. */
bool usage_track_resource(struct queue_tree *tree, struct sched_entity *entity, int64_t resource);
/* Adds an account's sums to its ancestors and caps, or with -1 takes them away. */
void usage_add_to_ancestors(struct sched_entity *entity, int sign);
void usage_on_task_change(const struct task *task, enum task_state state, int sign);
/* Counts a bound task as leaving, or with -1 as staying again. */
void usage_count_as_leaving(const struct task *task, int sign);
/* Works out what the job holds and demands. */
void usage_update_job(struct job *job);

/* Works out every queue's ceiling, limit and deserved amounts. */
void deserved_update_all(struct queue_tree *tree);

static inline void order_mark_stale(struct queue_tree *tree, struct sched_entity *entity)
{
    if (entity->is_stale)
        return;
    entity->is_stale = true;
    entity->next_stale = tree->first_stale;
    tree->first_stale = entity;
}

/* Takes an account out of its parent's order. */
void order_remove(struct queue_tree *tree, struct sched_entity *entity);
bool order_precedes(const struct heap_entry *a, const struct heap_entry *b);

#endif
