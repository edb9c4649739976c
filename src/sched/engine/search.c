/* Best first: the frontier has pages of the atlas by the best that they could hold, and nodes by
 * what they have. A node that comes to the top, and is as good as it seemed, is the answer.
 *
 * The search stays open while one shape keeps asking. The atlas then stands still, and the nodes
 * that the journal names are judged again. Work is counted in what a pass spends on one node. */
#include "sched/engine/search.h"

#include "sched/engine/atlas.h"
#include "sched/engine/workspace.h"

enum {
    PAGE_WORK = 48,
    NODE_WORK = 40,
    PARKED_WORK = 2,
    RANKED_WORK = 800,     /* of a choice that a ranking makes */
    PASSES_FOR_ATLAS = 48, /* it is built once that many have been made for want of it */
    NOT_A_PAGE = -1,
};

/* The total plus one, the node's id inverted, and a lane. The higher is the better; 0 is none. */
typedef uint64_t rank;

struct opened {
    const struct page *page;
    rank ranks[SPAN_LANES]; /* of the entries that are not yet taken */
};

struct lead {
    rank rank;
    int64_t opened;
};

struct search {
    struct legend wanted;   /* by the shapes so far; the atlas may have only the first of each */
    struct map set_numbers; /* a shape's set -> the place of its copy in the legend */
    struct atlas *atlas;
    uint64_t passes;
    bool is_barred; /* some node has none of an axis */

    /* Of the open one: */
    struct cluster *cluster;
    const struct shape *shape;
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
    for (size_t i = 0; i < SPAN_LANES; i += 4)
#pragma GCC unroll 4
        for (size_t j = 0; j < 4; j++)
            best[j] = ranks[i + j] > best[j] ? ranks[i + j] : best[j];
    best[0] = best[0] > best[1] ? best[0] : best[1];
    best[2] = best[2] > best[3] ? best[2] : best[3];
    push(s, (struct lead){best[0] > best[2] ? best[0] : best[2], opened});
}

/* Clears `open` where the task cannot fit. */
static void span_axis(const struct search *s, const struct page *page, size_t axis,
                      struct spans *restrict spans, int32_t *restrict open)
{
    const float(*lows)[SPAN_LANES] = page->rows + 2 * s->axes[axis],
          (*highs)[SPAN_LANES] = page_highs(s->atlas, page) + 2 * s->axes[axis];
    const float margin = 3e-6F, extra = (float)s->shape->axes[axis].extra;
    int32_t may_overflow = s->must_fit >> axis & 1 ? 0 : -1;
    for (size_t i = 0; i < SPAN_LANES; i++) {
        float least = lows[0][i] + extra * lows[1][i], most = highs[0][i] + extra * highs[1][i];
        open[i] &= may_overflow | -(least <= 1 + margin);
        spans->least[axis][i] = (least < 1 ? least : 1) - margin;
        spans->most[axis][i] = (most < 1 ? most : 1) + margin;
    }
}

static void open_page(struct search *s, const struct page *page)
{
    if ((s->failed |= !vec_reserve(&s->opened, s->opened.count + 1)))
        return;
    const struct shape *shape = s->shape;
    struct spans spans;
    int32_t totals[SPAN_LANES] = {0}, open[SPAN_LANES], count = page->count;
    for (int32_t i = 0; i < SPAN_LANES; i++)
        open[i] = -((i < count) & ((page->sets[i] & s->sets) == s->sets));
    for (size_t axis = 0; axis < shape->axis_count; axis++)
        span_axis(s, page, axis, &spans, open);
    EACH_OF (const struct score, score, shape->scores, shape->score_count)
        if (score->bound)
            score->bound(score, &spans, totals);
    struct opened *opened = &s->opened.at[s->opened.count++];
    opened->page = page;
    for (uint32_t i = 0; i < SPAN_LANES; i++)
        opened->ranks[i] = (rank_of(totals[i], page->first[i]) | i) & (uint64_t)(int64_t)open[i];
    push_best_of(s, (int64_t)s->opened.count - 1);
    s->work += PAGE_WORK;
}

/* Writes 0 for those that a local filter refuses. */
static void judge(struct search *s, const node_id *nodes, size_t count, rank *ranks)
{
    struct batch batch = {s->cluster, nodes, 0, count};
    double scores[BLOCK_NODES];
    uint64_t feasible = shape_filter(s->shape, LOCAL_STEPS, &batch, bits_first(count));
    if (feasible)
        shape_score(s->shape, &batch, scores);
    for (size_t i = 0; i < count; i++)
        ranks[i] = feasible & BIT(i) ? rank_of((int64_t)scores[i], nodes[i]) : 0;
    s->work += NODE_WORK + count;
}

static uint64_t admitted(const struct search *s, const node_id *nodes, size_t count)
{
    uint64_t live = 0;
    for (size_t i = 0; i < count; i++)
        live |= (uint64_t)(!s->cluster->holders.count ||
                           !bits_has(s->cluster->cache.workspace->barred, nodes[i]))
                << i;
    return s->shape->has_relative_filter
               ? shape_filter(s->shape, RELATIVE_STEPS,
                              &(struct batch){s->cluster, nodes, 0, count}, live)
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
        page_prefetch(s->atlas, page->below->pages[lead.rank % SPAN_LANES], page->level - 1U);
        return;
    }
    node_id node = node_of(lead.rank);
    const struct amount *requests = s->shape->spec->requests;
    EACH_VALUE (i, requests) {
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
    size_t lane = lead.rank % SPAN_LANES;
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
static size_t want_axis(struct legend *legend, struct usage axis)
{
    size_t i = 0;
    while (i < legend->axis_count &&
           (legend->axes[i].capacity != axis.capacity || legend->axes[i].used != axis.used))
        i++;
    if (i == legend->axis_count && i < MAX_AXES)
        legend->axes[legend->axis_count++] = axis;
    return i;
}

/* The same, with MAX_ATLAS_SETS. */
static size_t want_set(struct search *s, const uint64_t *set)
{
    struct legend *legend = &s->wanted;
    const struct map_slot *known = map_find(&s->set_numbers, MAP_KEY(set));
    if (known)
        return (size_t)known->number;
    size_t i = 0, bytes = s->cluster->block_count * sizeof *set;
    while (i < legend->set_count && memcmp(legend->sets[i], set, bytes) != 0)
        i++;
    uint64_t *copy = i == legend->set_count && i < MAX_ATLAS_SETS ? malloc(bytes) : NULL;
    if (copy)
        legend->sets[legend->set_count++] = memcpy(copy, set, bytes);
    i = i < legend->set_count ? i : MAX_ATLAS_SETS;
    struct map_slot *slot = map_slot(&s->set_numbers, MAP_KEY(set));
    if (slot)
        slot->number = (int64_t)i;
    return i;
}

/* Finds the shape's axes and sets in the legend. A set that it has no room for is judged by node.
 */
static bool look_up(struct search *s, const struct shape *shape)
{
    s->sets = s->must_fit = 0;
    for (size_t axis = 0; axis < shape->axis_count; axis++)
        if ((s->axes[axis] = want_axis(&s->wanted, shape->axes[axis])) == MAX_AXES)
            return false;
    EACH_OF (const struct filter, f, shape->filters, shape->filter_count) {
        size_t set = f->is_set ? want_set(s, f->state) : MAX_ATLAS_SETS;
        s->sets |= (uint32_t)BIT(set);
        const struct resource *resource = f->is_request ? f->subject : NULL;
        for (size_t axis = 0; resource && axis < shape->axis_count; axis++)
            s->must_fit |= (uint32_t)(shape->axes[axis].used == resource->used &&
                                      shape->axes[axis].capacity == resource->capacity &&
                                      shape->axes[axis].extra == f->amount)
                           << axis;
    }
    return true;
}

static bool atlas_suits(const struct search *s, const struct shape *shape)
{
    const struct atlas *atlas = s->atlas;
    for (size_t axis = 0; atlas && axis < shape->axis_count; axis++)
        if (s->axes[axis] >= atlas->legend.axis_count)
            return false;
    return atlas && !((uint64_t)s->sets >> atlas->legend.set_count);
}

static void build_atlas(struct search *s)
{
    s->passes = 0;
    atlas_free(s->atlas);
    for (size_t axis = 0; axis < s->wanted.axis_count; axis++)
        s->is_barred |= !all_have_some(s->cluster, s->wanted.axes[axis].capacity);
    s->atlas = s->is_barred ? NULL : atlas_build(s->cluster, &s->wanted);
}

static bool begin(struct search *s, const struct shape *shape)
{
    s->shape = NULL;
    if (s->is_barred || !look_up(s, shape))
        return false;
    if (atlas_suits(s, shape)
            ? !atlas_catch_up(s->cluster, s->atlas)
            : ++s->passes >= PASSES_FOR_ATLAS || s->cluster->cache.always_searches)
        build_atlas(s);
    if (!atlas_suits(s, shape))
        return false;
    s->shape = shape;
    s->position = s->cluster->journal.head;
    s->answer = NO_NODE;
    s->opened.count = s->frontier.count = s->parked.count = 0;
    s->failed = false;
    open_page(s, s->atlas->root);
    return true;
}

static bool can_go_on(const struct search *s, const struct shape *shape)
{
    const struct atlas *atlas = s->atlas;
    const struct journal *journal = &s->cluster->journal;
    return s->shape == shape && atlas && journal->high_mark - atlas->position < JOURNAL_LENGTH / 2;
}

void search_forget_shapes(struct search *search)
{
    if (!search)
        return;
    search->shape = NULL;
    map_free(&search->set_numbers);
}

void search_free(struct search *search)
{
    if (!search)
        return;
    atlas_free(search->atlas);
    for (size_t i = 0; i < search->wanted.set_count; i++)
        free(search->wanted.sets[i]);
    map_free(&search->set_numbers);
    vec_free(&search->opened);
    vec_free(&search->frontier);
    vec_free(&search->parked);
    free(search);
}

bool search_best(struct cluster *cluster, struct shape *shape, node_id *out)
{
    struct cache *cache = &cluster->cache;
    uint64_t limit = cache->always_searches ? UINT64_MAX : 2 * (uint64_t)cluster->node_count;
    if (!shape->is_bounded || shape->search_debt > limit ||
        (cluster->node_count < SEARCH_FROM_NODES && !cache->always_searches))
        return false;
    struct search *s = cache->search = cache->search ? cache->search : calloc(1, sizeof *s);
    if (!s)
        return false;
    s->cluster = cluster;
    s->work = 0;
    if (can_go_on(s, shape))
        follow_journal(s);
    else if (!begin(s, shape))
        return false;
    unpark(s);
    for (s->answer = NO_NODE;
         s->answer == NO_NODE && s->frontier.count && !s->failed && s->work <= limit;)
        s->answer = step(s);
    shape->search_debt += s->work;
    shape->search_debt -= shape->search_debt < RANKED_WORK ? shape->search_debt : RANKED_WORK;
    *out = s->answer;
    look_ahead(s);
    bool is_settled = !s->failed && (s->answer != NO_NODE || !s->frontier.count);
    s->shape = is_settled ? shape : NULL;
    return is_settled;
}
