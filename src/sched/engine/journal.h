/* The most recent changes, each named by the node it touched. A cache remembers the position that
 * it has reached, and catches up from there if the journal still goes back that far. */
#ifndef SCHED_ENGINE_JOURNAL_H
#define SCHED_ENGINE_JOURNAL_H

#include "sched/engine/model.h"

enum {
    JOURNAL_LENGTH = 1 << 14
};

struct journal {
    uint64_t head;      /* the position of the next entry */
    uint64_t high_mark; /* the furthest that `head` has been */
    uint64_t read_up_to;
    node_id nodes[JOURNAL_LENGTH];
};

static inline void journal_add(struct journal *journal, node_id node)
{
    journal->nodes[journal->head++ % JOURNAL_LENGTH] = node;
    if (journal->head > journal->high_mark)
        journal->high_mark = journal->head;
}

static inline node_id journal_node(const struct journal *journal, uint64_t position)
{
    return journal->nodes[position % JOURNAL_LENGTH];
}

/* Writes up to `room` nodes from `*position` on, less direct repeats, and returns how many. */
static inline size_t journal_read(const struct journal *journal, uint64_t *position, node_id *nodes,
                                  size_t room)
{
    size_t count = 0;
    for (; count < room && *position < journal->head; ++*position)
        if (!count || nodes[count - 1] != journal_node(journal, *position))
            nodes[count++] = journal_node(journal, *position);
    return count;
}

static inline bool journal_reaches(const struct journal *journal, uint64_t position)
{
    return journal->high_mark - position <= JOURNAL_LENGTH;
}

/* The position for a cache to remember. */
static inline uint64_t journal_bookmark(struct journal *journal)
{
    return journal->read_up_to = journal->head;
}

/* The cluster is again as it was at `position`. If no cache has looked since, none needs to hear
 * of what happened in between. */
static inline void journal_cancel(struct journal *journal, uint64_t position)
{
    if (journal->read_up_to <= position)
        journal->head = position;
}

#endif
