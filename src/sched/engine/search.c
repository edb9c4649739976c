/* Implements a best-first branch-and-bound search of the node index.
 *
 * The frontier is a heap. It holds entries of the index, ordered by an upper bound on their scores,
 * and nodes, ordered by their real scores. When a node reaches the top and its real score is as
 * good as its place there, no other node can beat it.
 *
 * While the same task class keeps asking, the search resumes where it stopped. The index is not
 * updated meanwhile. Instead, the nodes in the journal are scored again and added to the frontier.
 *
 * Costs are in units of the time that a full scan spends on one node. */
#include "sched/engine/search.h"

#include "sched/engine/node_index.h"
#include "sched/engine/workspace.h"

enum {
    PAGE_COST = 48,
    NODE_COST = 40,
    PARKED_COST = 2,
    RANKING_COST = 800, /* the cost of a choice from a ranking, for comparison */
    NOT_A_PAGE = -1,
};

/* A sort key for the frontier. From the highest bits down, it has the total score plus one, the
 * node's id inverted, and the entry's lane in its page. Higher is better, and 0 means none. */
typedef uint64_t rank;

/* A page whose entries have had their bounds computed. */
struct opened_page {
    const struct index_page *page;
    rank ranks[INDEX_FANOUT]; /* 0 for an entry that is infeasible or already taken */
};

/* An item of the frontier: the best remaining entry of the page at index `opened`, or a node if
 * `opened` is NOT_A_PAGE. */
struct frontier_item {
    rank rank;
    int64_t opened;
};

struct search {
    /* The axes and sets that task classes have needed so far. The index may have been built
     * when there were fewer. */
    struct index_layout wanted;
    struct map set_numbers; /* a class's node set -> the position of its copy in `wanted` */
    struct node_index *index;
    /* How many times a class needed an index that was not built. */
    uint64_t index_misses;
    bool cannot_index; /* some node has no capacity on an axis, so no index can be built */

    /* The remaining members describe the search in progress. */
    struct cluster *cluster;
    const struct task_class *class;
    size_t axes[MAX_AXES]; /* for each axis of the class, its number in the index */
    /* Bit masks: the sets that a node must be in, and the class's axes on which the request must
     * fit. */
    uint32_t sets, must_fit;
    uint64_t journal_position; /* how far the journal has been read */
    uint64_t cost;             /* the work done for the current choice */
    node_id answer;
    VEC(struct opened_page) opened;
    VEC(struct frontier_item) frontier; /* a heap */
    VEC(rank) parked;                   /* nodes that a relative filter or a hold rejects for now */
    bool failed;
};

static inline rank rank_of(int64_t total, node_id node)
{
    return (uint64_t)(total + 1) << 29 | (uint64_t)(MAX_NODES - 1 - node) << 5;
}

static inline node_id node_of(rank of)
{
    return MAX_NODES - 1 - (node_id)(of >> 5) % MAX_NODES;
}

static void push(struct search *s, struct frontier_item item)
{
    if (!item.rank || (s->failed |= !vec_reserve(&s->frontier, s->frontier.count + 1)))
        return;
    struct frontier_item *heap = s->frontier.at;
    size_t at = s->frontier.count++;
    for (; at && heap[(at - 1) / 2].rank < item.rank; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
}

static struct frontier_item pop(struct search *s)
{
    struct frontier_item *heap = s->frontier.at, first = heap[0];
    size_t at = 0, count = --s->frontier.count;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += heap[child + 1].rank > heap[child].rank;
        heap[at] = heap[child];
    }
    struct frontier_item last = heap[count];
    for (; at && heap[(at - 1) / 2].rank < last.rank; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = last;
    return first;
}

/* Adds the best remaining entry of an opened page to the frontier. */
static void push_best_of(struct search *s, int64_t opened)
{
    const rank *ranks = s->opened.at[opened].ranks;
    rank best[4] = {0};
    for (size_t i = 0; i < INDEX_FANOUT; i += 4)
#pragma GCC unroll 4
        for (size_t j = 0; j < 4; j++)
            best[j] = ranks[i + j] > best[j] ? ranks[i + j] : best[j];
    best[0] = best[0] > best[1] ? best[0] : best[1];
    best[2] = best[2] > best[3] ? best[2] : best[3];
    push(s, (struct frontier_item){best[0] > best[2] ? best[0] : best[2], opened});
}

/* Computes the range of usage on one axis for each entry of a page, with the task added. Clears
 * `open` for the entries where the task cannot fit. */
static void compute_ranges(const struct search *s, const struct index_page *page, size_t axis,
                           struct usage_ranges *restrict ranges, int32_t *restrict open)
{
    const float(*lows)[INDEX_FANOUT] = page->rows + 2 * s->axes[axis],
          (*highs)[INDEX_FANOUT] = page_highs(s->index, page) + 2 * s->axes[axis];
    const float margin = 3e-6F, request = (float)s->class->axes[axis].request;
    int32_t may_overflow = s->must_fit >> axis & 1 ? 0 : -1;
    for (size_t i = 0; i < INDEX_FANOUT; i++) {
        float least = lows[0][i] + request * lows[1][i], most = highs[0][i] + request * highs[1][i];
        open[i] &= may_overflow | -(least <= 1 + margin);
        ranges->low[axis][i] = (least < 1 ? least : 1) - margin;
        ranges->high[axis][i] = (most < 1 ? most : 1) + margin;
    }
}

/* Computes the bounds of a page's entries, and adds the best entry to the frontier. */
static void open_page(struct search *s, const struct index_page *page)
{
    if ((s->failed |= !vec_reserve(&s->opened, s->opened.count + 1)))
        return;
    const struct task_class *class = s->class;
    struct usage_ranges ranges;
    int32_t totals[INDEX_FANOUT] = {0}, open[INDEX_FANOUT], count = page->count;
    for (int32_t i = 0; i < INDEX_FANOUT; i++)
        open[i] = -((i < count) & ((page->sets[i] & s->sets) == s->sets));
    for (size_t axis = 0; axis < class->axis_count; axis++)
        compute_ranges(s, page, axis, &ranges, open);
    EACH_OF (const struct score, score, class->scores, class->score_count)
        if (score->bound)
            score->bound(score, &ranges, totals);
    struct opened_page *opened = &s->opened.at[s->opened.count++];
    opened->page = page;
    for (uint32_t i = 0; i < INDEX_FANOUT; i++)
        opened->ranks[i] = (rank_of(totals[i], page->first[i]) | i) & (uint64_t)(int64_t)open[i];
    push_best_of(s, (int64_t)s->opened.count - 1);
    s->cost += PAGE_COST;
}

/* Writes the real rank of each node, or 0 if a local filter rejects the node. */
static void rank_nodes(struct search *s, const node_id *nodes, size_t count, rank *ranks)
{
    struct node_block block = {s->cluster, nodes, 0, count};
    double scores[BLOCK_NODES];
    uint64_t feasible = task_class_filter(s->class, LOCAL_FILTERS, &block, bits_first(count));
    if (feasible)
        task_class_score(s->class, &block, scores);
    for (size_t i = 0; i < count; i++)
        ranks[i] = feasible & BIT(i) ? rank_of((int64_t)scores[i], nodes[i]) : 0;
    s->cost += NODE_COST + count;
}

/* Returns a bit for each node that no hold blocks and that passes the relative filters. */
static uint64_t passing_relative_filters(const struct search *s, const node_id *nodes, size_t count)
{
    uint64_t unblocked = 0;
    for (size_t i = 0; i < count; i++)
        unblocked |= (uint64_t)(!s->cluster->holders.count ||
                                !bits_has(s->cluster->cache.workspace->blocked, nodes[i]))
                     << i;
    return s->class->has_relative_filter
               ? task_class_filter(s->class, RELATIVE_FILTERS,
                                   &(struct node_block){s->cluster, nodes, 0, count}, unblocked)
               : unblocked;
}

/* Moves the best parked node that is no longer rejected to the frontier. It sets bit 0 of the
 * node's rank, to show that the node was parked. Returns false if there is no such node. */
static bool unpark(struct search *s)
{
    rank *parked = s->parked.at, *best = NULL;
    for (size_t first = 0, count; first < s->parked.count; first += count) {
        node_id nodes[BLOCK_NODES];
        count = s->parked.count - first < BLOCK_NODES ? s->parked.count - first : BLOCK_NODES;
        for (size_t i = 0; i < count; i++)
            nodes[i] = node_of(parked[first + i]);
        EACH_BIT (i, passing_relative_filters(s, nodes, count))
            best = !best || parked[first + i] > *best ? &parked[first + i] : best;
    }
    s->cost += PARKED_COST * s->parked.count;
    if (!best)
        return false;
    push(s, (struct frontier_item){*best | 1, NOT_A_PAGE});
    *best = parked[--s->parked.count];
    return true;
}

/* Prefetches what the next step will read, and what a bind would read. */
__attribute__((always_inline)) static inline void prefetch_next(const struct search *s)
{
    if (!s->frontier.count)
        return;
    struct frontier_item item = s->frontier.at[0];
    const struct index_page *page =
        item.opened == NOT_A_PAGE ? NULL : s->opened.at[item.opened].page;
    if (page && page->level) {
        page_prefetch(s->index, page->children->pages[item.rank % INDEX_FANOUT], page->level - 1U);
        return;
    }
    node_id node = node_of(item.rank);
    const struct amount *requests = s->class->spec->requests;
    EACH_AMOUNT (i, requests) {
        const struct resource *resource = s->cluster->resources.at[requests[i].resource];
        __builtin_prefetch(&resource->capacity[node]);
        __builtin_prefetch(&resource->used[node]);
    }
    __builtin_prefetch(&s->cluster->nodes[node]);
}

/* Processes the top of the frontier. Returns the best node if this step finds it, or else
 * NO_NODE. */
static node_id step(struct search *s)
{
    prefetch_next(s);
    struct frontier_item item = pop(s);
    size_t lane = item.rank % INDEX_FANOUT;
    if (item.opened != NOT_A_PAGE) {
        const struct index_page *page = s->opened.at[item.opened].page;
        s->opened.at[item.opened].ranks[lane] = 0;
        push_best_of(s, item.opened);
        if (page->level) {
            open_page(s, page->children->pages[lane]);
            return NO_NODE;
        }
    }
    node_id node = node_of(item.rank);
    rank own;
    rank_nodes(s, &node, 1, &own);
    if (own < item.rank - lane)
        push(s, (struct frontier_item){own, NOT_A_PAGE});
    else if (passing_relative_filters(s, &node, 1))
        return node;
    else
        s->failed |= !vec_push(&s->parked, own);
    if (item.opened == NOT_A_PAGE && lane) /* the node was parked, and has changed since */
        unpark(s);
    return NO_NODE;
}

/* Prepares to resume: puts the previous answer and all changed nodes back on the frontier. */
static void resume(struct search *s)
{
    struct journal *journal = &s->cluster->journal;
    if (s->answer != NO_NODE && (s->journal_position == journal->head ||
                                 journal_node(journal, s->journal_position) != s->answer))
        push(s, (struct frontier_item){rank_of(INT32_MAX, s->answer), NOT_A_PAGE});
    while (s->journal_position < journal->head) {
        node_id nodes[BLOCK_NODES];
        rank ranks[BLOCK_NODES];
        size_t count = journal_read(journal, &s->journal_position, nodes, BLOCK_NODES);
        rank_nodes(s, nodes, count, ranks);
        for (size_t i = 0; i < count; i++)
            push(s, (struct frontier_item){ranks[i], NOT_A_PAGE});
    }
    journal_bookmark(journal);
}

static bool all_nodes_have_capacity(const struct cluster *cluster, const int64_t *capacity)
{
    for (node_id block = 0; block < cluster->block_count; block++)
        EACH_BIT (i, cluster->present[block])
            if (!capacity[(size_t)block * BLOCK_NODES + i])
                return false;
    return true;
}

/* Returns the axis's position in the layout, and adds the axis if it is new. Returns MAX_AXES if
 * the layout is full. */
static size_t want_axis(struct index_layout *layout, struct usage_columns axis)
{
    size_t i = 0;
    while (i < layout->axis_count &&
           (layout->axes[i].capacity != axis.capacity || layout->axes[i].used != axis.used))
        i++;
    if (i == layout->axis_count && i < MAX_AXES)
        layout->axes[layout->axis_count++] = axis;
    return i;
}

/* Returns the set's position in the wanted layout, and adds a copy of the set if it is new. Returns
 * MAX_NODE_INDEX_SETS if the layout is full. */
static size_t want_set(struct search *s, const uint64_t *set)
{
    struct index_layout *layout = &s->wanted;
    const struct map_slot *known = map_find(&s->set_numbers, MAP_KEY(set));
    if (known)
        return (size_t)known->number;
    size_t i = 0, bytes = s->cluster->block_count * sizeof *set;
    while (i < layout->set_count && memcmp(layout->sets[i], set, bytes) != 0)
        i++;
    uint64_t *copy = i == layout->set_count && i < MAX_NODE_INDEX_SETS ? malloc(bytes) : NULL;
    if (copy)
        layout->sets[layout->set_count++] = memcpy(copy, set, bytes);
    i = i < layout->set_count ? i : MAX_NODE_INDEX_SETS;
    struct map_slot *slot = map_slot(&s->set_numbers, MAP_KEY(set));
    if (slot)
        slot->number = (int64_t)i;
    return i;
}

/* Finds or adds the class's axes and sets in the wanted layout. Returns false if an axis does not
 * fit. A set that does not fit is tested node by node instead. */
static bool map_to_layout(struct search *s, const struct task_class *class)
{
    s->sets = s->must_fit = 0;
    for (size_t axis = 0; axis < class->axis_count; axis++)
        if ((s->axes[axis] = want_axis(&s->wanted, class->axes[axis])) == MAX_AXES)
            return false;
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        size_t set = f->is_set ? want_set(s, f->state) : MAX_NODE_INDEX_SETS;
        s->sets |= (uint32_t)BIT(set);
        const struct resource *resource = f->is_request ? f->subject : NULL;
        for (size_t axis = 0; resource && axis < class->axis_count; axis++)
            s->must_fit |= (uint32_t)(class->axes[axis].used == resource->used &&
                                      class->axes[axis].capacity == resource->capacity &&
                                      class->axes[axis].request == f->amount)
                           << axis;
    }
    return true;
}

/* Returns whether the index exists and has all of the class's axes and sets. */
static bool index_covers(const struct search *s, const struct task_class *class)
{
    const struct node_index *index = s->index;
    for (size_t axis = 0; index && axis < class->axis_count; axis++)
        if (s->axes[axis] >= index->layout.axis_count)
            return false;
    return index && !((uint64_t)s->sets >> index->layout.set_count);
}

static void build_node_index(struct search *s)
{
    s->index_misses = 0;
    node_index_free(s->index);
    for (size_t axis = 0; axis < s->wanted.axis_count; axis++)
        s->cannot_index |= !all_nodes_have_capacity(s->cluster, s->wanted.axes[axis].capacity);
    s->index = s->cannot_index ? NULL : node_index_build(s->cluster, &s->wanted);
}

static bool begin(struct search *s, const struct task_class *class)
{
    s->class = NULL;
    if (s->cannot_index || !map_to_layout(s, class))
        return false;
    if (index_covers(s, class)
            ? !node_index_catch_up(s->cluster, s->index)
            : ++s->index_misses >= s->cluster->cache.search_thresholds.scans_before_index)
        build_node_index(s);
    if (!index_covers(s, class))
        return false;
    s->class = class;
    s->journal_position = s->cluster->journal.head;
    s->answer = NO_NODE;
    s->opened.count = s->frontier.count = s->parked.count = 0;
    s->failed = false;
    open_page(s, s->index->root);
    return true;
}

static bool can_resume(const struct search *s, const struct task_class *class)
{
    const struct node_index *index = s->index;
    const struct journal *journal = &s->cluster->journal;
    return s->class == class && index && journal->high_mark - index->position < JOURNAL_LENGTH / 2;
}

void search_forget_classes(struct search *search)
{
    if (!search)
        return;
    search->class = NULL;
    map_free(&search->set_numbers);
}

void search_free(struct search *search)
{
    if (!search)
        return;
    node_index_free(search->index);
    for (size_t i = 0; i < search->wanted.set_count; i++)
        free(search->wanted.sets[i]);
    map_free(&search->set_numbers);
    vec_free(&search->opened);
    vec_free(&search->frontier);
    vec_free(&search->parked);
    free(search);
}

bool search_best(struct cluster *cluster, struct task_class *class, node_id *out)
{
    struct cache *cache = &cluster->cache;
    const struct search_thresholds *thresholds = &cache->search_thresholds;
    uint64_t limit = (uint64_t)thresholds->max_cost_in_scans * cluster->node_count;
    if (!class->is_bounded || class->search_debt > limit ||
        cluster->node_count < thresholds->min_nodes)
        return false;
    struct search *s = cache->search = cache->search ? cache->search : calloc(1, sizeof *s);
    if (!s)
        return false;
    s->cluster = cluster;
    s->cost = 0;
    if (can_resume(s, class))
        resume(s);
    else if (!begin(s, class))
        return false;
    unpark(s);
    for (s->answer = NO_NODE;
         s->answer == NO_NODE && s->frontier.count && !s->failed && s->cost <= limit;)
        s->answer = step(s);
    class->search_debt += s->cost;
    class->search_debt -= class->search_debt < RANKING_COST ? class->search_debt : RANKING_COST;
    *out = s->answer;
    prefetch_next(s);
    bool is_finished = !s->failed && (s->answer != NO_NODE || !s->frontier.count);
    s->class = is_finished ? class : NULL;
    return is_finished;
}
