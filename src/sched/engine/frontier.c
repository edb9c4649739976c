/* Implements a frontier as a binary heap with one item for each opened page, so that opening a page
 * costs one push however many entries it has. */
#include "sched/engine/frontier.h"

static inline void sift_up(struct frontier_item *heap, size_t at, struct frontier_item item)
{
    for (; at && heap[(at - 1) / 2].rank < item.rank; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
}

static inline void push(struct frontier_pages *pages, struct frontier *frontier,
                        struct frontier_item item)
{
    if (!item.rank)
        return;
    if (vec_reserve(frontier, frontier->count + 1))
        sift_up(frontier->at, frontier->count++, item);
    else
        pages->failed = true;
}

/* Replaces the top with `item`, or removes the top if the item's rank is 0. The hole first moves
 * down to a leaf, which takes no branch that depends on the ranks. */
static inline void replace_top(struct frontier *frontier, struct frontier_item item)
{
    struct frontier_item *heap = frontier->at;
    if (!item.rank)
        item = heap[--frontier->count];
    size_t at = 0, child, count = frontier->count;
    for (; (child = 2 * at + 1) + 1 < count; at = child) {
        child += heap[child + 1].rank > heap[child].rank;
        heap[at] = heap[child];
    }
    if (child < count) {
        heap[at] = heap[child];
        at = child;
    }
    sift_up(heap, at, item);
}

void frontier_add_node(struct frontier_pages *pages, struct frontier *frontier, rank node)
{
    push(pages, frontier, (struct frontier_item){node, NOT_A_PAGE});
}

void frontier_add_page(struct frontier_pages *pages, struct frontier *frontier,
                       struct index_page *page, size_t plan)
{
    if ((pages->failed |= !vec_reserve(&pages->opened, pages->opened.count + 1)))
        return;
    const struct node_index *index = pages->index;
    size_t number = pages->opened.count++;
    struct opened_page *opened = &pages->opened.at[number];
    opened->prefetched = INDEX_FANOUT;
    opened->page = page;
    opened->plan = (uint32_t)plan;
    index->kernels->bound(&pages->plans.at[plan], (const index_row *)page->rows,
                          page_highs(index, page), page->lanes, opened->bounds);
    push(
        pages, frontier,
        (struct frontier_item){index->kernels->best(opened->bounds, page->first), (int64_t)number});
}

rank frontier_take(struct frontier_pages *pages, struct frontier *frontier)
{
    struct frontier_item item = frontier->at[0];
    if (item.opened == NOT_A_PAGE) {
        replace_top(frontier, (struct frontier_item){0});
        return item.rank;
    }
    const struct node_index *index = pages->index;
    struct opened_page *opened = &pages->opened.at[item.opened];
    struct index_page *page = opened->page;
    size_t lane = item.rank % INDEX_FANOUT;
    opened->bounds[lane] = NO_BOUND;
    replace_top(frontier, (struct frontier_item){index->kernels->best(opened->bounds, page->first),
                                                 item.opened});
    if (!page->level)
        return item.rank - lane;
    frontier_peek(pages, frontier);
    frontier_add_page(pages, frontier, page_children(index, page)->pages[lane], opened->plan);
    return 0;
}

node_id frontier_peek(const struct frontier_pages *pages, const struct frontier *frontier)
{
    if (!frontier->count)
        return NO_NODE;
    struct frontier_item item = frontier->at[0];
    struct opened_page *opened = item.opened == NOT_A_PAGE ? NULL : &pages->opened.at[item.opened];
    if (!opened || !opened->page->level)
        return rank_node(item.rank);
    if (opened->prefetched == item.rank % INDEX_FANOUT)
        return NO_NODE;
    opened->prefetched = item.rank % INDEX_FANOUT;
    struct index_page *page = opened->page;
    page_prefetch(pages->index, page_children(pages->index, page)->pages[opened->prefetched],
                  page->level - 1U, pages->index->cell_rows[page->cell]);
    return NO_NODE;
}
