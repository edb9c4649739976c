/* Puts cells and single nodes into the frontiers of their buckets, and checks the nodes that come
 * out. */
#include "sched/engine/search_buckets.h"

#include "sched/engine/workspace.h"

enum {
    PARKED_BUCKET_SHIFT = 56
};

static struct search_bucket *find_bucket(struct search_buckets *b, uint64_t key)
{
    for (size_t i = 0; i < b->count; i++)
        if (b->at[i].key == key)
            return &b->at[i];
    return NULL;
}

/* Returns the bucket with this key, and adds it if it is new. Returns NULL if there are too
 * many. */
static struct search_bucket *bucket_for(struct search_buckets *b, uint64_t key)
{
    struct search_bucket *bucket = find_bucket(b, key);
    if (bucket)
        return bucket;
    uint64_t base_key = key_layout_without_counts(&b->layout, key);
    const struct search_bucket *base = base_key == key ? &b->at[b->count] : bucket_for(b, base_key);
    if ((b->pages.failed |= !base || b->count == MAX_SEARCH_BUCKETS))
        return NULL;
    bucket = &b->at[b->count++];
    *bucket = (struct search_bucket){key, 0, bucket->frontier, (size_t)(base - b->at)};
    bucket->frontier.count = 0;
    return bucket;
}

/* Returns whether a node must pass more than its local filters to be the best of its bucket. */
static inline bool may_park(const struct search_buckets *b)
{
    return b->filters_each_node || b->cluster->holders.count;
}

/* Returns a bit for each node that need not be parked. */
static uint64_t passing(const struct search_buckets *b, const node_id *nodes, size_t count)
{
    uint64_t open = 0;
    for (size_t i = 0; i < count; i++)
        open |= (uint64_t)!bits_has(b->cluster->cache.workspace->blocked, nodes[i]) << i;
    return b->filters_each_node
               ? task_class_filter(b->class, RELATIVE_FILTERS,
                                   &(struct node_block){b->cluster, nodes, 0, count}, open)
               : open;
}

/* Writes each node's key, and its real rank, which is 0 if a local filter rejects the node. */
static void rank_nodes(struct search_buckets *b, const node_id *nodes, size_t count, rank *ranks,
                       uint64_t *keys)
{
    struct node_block block = {b->cluster, nodes, 0, count};
    _Alignas(64) double scores[BLOCK_NODES];
    uint64_t feasible = task_class_filter(b->class, LOCAL_FILTERS, &block, bits_first(count));
    if (feasible)
        task_class_score(b->class, &block, scores);
    for (size_t i = 0; i < count; i++)
        ranks[i] = feasible & BIT(i) ? rank_of((int64_t)scores[i], nodes[i]) : 0;
    b->pages.failed |= !key_layout_apply(&b->layout, &block, keys);
    b->cost += NODE_COST + LISTED_NODE_COST * (count - 1);
}

static void forget_best(struct search_buckets *b, struct search_bucket *bucket)
{
    frontier_add_node(&b->pages, &bucket->frontier, bucket->best);
    bucket->best = 0;
}

/* Adds a node with its real rank to its bucket. */
static void add_node(struct search_buckets *b, rank own, uint64_t key)
{
    struct search_bucket *bucket = own ? bucket_for(b, key) : NULL;
    if (!bucket)
        return;
    if (own > bucket->best && own >= frontier_top(&bucket->frontier)) {
        forget_best(b, bucket);
        if (!may_park(b)) {
            bucket->best = own;
            return;
        }
    }
    frontier_add_node(&b->pages, &bucket->frontier, own);
}

static void add_nodes(struct search_buckets *b, const node_id *nodes, size_t count)
{
    rank ranks[BLOCK_NODES];
    uint64_t keys[BLOCK_NODES];
    rank_nodes(b, nodes, count, ranks, keys);
    for (size_t i = 0; i < count && !b->pages.failed; i++)
        add_node(b, ranks[i], keys[i]);
}

uint64_t search_buckets_exceptions(const struct task_class *class)
{
    uint64_t most = 0;
    EACH_OF (const struct node_input, input, class->inputs, class->input_count)
        if (input->counter && input->counter->lone_nodes.words.count &&
            input->counter->occupied > most)
            most = input->counter->occupied;
    return most * class->input_count;
}

/* Returns the nodes of one block that the class's first `inputs` inputs have listed. */
static uint64_t listed_before(const struct task_class *class, size_t inputs, node_id first)
{
    uint64_t listed = 0;
    EACH_OF (const struct node_input, input, class->inputs, inputs)
        if (input->counter)
            listed |= sparse_nodeset_word(&input->counter->lone_nodes, first / BLOCK_NODES);
    return listed;
}

static void add_exceptions(struct search_buckets *b)
{
    node_id nodes[BLOCK_NODES], first;
    size_t count = 0;
    for (size_t i = 0; i < b->class->input_count; i++) {
        const struct counter *counter = b->class->inputs[i].counter;
        uint64_t word;
        for (size_t cursor = 0;
             counter && (word = sparse_nodeset_next(&counter->lone_nodes, &cursor, &first));) {
            EACH_BIT (lane, word & ~listed_before(b->class, i, first)) {
                nodes[count++] = first + (node_id)lane;
                if (count == BLOCK_NODES)
                    add_nodes(b, nodes, count);
                count %= BLOCK_NODES;
            }
        }
    }
    if (count)
        add_nodes(b, nodes, count);
}

static void add_cells(struct search_buckets *b, const struct index_query *query)
{
    const struct node_index *index = b->pages.index;
    int lacking_of_plan[1 << MAX_AXES] = {0};
    for (size_t cell = 0; cell < index->cell_count; cell++) {
        int lacking = index_query_cell(query, index, cell);
        if (lacking < 0)
            continue;
        size_t plan = 0;
        while (plan < b->pages.plans.count && lacking_of_plan[plan] != lacking)
            plan++;
        uint64_t key;
        if ((b->pages.failed |=
             !vec_reserve(&b->pages.plans, plan + 1) ||
             !key_layout_apply(
                 &b->layout, &(struct node_block){b->cluster, &index->members[cell], 0, 1}, &key)))
            return;
        if (plan == b->pages.plans.count) {
            lacking_of_plan[plan] = lacking;
            index_query_plan(query, index, lacking, &b->pages.plans.at[b->pages.plans.count++]);
        }
        struct search_bucket *bucket = bucket_for(b, key_layout_without_counts(&b->layout, key));
        if (!bucket)
            return;
        b->cells[b->cell_count++] =
            (struct searched_cell){(uint8_t)cell, (uint8_t)plan, (uint8_t)(bucket - b->at)};
        frontier_add_page(&b->pages, &bucket->frontier, index->roots[cell], plan);
        b->cost += PAGE_COST;
    }
}

void search_buckets_begin(struct search_buckets *b, const struct index_query *query, bool keyed)
{
    b->count = b->cell_count = b->parked.count = b->pages.opened.count = b->pages.plans.count = 0;
    b->pages.failed = false;
    b->journal_position = b->cluster->journal.head;
    keyed = keyed && key_layout_make(&b->layout, b->class);
    if ((b->pages.failed = !keyed && b->class->has_relative_score))
        return;
    b->layout.count = keyed ? b->layout.count : 0;
    b->filters_each_node = !keyed && b->class->has_relative_filter;
    add_cells(b, query);
    if (keyed)
        add_exceptions(b);
}

/* Records that a node has changed, and whether it now passes the local filters. */
static void note_change(struct search_buckets *b, node_id node, bool passes, uint64_t key)
{
    bool did_pass = false;
    for (size_t i = 0; i < b->count; i++) {
        bool was_best = b->at[i].best && rank_node(b->at[i].best) == node;
        b->at[i].best = was_best ? 0 : b->at[i].best;
        did_pass |= was_best;
    }
    if (did_pass && passes)
        return;
    struct search_bucket *base = find_bucket(b, key_layout_without_counts(&b->layout, key));
    if (!base)
        return;
    base->gained.least -= !passes;
    base->gained.most += passes ? 1 : -did_pass;
}

/* Moves the parked nodes that are no longer rejected back to their frontiers. */
static void unpark(struct search_buckets *b)
{
    rank *parked = b->parked.at;
    size_t kept = 0;
    for (size_t first = 0, count; first < b->parked.count; first += count) {
        node_id nodes[BLOCK_NODES];
        count = b->parked.count - first < BLOCK_NODES ? b->parked.count - first : BLOCK_NODES;
        for (size_t i = 0; i < count; i++)
            nodes[i] = rank_node(parked[first + i]);
        uint64_t open = passing(b, nodes, count);
        for (size_t i = 0; i < count; i++) {
            rank item = parked[first + i];
            if (open & BIT(i))
                frontier_add_node(&b->pages, &b->at[item >> PARKED_BUCKET_SHIFT].frontier,
                                  item & bits_first(PARKED_BUCKET_SHIFT));
            else
                parked[kept++] = item;
        }
    }
    b->cost += b->parked.count;
    b->parked.count = kept;
}

void search_buckets_resume(struct search_buckets *b)
{
    struct journal *journal = &b->cluster->journal;
    while (b->journal_position < journal->head && !b->pages.failed) {
        node_id nodes[BLOCK_NODES];
        rank ranks[BLOCK_NODES];
        uint64_t keys[BLOCK_NODES];
        size_t count = journal_read(journal, &b->journal_position, nodes, BLOCK_NODES);
        rank_nodes(b, nodes, count, ranks, keys);
        /* All changes are noted first, since until then a best node may be out of date. */
        for (size_t i = 0; i < count; i++)
            note_change(b, nodes[i], ranks[i], keys[i]);
        for (size_t i = 0; i < count && !b->pages.failed; i++)
            add_node(b, ranks[i], keys[i]);
    }
    journal_bookmark(journal);
    for (size_t i = 0; may_park(b) && i < b->count; i++)
        forget_best(b, &b->at[i]);
    if (b->parked.count)
        unpark(b);
}

void search_buckets_step(struct search_buckets *b, struct search_bucket *bucket)
{
    rank claimed = frontier_take(&b->pages, &bucket->frontier), own;
    if (!claimed) {
        b->cost += PAGE_COST;
        return;
    }
    search_buckets_prefetch(b, bucket);
    node_id node = rank_node(claimed);
    uint64_t key;
    rank_nodes(b, &node, 1, &own, &key);
    /* A node with another key is an exception, and already has an item in its own bucket. */
    if (!own || key != bucket->key)
        return;
    if (own < frontier_top(&bucket->frontier))
        frontier_add_node(&b->pages, &bucket->frontier, own);
    else if (!may_park(b) || passing(b, &node, 1))
        bucket->best = own;
    else
        b->pages.failed |=
            !vec_push(&b->parked, own | (rank)(bucket - b->at) << PARKED_BUCKET_SHIFT);
}

void search_buckets_prefetch(const struct search_buckets *b, const struct search_bucket *bucket)
{
    node_id node = frontier_peek(&b->pages, &bucket->frontier);
    if (node == NO_NODE)
        return;
    amounts_prefetch(b->pages.index, node);
    EACH_OF (const struct node_input, input, b->class->inputs, b->class->input_count)
        if (input->counter)
            __builtin_prefetch(&input->counter->topology->domain_of[node]);
    __builtin_prefetch(&b->cluster->nodes[node]);
}

void search_buckets_free(struct search_buckets *b)
{
    for (size_t i = 0; i < MAX_SEARCH_BUCKETS; i++)
        vec_free(&b->at[i].frontier);
    vec_free(&b->pages.plans);
    vec_free(&b->pages.opened);
    vec_free(&b->parked);
}
