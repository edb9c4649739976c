/* A B-tree along a Z-order curve. Entries are in no order within a page, and a page is freed only
 * when it is empty: nodes move on in crowds, so thin pages soon are. */
#include "sched/engine/atlas.h"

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

static size_t rows_at(const struct atlas *atlas, unsigned level)
{
    return atlas->legend.axis_count * (level ? 4 : 2);
}

static size_t page_bytes(const struct atlas *atlas, unsigned level)
{
    return sizeof(struct page) + rows_at(atlas, level) * sizeof(float[SPAN_LANES]) +
           (level ? sizeof(struct branches) : 0);
}

static struct page *page_create(struct atlas *atlas, unsigned level)
{
    struct page *page = calloc(1, page_bytes(atlas, level));
    if (!page)
        return NULL;
    page->level = (uint8_t)level;
    page->below = level ? (struct branches *)(void *)(page->rows + rows_at(atlas, level)) : NULL;
    atlas->leaf_count += !level;
    return page;
}

static void page_free(struct atlas *atlas, struct page *page)
{
    for (size_t i = 0; page->level && i < page->count; i++)
        page_free(atlas, page->below->pages[i]);
    atlas->leaf_count -= !page->level;
    free(page);
}

void atlas_free(struct atlas *atlas)
{
    if (!atlas)
        return;
    free(atlas->shares);
    if (atlas->root)
        page_free(atlas, atlas->root);
    free(atlas->leaf_of);
    vec_free(&atlas->stale);
    free(atlas);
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
static uint64_t key_of(const struct atlas *atlas, const struct entry *node)
{
    uint64_t kind = node->sets, curve = 0;
    for (size_t axis = 0; axis < 2 && axis < atlas->legend.axis_count; axis++) {
        uint32_t unit;
        memcpy(&unit, &node->values[2 * axis + 1], sizeof unit);
        kind = kind << 12 | (unit + (1U << (SIZE_STEP - 1))) >> SIZE_STEP;
        curve = curve << 1 | spaced(node->values[2 * axis]);
    }
    return mix(1, kind) << 48 | curve << 24 | node->first;
}

static inline float share_of(struct usage axis, node_id node)
{
    return (float)axis.used[node] / (float)axis.capacity[node];
}

static void describe(struct atlas *atlas, node_id node, struct entry *out)
{
    const struct legend *legend = &atlas->legend;
    *out = (struct entry){.first = node};
    for (size_t i = 0; i < legend->set_count; i++)
        out->sets |= (uint32_t)bits_has(legend->sets[i], node) << i;
    for (size_t axis = 0; axis < legend->axis_count; axis++) {
        out->values[2 * axis] = share_of(legend->axes[axis], node);
        out->values[2 * axis + 1] = 1 / (float)legend->axes[axis].capacity[node];
        atlas->shares[node * legend->axis_count + axis] = out->values[2 * axis];
    }
    out->key = key_of(atlas, out);
}

/* A node's key is left out. */
static void get(const struct atlas *atlas, const struct page *page, size_t lane, struct entry *out)
{
    out->key = page->level ? page->below->keys[lane] : 0;
    out->page = page->level ? page->below->pages[lane] : NULL;
    out->first = page->first[lane];
    out->sets = page->sets[lane];
    for (size_t row = 0, rows = rows_at(atlas, page->level); row < rows; row++)
        out->values[row] = page->rows[row][lane];
}

static void put(struct atlas *atlas, struct page *page, size_t lane, const struct entry *entry)
{
    page->first[lane] = entry->first;
    page->sets[lane] = entry->sets;
    for (size_t row = 0, rows = rows_at(atlas, page->level); row < rows; row++)
        page->rows[row][lane] = entry->values[row];
    if (!entry->page) {
        atlas->leaf_of[entry->first] = page;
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
static void summarize(const struct atlas *atlas, const struct page *page)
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
    for (size_t row = 0, rows = rows_at(atlas, 0); row < rows; row++) {
        parent->rows[row][page->lane] = lowest_of(page->rows[row], page->count, 1);
        parent->rows[rows + row][page->lane] =
            -lowest_of(page_highs(atlas, page)[row], page->count, -1);
    }
}

static bool outdate(struct atlas *atlas, struct page *page)
{
    if (page->is_stale)
        return true;
    page->is_stale = true;
    return vec_push(&atlas->stale, page);
}

static int by_key(const void *a, const void *b)
{
    return ORDER(((const struct entry *)a)->key, ((const struct entry *)b)->key);
}

/* Near the middle, where the curve makes its longest jump. */
static size_t place_to_cut(const struct entry *sorted)
{
    size_t cut = SPAN_LANES / 2;
    for (size_t i = SPAN_LANES / 4; i <= SPAN_LANES * 3 / 4; i++)
        if (bits_needed(sorted[i - 1].key ^ sorted[i].key) >
            bits_needed(sorted[cut - 1].key ^ sorted[cut].key))
            cut = i;
    return cut;
}

static bool grow_upwards(struct atlas *atlas)
{
    struct page *root = page_create(atlas, atlas->root->level + 1U);
    if (!root)
        return false;
    put(atlas, root, root->count++, &(struct entry){0, atlas->root});
    atlas->root = root;
    return true;
}

/* Of a full page. */
static bool split(struct atlas *atlas, struct page *page)
{
    if (page->parent ? page->parent->count == SPAN_LANES && !split(atlas, page->parent)
                     : !grow_upwards(atlas))
        return false;
    struct page *upper = page_create(atlas, page->level);
    if (!upper)
        return false;
    struct entry all[SPAN_LANES] = {0};
    for (size_t i = 0; i < SPAN_LANES; i++) {
        get(atlas, page, i, &all[i]);
        all[i].key = page->level ? all[i].key : key_of(atlas, &all[i]);
    }
    qsort(all, SPAN_LANES, sizeof *all, by_key);
    size_t cut = place_to_cut(all);
    page->count = 0;
    for (size_t i = 0; i < SPAN_LANES; i++) {
        struct page *half = i < cut ? page : upper;
        put(atlas, half, half->count++, &all[i]);
    }
    uint64_t key = all[cut].key;
    if (!page->level)
        key &= ~bits_first(bits_needed((all[cut - 1].key ^ key) >> 1));
    put(atlas, page->parent, page->parent->count++, &(struct entry){key, upper});
    return outdate(atlas, page) && outdate(atlas, upper);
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

static void take_out(struct atlas *atlas, struct page *page, size_t lane)
{
    struct entry last = {0};
    get(atlas, page, --page->count, &last);
    if (lane != page->count)
        put(atlas, page, lane, &last);
}

/* Mends the entries of stale pages and of those above them, and frees the empty ones. */
static bool settle(struct atlas *atlas)
{
    bool ok = true;
    for (size_t i = 0; ok && i < atlas->stale.count; i++) {
        struct page *page = atlas->stale.at[i], *parent = page->parent;
        page->is_stale = false;
        if (!parent)
            continue;
        if (page->count) {
            summarize(atlas, page);
        } else {
            uint64_t key = parent->below->keys[page->lane];
            take_out(atlas, parent, page->lane);
            page_free(atlas, page);
            if (parent->count)
                begin_at(child_for(parent, key), key);
        }
        ok = outdate(atlas, parent);
    }
    atlas->stale.count = 0;
    return ok;
}

static bool remove_node(struct atlas *atlas, node_id node)
{
    struct page *leaf = atlas->leaf_of[node];
    size_t lane = 0;
    while (leaf->first[lane] != node)
        lane++;
    take_out(atlas, leaf, lane);
    return outdate(atlas, leaf);
}

/* `leaf` is where it belonged, before the rest of its batch came. */
static bool add_node(struct atlas *atlas, const struct entry *node, struct page *leaf)
{
    while (leaf->count == SPAN_LANES) {
        if (!split(atlas, leaf))
            return false;
        leaf = child_for(leaf->parent, node->key);
    }
    put(atlas, leaf, leaf->count++, node);
    return outdate(atlas, leaf);
}

/* They are found without a look at the page. */
__attribute__((always_inline)) static inline void branches_prefetch(const struct atlas *atlas,
                                                                    const struct page *page)
{
    __builtin_prefetch(page);
    for (size_t at = 0; at <= sizeof(struct branches); at += 64)
        __builtin_prefetch((const char *)(page->rows + rows_at(atlas, 1)) + at);
}

/* Each step is taken for all of them at once, so that their cache misses overlap. */
static bool file_nodes(struct atlas *atlas, const node_id *nodes, size_t count)
{
    struct entry entries[BATCH];
    struct page *pages[BATCH];
    for (size_t i = 0; i < count; i++) {
        describe(atlas, nodes[i], &entries[i]);
        pages[i] = atlas->root;
        if (atlas->leaf_of[nodes[i]])
            page_prefetch(atlas, atlas->leaf_of[nodes[i]], 0);
    }
    for (unsigned level = atlas->root->level; level; level--) {
        for (size_t i = 0; i < count; i++) {
            pages[i] = child_for(pages[i], entries[i].key);
            if (level > 1)
                branches_prefetch(atlas, pages[i]);
            else
                page_prefetch(atlas, pages[i], 0);
        }
    }
    size_t leaves = atlas->leaf_count;
    for (size_t i = 0; i < count; i++) {
        for (pages[i] = leaves == atlas->leaf_count || !atlas->root->level ? pages[i]
                                                                           : pages[i]->parent;
             pages[i]->level;)
            pages[i] = child_for(pages[i], entries[i].key);
        if ((atlas->leaf_of[nodes[i]] && !remove_node(atlas, nodes[i])) ||
            !add_node(atlas, &entries[i], pages[i]))
            return false;
    }
    return true;
}

static bool is_as_filed(const struct atlas *atlas, node_id node)
{
    const struct legend *legend = &atlas->legend;
    for (size_t axis = 0; axis < legend->axis_count; axis++)
        if (atlas->shares[node * legend->axis_count + axis] != share_of(legend->axes[axis], node))
            return false;
    return atlas->leaf_of[node];
}

static bool file_all_that_changed(const struct cluster *cluster, struct atlas *atlas)
{
    node_id nodes[BATCH];
    size_t count = 0;
    for (node_id block = 0; block < cluster->block_count; block++) {
        EACH_BIT (lane, cluster->present[block]) {
            nodes[count] = block * BLOCK_NODES + (node_id)lane;
            if (is_as_filed(atlas, nodes[count]) || ++count < BATCH)
                continue;
            if (!file_nodes(atlas, nodes, count))
                return false;
            count = 0;
        }
    }
    return file_nodes(atlas, nodes, count);
}

struct atlas *atlas_build(struct cluster *cluster, const struct legend *legend)
{
    struct atlas *atlas = calloc(1, sizeof *atlas);
    if (!atlas)
        return NULL;
    *atlas = (struct atlas){*legend, journal_bookmark(&cluster->journal)};
    atlas->leaf_of = calloc(cluster_span(cluster), sizeof(struct page *));
    atlas->shares = calloc(cluster_span(cluster), legend->axis_count * sizeof *atlas->shares);
    atlas->root = page_create(atlas, 0);
    if (atlas->leaf_of && atlas->shares && atlas->root && file_all_that_changed(cluster, atlas) &&
        settle(atlas))
        return atlas;
    atlas_free(atlas);
    return NULL;
}

bool atlas_catch_up(struct cluster *cluster, struct atlas *atlas)
{
    struct journal *journal = &cluster->journal;
    bool is_near = journal_reaches(journal, atlas->position),
         ok = is_near || file_all_that_changed(cluster, atlas);
    while (ok && is_near && atlas->position < journal->head) {
        node_id nodes[BATCH];
        size_t count = journal_read(journal, &atlas->position, nodes, BATCH);
        ok = file_nodes(atlas, nodes, count) && (atlas->stale.count < MOST_STALE || settle(atlas));
    }
    atlas->position = journal_bookmark(journal);
    return ok && settle(atlas) &&
           atlas->leaf_count <= cluster->node_count / LEAST_MEAN_LEAF + SPAN_LANES;
}
