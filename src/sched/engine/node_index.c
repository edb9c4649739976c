/* A B-tree along a Z-order curve. Entries are in no order within a page, and a page is freed only
 * when it is empty: nodes move on in crowds, so thin pages soon are. */
#include "sched/engine/node_index.h"

#include "base/core/mix.h"

#include <math.h>

enum {
    BATCH = 16,     /* nodes whose moves wait for memory together */
    SIZE_STEP = 20, /* of a float's bits: sizes within an eighth share a part of the curve */
    SHARE_STEPS = 4095,
    MOST_STALE = 256,    /* pages, so that they are mended while they are at hand */
    LEAST_MEAN_LEAF = 6, /* nodes; with fewer, it is built again */
};

struct entry {
    uint64_t key;
    struct page *page; /* NULL for a node */
    node_id first;
    uint32_t sets;
    float values[4 * MAX_AXES];
};

static size_t rows_at(const struct node_index *node_index, unsigned level)
{
    return node_index->layout.axis_count * (level ? 4 : 2);
}

static size_t page_bytes(const struct node_index *node_index, unsigned level)
{
    return sizeof(struct page) + rows_at(node_index, level) * sizeof(float[INDEX_FANOUT]) +
           (level ? sizeof(struct index_children) : 0);
}

static struct page *page_create(struct node_index *node_index, unsigned level)
{
    struct page *page = calloc(1, page_bytes(node_index, level));
    if (!page)
        return NULL;
    page->level = (uint8_t)level;
    page->below =
        level ? (struct index_children *)(void *)(page->rows + rows_at(node_index, level)) : NULL;
    node_index->leaf_count += !level;
    return page;
}

static void page_free(struct node_index *node_index, struct page *page)
{
    for (size_t i = 0; page->level && i < page->count; i++)
        page_free(node_index, page->below->pages[i]);
    node_index->leaf_count -= !page->level;
    free(page);
}

void node_index_free(struct node_index *node_index)
{
    if (!node_index)
        return;
    free(node_index->shares);
    if (node_index->root)
        page_free(node_index, node_index->root);
    free(node_index->leaf_of);
    vec_free(&node_index->stale);
    free(node_index);
}

/* Its 12 bits, with a 0 before each. */
static uint64_t spaced(float share)
{
    uint64_t bits = (uint64_t)((share < 1 ? share : 1) * SHARE_STEPS);
    bits = (bits | bits << 8) & 0x00ff00ff;
    bits = (bits | bits << 4) & 0x0f0f0f0f;
    bits = (bits | bits << 2) & 0x33333333;
    return (bits | bits << 1) & 0x55555555;
}

/* A node's kind, then its shares of the first two axes, then its id. */
static uint64_t key_of(const struct node_index *node_index, const struct entry *node)
{
    uint64_t kind = node->sets, curve = 0;
    for (size_t axis = 0; axis < 2 && axis < node_index->layout.axis_count; axis++) {
        uint32_t unit;
        memcpy(&unit, &node->values[2 * axis + 1], sizeof unit);
        kind = kind << 12 | (unit + (1U << (SIZE_STEP - 1))) >> SIZE_STEP;
        curve = curve << 1 | spaced(node->values[2 * axis]);
    }
    return mix(1, kind) << 48 | curve << 24 | node->first;
}

static inline float share_of(struct usage_columns axis, node_id node)
{
    return (float)axis.used[node] / (float)axis.capacity[node];
}

static void describe(struct node_index *node_index, node_id node, struct entry *out)
{
    const struct index_layout *legend = &node_index->layout;
    *out = (struct entry){.first = node};
    for (size_t i = 0; i < legend->set_count; i++)
        out->sets |= (uint32_t)bits_has(legend->sets[i], node) << i;
    for (size_t axis = 0; axis < legend->axis_count; axis++) {
        out->values[2 * axis] = share_of(legend->axes[axis], node);
        out->values[2 * axis + 1] = 1 / (float)legend->axes[axis].capacity[node];
        node_index->shares[node * legend->axis_count + axis] = out->values[2 * axis];
    }
    out->key = key_of(node_index, out);
}

/* A node's key is left out. */
static void get(const struct node_index *node_index, const struct page *page, size_t lane,
                struct entry *out)
{
    out->key = page->level ? page->below->keys[lane] : 0;
    out->page = page->level ? page->below->pages[lane] : NULL;
    out->first = page->first[lane];
    out->sets = page->sets[lane];
    for (size_t row = 0, rows = rows_at(node_index, page->level); row < rows; row++)
        out->values[row] = page->rows[row][lane];
}

static void put(struct node_index *node_index, struct page *page, size_t lane,
                const struct entry *entry)
{
    page->first[lane] = entry->first;
    page->sets[lane] = entry->sets;
    for (size_t row = 0, rows = rows_at(node_index, page->level); row < rows; row++)
        page->rows[row][lane] = entry->values[row];
    if (!entry->page) {
        node_index->leaf_of[entry->first] = page;
        return;
    }
    page->below->keys[lane] = entry->key;
    page->below->pages[lane] = entry->page;
    entry->page->parent = page;
    entry->page->lane = (uint8_t)lane;
}

/* Of the first `count`, negated if `sign` is -1. */
static inline float lowest_of(const float *row, int count, float sign)
{
    typedef float four __attribute__((vector_size(16)));
    typedef int32_t flags __attribute__((vector_size(16)));
    four least = (four){0} + sign * row[0];
    for (int i = 0; i < count; i += 4) {
        four next;
        memcpy(&next, row + i, sizeof next);
        next *= sign;
        flags lower = (next < least) & ((flags){0, 1, 2, 3} < count - i);
        least = (four)(((flags)next & lower) | ((flags)least & ~lower));
    }
    float a = least[0] < least[1] ? least[0] : least[1],
          b = least[2] < least[3] ? least[2] : least[3];
    return a < b ? a : b;
}

/* Writes the page's entry in its parent. */
static void summarize(const struct node_index *node_index, const struct page *page)
{
    struct page *parent = page->parent;
    node_id first = NO_NODE;
    uint32_t sets = 0;
    for (size_t i = 0; i < page->count; i++) {
        first = page->first[i] < first ? page->first[i] : first;
        sets |= page->sets[i];
    }
    parent->first[page->lane] = first;
    parent->sets[page->lane] = sets;
    for (size_t row = 0, rows = rows_at(node_index, 0); row < rows; row++) {
        parent->rows[row][page->lane] = lowest_of(page->rows[row], page->count, 1);
        parent->rows[rows + row][page->lane] =
            -lowest_of(page_highs(node_index, page)[row], page->count, -1);
    }
}

static bool outdate(struct node_index *node_index, struct page *page)
{
    if (page->is_stale)
        return true;
    page->is_stale = true;
    return vec_push(&node_index->stale, page);
}

static int by_key(const void *a, const void *b)
{
    return ORDER(((const struct entry *)a)->key, ((const struct entry *)b)->key);
}

/* Near the middle, where the curve makes its longest jump. */
static size_t place_to_cut(const struct entry *sorted)
{
    size_t cut = INDEX_FANOUT / 2;
    for (size_t i = INDEX_FANOUT / 4; i <= INDEX_FANOUT * 3 / 4; i++)
        if (bits_needed(sorted[i - 1].key ^ sorted[i].key) >
            bits_needed(sorted[cut - 1].key ^ sorted[cut].key))
            cut = i;
    return cut;
}

static bool grow_upwards(struct node_index *node_index)
{
    struct page *root = page_create(node_index, node_index->root->level + 1U);
    if (!root)
        return false;
    put(node_index, root, root->count++, &(struct entry){0, node_index->root});
    node_index->root = root;
    return true;
}

/* Of a full page. */
static bool split(struct node_index *node_index, struct page *page)
{
    if (page->parent ? page->parent->count == INDEX_FANOUT && !split(node_index, page->parent)
                     : !grow_upwards(node_index))
        return false;
    struct page *upper = page_create(node_index, page->level);
    if (!upper)
        return false;
    struct entry all[INDEX_FANOUT] = {0};
    for (size_t i = 0; i < INDEX_FANOUT; i++) {
        get(node_index, page, i, &all[i]);
        all[i].key = page->level ? all[i].key : key_of(node_index, &all[i]);
    }
    qsort(all, INDEX_FANOUT, sizeof *all, by_key);
    size_t cut = place_to_cut(all);
    page->count = 0;
    for (size_t i = 0; i < INDEX_FANOUT; i++) {
        struct page *half = i < cut ? page : upper;
        put(node_index, half, half->count++, &all[i]);
    }
    uint64_t key = all[cut].key;
    if (!page->level)
        key &= ~bits_first(bits_needed((all[cut - 1].key ^ key) >> 1));
    put(node_index, page->parent, page->parent->count++, &(struct entry){key, upper});
    return outdate(node_index, page) && outdate(node_index, upper);
}

/* The last that begins at or before `key`; if there is none, the first. */
static struct page *child_for(const struct page *page, uint64_t key)
{
    const uint64_t *keys = page->below->keys;
    uint64_t nearest = key - keys[0];
    size_t lane = 0;
    for (size_t i = 1; i < page->count; i++) {
        lane = key - keys[i] < nearest ? i : lane;
        nearest = key - keys[i] < nearest ? key - keys[i] : nearest;
    }
    for (size_t i = 0; keys[lane] > key && i < page->count; i++)
        lane = keys[i] < keys[lane] ? i : lane;
    return page->below->pages[lane];
}

/* A page whose keys begin too late takes over those of the one that has gone. */
static void begin_at(struct page *page, uint64_t key)
{
    for (; page->parent && page->parent->below->keys[page->lane] > key; page = child_for(page, 0)) {
        page->parent->below->keys[page->lane] = key;
        if (!page->level || !page->count)
            return;
    }
}

static void take_out(struct node_index *node_index, struct page *page, size_t lane)
{
    struct entry last = {0};
    get(node_index, page, --page->count, &last);
    if (lane != page->count)
        put(node_index, page, lane, &last);
}

/* Mends the entries of stale pages and of those above them, and frees the empty ones. */
static bool settle(struct node_index *node_index)
{
    bool ok = true;
    for (size_t i = 0; ok && i < node_index->stale.count; i++) {
        struct page *page = node_index->stale.at[i], *parent = page->parent;
        page->is_stale = false;
        if (!parent)
            continue;
        if (page->count) {
            summarize(node_index, page);
        } else {
            uint64_t key = parent->below->keys[page->lane];
            take_out(node_index, parent, page->lane);
            page_free(node_index, page);
            if (parent->count)
                begin_at(child_for(parent, key), key);
        }
        ok = outdate(node_index, parent);
    }
    node_index->stale.count = 0;
    return ok;
}

static bool remove_node(struct node_index *node_index, node_id node)
{
    struct page *leaf = node_index->leaf_of[node];
    size_t lane = 0;
    while (leaf->first[lane] != node)
        lane++;
    take_out(node_index, leaf, lane);
    return outdate(node_index, leaf);
}

/* `leaf` is where it belonged, before the rest of its batch came. */
static bool add_node(struct node_index *node_index, const struct entry *node, struct page *leaf)
{
    while (leaf->count == INDEX_FANOUT) {
        if (!split(node_index, leaf))
            return false;
        leaf = child_for(leaf->parent, node->key);
    }
    put(node_index, leaf, leaf->count++, node);
    return outdate(node_index, leaf);
}

/* They are found without a look at the page. */
__attribute__((always_inline)) static inline void
branches_prefetch(const struct node_index *node_index, const struct page *page)
{
    __builtin_prefetch(page);
    for (size_t at = 0; at <= sizeof(struct index_children); at += 64)
        __builtin_prefetch((const char *)(page->rows + rows_at(node_index, 1)) + at);
}

/* Each step is taken for all of them at once, so that their cache misses overlap. */
static bool file_nodes(struct node_index *node_index, const node_id *nodes, size_t count)
{
    struct entry entries[BATCH];
    struct page *pages[BATCH];
    for (size_t i = 0; i < count; i++) {
        describe(node_index, nodes[i], &entries[i]);
        pages[i] = node_index->root;
        if (node_index->leaf_of[nodes[i]])
            page_prefetch(node_index, node_index->leaf_of[nodes[i]], 0);
    }
    for (unsigned level = node_index->root->level; level; level--) {
        for (size_t i = 0; i < count; i++) {
            pages[i] = child_for(pages[i], entries[i].key);
            if (level > 1)
                branches_prefetch(node_index, pages[i]);
            else
                page_prefetch(node_index, pages[i], 0);
        }
    }
    size_t leaves = node_index->leaf_count;
    for (size_t i = 0; i < count; i++) {
        for (pages[i] = leaves == node_index->leaf_count || !node_index->root->level
                            ? pages[i]
                            : pages[i]->parent;
             pages[i]->level;)
            pages[i] = child_for(pages[i], entries[i].key);
        if ((node_index->leaf_of[nodes[i]] && !remove_node(node_index, nodes[i])) ||
            !add_node(node_index, &entries[i], pages[i]))
            return false;
    }
    return true;
}

static bool is_as_filed(const struct node_index *node_index, node_id node)
{
    const struct index_layout *legend = &node_index->layout;
    for (size_t axis = 0; axis < legend->axis_count; axis++)
        if (node_index->shares[node * legend->axis_count + axis] !=
            share_of(legend->axes[axis], node))
            return false;
    return node_index->leaf_of[node];
}

static bool file_all_that_changed(const struct cluster *cluster, struct node_index *node_index)
{
    node_id nodes[BATCH];
    size_t count = 0;
    for (node_id block = 0; block < cluster->block_count; block++) {
        EACH_BIT (lane, cluster->present[block]) {
            nodes[count] = block * BLOCK_NODES + (node_id)lane;
            if (is_as_filed(node_index, nodes[count]) || ++count < BATCH)
                continue;
            if (!file_nodes(node_index, nodes, count))
                return false;
            count = 0;
        }
    }
    return file_nodes(node_index, nodes, count);
}

struct node_index *node_index_build(struct cluster *cluster, const struct index_layout *legend)
{
    struct node_index *node_index = calloc(1, sizeof *node_index);
    if (!node_index)
        return NULL;
    *node_index = (struct node_index){*legend, journal_bookmark(&cluster->journal)};
    node_index->leaf_of = calloc(cluster_slot_count(cluster), sizeof(struct page *));
    node_index->shares =
        calloc(cluster_slot_count(cluster), legend->axis_count * sizeof *node_index->shares);
    node_index->root = page_create(node_index, 0);
    if (node_index->leaf_of && node_index->shares && node_index->root &&
        file_all_that_changed(cluster, node_index) && settle(node_index))
        return node_index;
    node_index_free(node_index);
    return NULL;
}

bool node_index_catch_up(struct cluster *cluster, struct node_index *node_index)
{
    struct journal *journal = &cluster->journal;
    bool is_near = journal_reaches(journal, node_index->position),
         ok = is_near || file_all_that_changed(cluster, node_index);
    while (ok && is_near && node_index->position < journal->head) {
        node_id nodes[BATCH];
        size_t count = journal_read(journal, &node_index->position, nodes, BATCH);
        ok = file_nodes(node_index, nodes, count) &&
             (node_index->stale.count < MOST_STALE || settle(node_index));
    }
    node_index->position = journal_bookmark(journal);
    return ok && settle(node_index) &&
           node_index->leaf_count <= cluster->node_count / LEAST_MEAN_LEAF + INDEX_FANOUT;
}
