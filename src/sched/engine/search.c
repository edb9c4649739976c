/* Best first: the frontier has pages of the atlas by the best that they could hold, and nodes by
 * what they have. A node that comes to the top, and is as good as it seemed, is the answer.
 *
 * The search stays open while one shape keeps asking. The atlas then stands still, and the nodes
 * that the journal names are judged again. Work is counted in what a pass spends on one node. */
#include "sched/engine/search.h"

#include "sched/engine/node_index.h"
#include "sched/engine/workspace.h"

enum {
    PAGE_WORK = 48,
    NODE_WORK = 40,
    PARKED_WORK = 2,
    RANKED_WORK = 800, /* of a choice that a ranking makes */
    NOT_A_PAGE = -1,
};

/* The total plus one, the node's id inverted, and a lane. The higher is the better; 0 is none. */
typedef uint64_t rank;

struct opened {
    const struct page *page;
    rank ranks[INDEX_FANOUT]; /* of the entries that are not yet taken */
};

struct lead {
    rank rank;
    int64_t opened;
};

struct search {
    struct index_layout
        wanted;             /* by the shapes so far; the atlas may have only the first of each */
    struct map set_numbers; /* a shape's set -> the place of its copy in the legend */
    struct node_index *node_index;
    uint64_t passes;
    bool is_barred; /* some node has none of an axis */

    /* Of the open one: */
    struct cluster *cluster;
    const struct task_class *class;
    size_t axes[MAX_AXES]; /* the atlas's, by the shape's */
    uint32_t sets, must_fit;
    uint64_t position, work;
    node_id answer;
    VEC(struct opened) opened;
    VEC(struct lead) frontier; /* a heap */
    VEC(rank) parked;          /* refused by a relative filter, or barred */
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

static void push(struct search *s, struct lead lead)
{
    if (!lead.rank || (s->failed |= !vec_reserve(&s->frontier, s->frontier.count + 1)))
        return;
    struct lead *heap = s->frontier.at;
    size_t at = s->frontier.count++;
    for (; at && heap[(at - 1) / 2].rank < lead.rank; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = lead;
}

static struct lead pop(struct search *s)
{
    struct lead *heap = s->frontier.at, first = heap[0];
    size_t at = 0, count = --s->frontier.count;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += heap[child + 1].rank > heap[child].rank;
        heap[at] = heap[child];
    }
    struct lead last = heap[count];
    for (; at && heap[(at - 1) / 2].rank < last.rank; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = last;
    return first;
}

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
    push(s, (struct lead){best[0] > best[2] ? best[0] : best[2], opened});
}

/* Clears `open` where the task cannot fit. */
static void span_axis(const struct search *s, const struct page *page, size_t axis,
                      struct usage_ranges *restrict spans, int32_t *restrict open)
{
    const float(*lows)[INDEX_FANOUT] = page->rows + 2 * s->axes[axis],
          (*highs)[INDEX_FANOUT] = page_highs(s->node_index, page) + 2 * s->axes[axis];
    const float margin = 3e-6F, extra = (float)s->class->axes[axis].request;
    int32_t may_overflow = s->must_fit >> axis & 1 ? 0 : -1;
    for (size_t i = 0; i < INDEX_FANOUT; i++) {
        float least = lows[0][i] + extra * lows[1][i], most = highs[0][i] + extra * highs[1][i];
        open[i] &= may_overflow | -(least <= 1 + margin);
        spans->low[axis][i] = (least < 1 ? least : 1) - margin;
        spans->high[axis][i] = (most < 1 ? most : 1) + margin;
    }
}

static void open_page(struct search *s, const struct page *page)
{
    if ((s->failed |= !vec_reserve(&s->opened, s->opened.count + 1)))
        return;
    const struct task_class *class = s->class;
    struct usage_ranges spans;
    int32_t totals[INDEX_FANOUT] = {0}, open[INDEX_FANOUT], count = page->count;
    for (int32_t i = 0; i < INDEX_FANOUT; i++)
        open[i] = -((i < count) & ((page->sets[i] & s->sets) == s->sets));
    for (size_t axis = 0; axis < class->axis_count; axis++)
        span_axis(s, page, axis, &spans, open);
    EACH_OF (const struct score, score, class->scores, class->score_count)
        if (score->bound)
            score->bound(score, &spans, totals);
    struct opened *opened = &s->opened.at[s->opened.count++];
    opened->page = page;
    for (uint32_t i = 0; i < INDEX_FANOUT; i++)
        opened->ranks[i] = (rank_of(totals[i], page->first[i]) | i) & (uint64_t)(int64_t)open[i];
    push_best_of(s, (int64_t)s->opened.count - 1);
    s->work += PAGE_WORK;
}

/* Writes 0 for those that a local filter refuses. */
static void judge(struct search *s, const node_id *nodes, size_t count, rank *ranks)
{
    struct node_block batch = {s->cluster, nodes, 0, count};
    double scores[BLOCK_NODES];
    uint64_t feasible = task_class_filter(s->class, LOCAL_FILTERS, &batch, bits_first(count));
    if (feasible)
        task_class_score(s->class, &batch, scores);
    for (size_t i = 0; i < count; i++)
        ranks[i] = feasible & BIT(i) ? rank_of((int64_t)scores[i], nodes[i]) : 0;
    s->work += NODE_WORK + count;
}

static uint64_t admitted(const struct search *s, const node_id *nodes, size_t count)
{
    uint64_t live = 0;
    for (size_t i = 0; i < count; i++)
        live |= (uint64_t)(!s->cluster->holders.count ||
                           !bits_has(s->cluster->cache.workspace->blocked, nodes[i]))
                << i;
    return s->class->has_relative_filter
               ? task_class_filter(s->class, RELATIVE_FILTERS,
                                   &(struct node_block){s->cluster, nodes, 0, count}, live)
               : live;
}

/* Moves the best parked node that would now be admitted to the frontier. False if there is none. */
static bool unpark(struct search *s)
{
    rank *parked = s->parked.at, *best = NULL;
    for (size_t first = 0, count; first < s->parked.count; first += count) {
        node_id nodes[BLOCK_NODES];
        count = s->parked.count - first < BLOCK_NODES ? s->parked.count - first : BLOCK_NODES;
        for (size_t i = 0; i < count; i++)
            nodes[i] = node_of(parked[first + i]);
        EACH_BIT (i, admitted(s, nodes, count))
            best = !best || parked[first + i] > *best ? &parked[first + i] : best;
    }
    s->work += PARKED_WORK * s->parked.count;
    if (!best)
        return false;
    push(s, (struct lead){*best | 1, NOT_A_PAGE});
    *best = parked[--s->parked.count];
    return true;
}

/* Starts to fetch what the next step will read, and what a bind would. */
__attribute__((always_inline)) static inline void look_ahead(const struct search *s)
{
    if (!s->frontier.count)
        return;
    struct lead lead = s->frontier.at[0];
    const struct page *page = lead.opened == NOT_A_PAGE ? NULL : s->opened.at[lead.opened].page;
    if (page && page->level) {
        page_prefetch(s->node_index, page->below->pages[lead.rank % INDEX_FANOUT],
                      page->level - 1U);
        return;
    }
    node_id node = node_of(lead.rank);
    const struct amount *requests = s->class->spec->requests;
    EACH_AMOUNT(i, requests)
    {
        const struct resource *resource = s->cluster->resources.at[requests[i].resource];
        __builtin_prefetch(&resource->capacity[node]);
        __builtin_prefetch(&resource->used[node]);
    }
    __builtin_prefetch(&s->cluster->nodes[node]);
}

/* Takes the top of the frontier. Returns NO_NODE unless that settles it. */
static node_id step(struct search *s)
{
    look_ahead(s);
    struct lead lead = pop(s);
    size_t lane = lead.rank % INDEX_FANOUT;
    if (lead.opened != NOT_A_PAGE) {
        const struct page *page = s->opened.at[lead.opened].page;
        s->opened.at[lead.opened].ranks[lane] = 0;
        push_best_of(s, lead.opened);
        if (page->level) {
            open_page(s, page->below->pages[lane]);
            return NO_NODE;
        }
    }
    node_id node = node_of(lead.rank);
    rank own;
    judge(s, &node, 1, &own);
    if (own < lead.rank - lane)
        push(s, (struct lead){own, NOT_A_PAGE});
    else if (admitted(s, &node, 1))
        return node;
    else
        s->failed |= !vec_push(&s->parked, own);
    if (lead.opened == NOT_A_PAGE && lane) /* it had been parked, and has changed since */
        unpark(s);
    return NO_NODE;
}

static void follow_journal(struct search *s)
{
    struct journal *journal = &s->cluster->journal;
    if (s->answer != NO_NODE &&
        (s->position == journal->head || journal_node(journal, s->position) != s->answer))
        push(s, (struct lead){rank_of(INT32_MAX, s->answer), NOT_A_PAGE});
    while (s->position < journal->head) {
        node_id nodes[BLOCK_NODES];
        rank ranks[BLOCK_NODES];
        size_t count = journal_read(journal, &s->position, nodes, BLOCK_NODES);
        judge(s, nodes, count, ranks);
        for (size_t i = 0; i < count; i++)
            push(s, (struct lead){ranks[i], NOT_A_PAGE});
    }
    journal_bookmark(journal);
}

static bool all_have_some(const struct cluster *cluster, const int64_t *capacity)
{
    for (node_id block = 0; block < cluster->block_count; block++)
        EACH_BIT (i, cluster->present[block])
            if (!capacity[(size_t)block * BLOCK_NODES + i])
                return false;
    return true;
}

/* Its place in the legend, which gains it if it is new. MAX_AXES if there is no room. */
static size_t want_axis(struct index_layout *legend, struct usage_columns axis)
{
    size_t i = 0;
    while (i < legend->axis_count &&
           (legend->axes[i].capacity != axis.capacity || legend->axes[i].used != axis.used))
        i++;
    if (i == legend->axis_count && i < MAX_AXES)
        legend->axes[legend->axis_count++] = axis;
    return i;
}

/* The same, with MAX_NODE_INDEX_SETS. */
static size_t want_set(struct search *s, const uint64_t *set)
{
    struct index_layout *legend = &s->wanted;
    const struct map_slot *known = map_find(&s->set_numbers, MAP_KEY(set));
    if (known)
        return (size_t)known->number;
    size_t i = 0, bytes = s->cluster->block_count * sizeof *set;
    while (i < legend->set_count && memcmp(legend->sets[i], set, bytes) != 0)
        i++;
    uint64_t *copy = i == legend->set_count && i < MAX_NODE_INDEX_SETS ? malloc(bytes) : NULL;
    if (copy)
        legend->sets[legend->set_count++] = memcpy(copy, set, bytes);
    i = i < legend->set_count ? i : MAX_NODE_INDEX_SETS;
    struct map_slot *slot = map_slot(&s->set_numbers, MAP_KEY(set));
    if (slot)
        slot->number = (int64_t)i;
    return i;
}

/* Finds the shape's axes and sets in the legend. A set that it has no room for is judged by node.
 */
static bool look_up(struct search *s, const struct task_class *class)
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

static bool node_index_suits(const struct search *s, const struct task_class *class)
{
    const struct node_index *node_index = s->node_index;
    for (size_t axis = 0; node_index && axis < class->axis_count; axis++)
        if (s->axes[axis] >= node_index->layout.axis_count)
            return false;
    return node_index && !((uint64_t)s->sets >> node_index->layout.set_count);
}

static void build_node_index(struct search *s)
{
    s->passes = 0;
    node_index_free(s->node_index);
    for (size_t axis = 0; axis < s->wanted.axis_count; axis++)
        s->is_barred |= !all_have_some(s->cluster, s->wanted.axes[axis].capacity);
    s->node_index = s->is_barred ? NULL : node_index_build(s->cluster, &s->wanted);
}

static bool begin(struct search *s, const struct task_class *class)
{
    s->class = NULL;
    if (s->is_barred || !look_up(s, class))
        return false;
    if (node_index_suits(s, class)
            ? !node_index_catch_up(s->cluster, s->node_index)
            : ++s->passes >= s->cluster->cache.search_thresholds.scans_before_index)
        build_node_index(s);
    if (!node_index_suits(s, class))
        return false;
    s->class = class;
    s->position = s->cluster->journal.head;
    s->answer = NO_NODE;
    s->opened.count = s->frontier.count = s->parked.count = 0;
    s->failed = false;
    open_page(s, s->node_index->root);
    return true;
}

static bool can_go_on(const struct search *s, const struct task_class *class)
{
    const struct node_index *node_index = s->node_index;
    const struct journal *journal = &s->cluster->journal;
    return s->class == class && node_index &&
           journal->high_mark - node_index->position < JOURNAL_LENGTH / 2;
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
    node_index_free(search->node_index);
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
    s->work = 0;
    if (can_go_on(s, class))
        follow_journal(s);
    else if (!begin(s, class))
        return false;
    unpark(s);
    for (s->answer = NO_NODE;
         s->answer == NO_NODE && s->frontier.count && !s->failed && s->work <= limit;)
        s->answer = step(s);
    class->search_debt += s->work;
    class->search_debt -= class->search_debt < RANKED_WORK ? class->search_debt : RANKED_WORK;
    *out = s->answer;
    look_ahead(s);
    bool is_settled = !s->failed && (s->answer != NO_NODE || !s->frontier.count);
    s->class = is_settled ? class : NULL;
    return is_settled;
}
