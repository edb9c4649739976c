/* The journal is a ring buffer of the nodes that recent changes touched. Cached data remembers the
 * position that it has reached, and later catches up by looking only at the nodes after that
 * position, if the journal still goes back that far. */
#ifndef SCHED_ENGINE_JOURNAL_H
#define SCHED_ENGINE_JOURNAL_H

#include "sched/engine/model.h"

enum {
    JOURNAL_LENGTH = 1 << 14
};

struct journal {
    uint64_t head;      /* the position of the next entry */
    uint64_t high_mark; /* the furthest that `head` has been, since a rollback can move it back */
    /* The position of the latest bookmark. */
    uint64_t read_up_to;
    /* The position of the latest scan (scan.h). It is no bookmark: a rollback drops entries before
     * it all the same, and then sets it to UINT64_MAX. */
    uint64_t scanned_up_to;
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

/* Reads up to `capacity` nodes from `*position` on, and advances the position. Skips a node that
 * equals the previous node. Returns the number of nodes written. */
static inline size_t journal_read(const struct journal *journal, uint64_t *position, node_id *nodes,
                                  size_t capacity)
{
    size_t count = 0;
    for (; count < capacity && *position < journal->head; ++*position)
        if (!count || nodes[count - 1] != journal_node(journal, *position))
            nodes[count++] = journal_node(journal, *position);
    return count;
}

/* Returns whether the journal still has all entries from `position` on. */
static inline bool journal_reaches(const struct journal *journal, uint64_t position)
{
    return journal->high_mark - position <= JOURNAL_LENGTH;
}

/* Returns the position for a reader to remember, and records that it has been read up to there. */
static inline uint64_t journal_bookmark(struct journal *journal)
{
    return journal->read_up_to = journal->head;
}

/* Drops the entries after `position`, when a rollback has restored the cluster to that point. If a
 * reader has already seen some of those entries, all of them are kept. So they are if the journal
 * no longer reaches `position`, since it would not reach a new bookmark there either. */
static inline void journal_cancel(struct journal *journal, uint64_t position)
{
    if (journal->read_up_to > position || !journal_reaches(journal, position))
        return;
    journal->head = position;
    if (journal->scanned_up_to > position)
        journal->scanned_up_to = UINT64_MAX;
}

#endif
