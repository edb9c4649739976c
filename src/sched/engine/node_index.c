/* Implements the node index as a B-tree whose keys lie along a Z-order curve of resource usage.
 *
 * The entries within a page are not sorted. Pages are never merged, and a page is freed only when
 * it is empty. That is enough because similar nodes tend to fill up together, so a sparse page soon
 * empties. */
#include "sched/engine/node_index.h"

#include "base/core/mix.h"

#include <math.h>

enum {
    INSERT_BATCH = 16, /* nodes that move together, so that their cache misses overlap */
    /* The low bits of a float that keys ignore, so that node sizes within an eighth of each other
     * share a part of the curve. */
    IGNORED_SIZE_BITS = 20,
    FRACTION_STEPS = 4095,
    /* Stale pages are repaired once there are this many, while they are still in the CPU's
     * cache. */
    MAX_STALE_PAGES = 256,
    MIN_NODES_PER_LEAF = 6, /* on average; a sparser index is rebuilt */
};

/* A copy of one entry of a page. */
struct entry {
    uint64_t key;
    struct index_page *page; /* NULL for a node */
    node_id first;
    uint32_t sets;
    float values[4 * MAX_AXES];
};

static size_t rows_at(const struct node_index *index, unsigned level)
{
    return index->layout.axis_count * (level ? 4 : 2);
}

static size_t page_bytes(const struct node_index *index, unsigned level)
{
    return sizeof(struct index_page) + rows_at(index, level) * sizeof(float[INDEX_FANOUT]) +
           (level ? sizeof(struct index_children) : 0);
}

static struct index_page *page_create(struct node_index *index, unsigned level)
{
    struct index_page *page = calloc(1, page_bytes(index, level));
    if (!page)
        return NULL;
    page->level = (uint8_t)level;
    page->children =
        level ? (struct index_children *)(void *)(page->rows + rows_at(index, level)) : NULL;
    index->leaf_count += !level;
    return page;
}

static void page_free(struct node_index *index, struct index_page *page)
{
    for (size_t i = 0; page->level && i < page->count; i++)
        page_free(index, page->children->pages[i]);
    index->leaf_count -= !page->level;
    free(page);
}

void node_index_free(struct node_index *index)
{
    if (!index)
        return;
    free(index->stored_usage);
    if (index->root)
        page_free(index, index->root);
    free(index->leaf_of);
    vec_free(&index->stale);
    free(index);
}

/* Converts a fraction to 12 bits with a 0 bit before each, so that two such values interleave. */
static uint64_t spread_bits(float fraction)
{
    uint64_t bits = (uint64_t)((fraction < 1 ? fraction : 1) * FRACTION_STEPS);
    bits = (bits | bits << 8) & 0x00ff00ff;
    bits = (bits | bits << 4) & 0x0f0f0f0f;
    bits = (bits | bits << 2) & 0x33333333;
    return (bits | bits << 1) & 0x55555555;
}

/* Returns a node's key. From the highest bits down, it has a hash of the node's sets and size, the
 * interleaved usage of the first two axes, and the node's id. */
static uint64_t key_of(const struct node_index *index, const struct entry *node)
{
    uint64_t sets_and_size = node->sets, curve = 0;
    for (size_t axis = 0; axis < 2 && axis < index->layout.axis_count; axis++) {
        uint32_t inverse_capacity_bits;
        memcpy(&inverse_capacity_bits, &node->values[2 * axis + 1], sizeof inverse_capacity_bits);
        sets_and_size =
            sets_and_size << 12 |
            (inverse_capacity_bits + (1U << (IGNORED_SIZE_BITS - 1))) >> IGNORED_SIZE_BITS;
        curve = curve << 1 | spread_bits(node->values[2 * axis]);
    }
    return mix(1, sets_and_size) << 48 | curve << 24 | node->first;
}

static inline float used_fraction(struct usage_columns axis, node_id node)
{
    return (float)axis.used[node] / (float)axis.capacity[node];
}

/* Fills in the entry for a node, and remembers the usage that the node is stored with. */
static void make_node_entry(struct node_index *index, node_id node, struct entry *out)
{
    const struct index_layout *layout = &index->layout;
    *out = (struct entry){.first = node};
    for (size_t i = 0; i < layout->set_count; i++)
        out->sets |= (uint32_t)bits_has(layout->sets[i], node) << i;
    for (size_t axis = 0; axis < layout->axis_count; axis++) {
        out->values[2 * axis] = used_fraction(layout->axes[axis], node);
        out->values[2 * axis + 1] = 1 / (float)layout->axes[axis].capacity[node];
        index->stored_usage[node * layout->axis_count + axis] = out->values[2 * axis];
    }
    out->key = key_of(index, out);
}

/* Copies an entry out of a page. Leaves store no keys, so a node's key is set to 0. */
static void read_entry(const struct node_index *index, const struct index_page *page, size_t lane,
                       struct entry *out)
{
    out->key = page->level ? page->children->keys[lane] : 0;
    out->page = page->level ? page->children->pages[lane] : NULL;
    out->first = page->first[lane];
    out->sets = page->sets[lane];
    for (size_t row = 0, rows = rows_at(index, page->level); row < rows; row++)
        out->values[row] = page->rows[row][lane];
}

static void write_entry(struct node_index *index, struct index_page *page, size_t lane,
                        const struct entry *entry)
{
    page->first[lane] = entry->first;
    page->sets[lane] = entry->sets;
    for (size_t row = 0, rows = rows_at(index, page->level); row < rows; row++)
        page->rows[row][lane] = entry->values[row];
    if (!entry->page) {
        index->leaf_of[entry->first] = page;
        return;
    }
    page->children->keys[lane] = entry->key;
    page->children->pages[lane] = entry->page;
    entry->page->parent = page;
    entry->page->lane = (uint8_t)lane;
}

/* Returns the minimum of `sign` times each of the first `count` values. */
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

/* Recomputes the ranges in the parent's entry for `page`. */
static void summarize(const struct node_index *index, const struct index_page *page)
{
    struct index_page *parent = page->parent;
    node_id first = NO_NODE;
    uint32_t sets = 0;
    for (size_t i = 0; i < page->count; i++) {
        first = page->first[i] < first ? page->first[i] : first;
        sets |= page->sets[i];
    }
    parent->first[page->lane] = first;
    parent->sets[page->lane] = sets;
    for (size_t row = 0, rows = rows_at(index, 0); row < rows; row++) {
        parent->rows[row][page->lane] = lowest_of(page->rows[row], page->count, 1);
        parent->rows[rows + row][page->lane] =
            -lowest_of(page_highs(index, page)[row], page->count, -1);
    }
}

static bool mark_stale(struct node_index *index, struct index_page *page)
{
    if (page->is_stale)
        return true;
    page->is_stale = true;
    return vec_push(&index->stale, page);
}

static int by_key(const void *a, const void *b)
{
    return ORDER(((const struct entry *)a)->key, ((const struct entry *)b)->key);
}

/* Returns where to split a full page: near the middle, where the curve makes its longest jump. */
static size_t split_position(const struct entry *sorted)
{
    size_t cut = INDEX_FANOUT / 2;
    for (size_t i = INDEX_FANOUT / 4; i <= INDEX_FANOUT * 3 / 4; i++)
        if (bits_needed(sorted[i - 1].key ^ sorted[i].key) >
            bits_needed(sorted[cut - 1].key ^ sorted[cut].key))
            cut = i;
    return cut;
}

static bool add_root(struct node_index *index)
{
    struct index_page *root = page_create(index, index->root->level + 1U);
    if (!root)
        return false;
    write_entry(index, root, root->count++, &(struct entry){0, index->root});
    index->root = root;
    return true;
}

/* Splits a full page in two. Returns false when memory runs out. */
static bool split(struct node_index *index, struct index_page *page)
{
    if (page->parent ? page->parent->count == INDEX_FANOUT && !split(index, page->parent)
                     : !add_root(index))
        return false;
    struct index_page *upper = page_create(index, page->level);
    if (!upper)
        return false;
    struct entry all[INDEX_FANOUT] = {0};
    for (size_t i = 0; i < INDEX_FANOUT; i++) {
        read_entry(index, page, i, &all[i]);
        all[i].key = page->level ? all[i].key : key_of(index, &all[i]);
    }
    qsort(all, INDEX_FANOUT, sizeof *all, by_key);
    size_t cut = split_position(all);
    page->count = 0;
    for (size_t i = 0; i < INDEX_FANOUT; i++) {
        struct index_page *half = i < cut ? page : upper;
        write_entry(index, half, half->count++, &all[i]);
    }
    uint64_t key = all[cut].key;
    if (!page->level)
        key &= ~bits_first(bits_needed((all[cut - 1].key ^ key) >> 1));
    write_entry(index, page->parent, page->parent->count++, &(struct entry){key, upper});
    return mark_stale(index, page) && mark_stale(index, upper);
}

/* Returns the last child whose range begins at or before `key`, or else the first child. */
static struct index_page *child_for(const struct index_page *page, uint64_t key)
{
    const uint64_t *keys = page->children->keys;
    uint64_t nearest = key - keys[0];
    size_t lane = 0;
    for (size_t i = 1; i < page->count; i++) {
        lane = key - keys[i] < nearest ? i : lane;
        nearest = key - keys[i] < nearest ? key - keys[i] : nearest;
    }
    for (size_t i = 0; keys[lane] > key && i < page->count; i++)
        lane = keys[i] < keys[lane] ? i : lane;
    return page->children->pages[lane];
}

/* Extends the ranges of `page` and its first descendants down to `key`, so that they cover the keys
 * of a page that was freed. */
static void lower_start_key(struct index_page *page, uint64_t key)
{
    for (; page->parent && page->parent->children->keys[page->lane] > key;
         page = child_for(page, 0)) {
        page->parent->children->keys[page->lane] = key;
        if (!page->level || !page->count)
            return;
    }
}

static void remove_entry(struct node_index *index, struct index_page *page, size_t lane)
{
    struct entry last = {0};
    read_entry(index, page, --page->count, &last);
    if (lane != page->count)
        write_entry(index, page, lane, &last);
}

/* Recomputes the ranges of stale pages and their ancestors, and frees empty pages. */
static bool repair_stale_pages(struct node_index *index)
{
    bool ok = true;
    for (size_t i = 0; ok && i < index->stale.count; i++) {
        struct index_page *page = index->stale.at[i], *parent = page->parent;
        page->is_stale = false;
        if (!parent)
            continue;
        if (page->count) {
            summarize(index, page);
        } else {
            uint64_t key = parent->children->keys[page->lane];
            remove_entry(index, parent, page->lane);
            page_free(index, page);
            if (parent->count)
                lower_start_key(child_for(parent, key), key);
        }
        ok = mark_stale(index, parent);
    }
    index->stale.count = 0;
    return ok;
}

static bool remove_node(struct node_index *index, node_id node)
{
    struct index_page *leaf = index->leaf_of[node];
    size_t lane = 0;
    while (leaf->first[lane] != node)
        lane++;
    remove_entry(index, leaf, lane);
    return mark_stale(index, leaf);
}

/* Adds a node to `leaf`, splitting the leaf if it is full. */
static bool add_node(struct node_index *index, const struct entry *node, struct index_page *leaf)
{
    while (leaf->count == INDEX_FANOUT) {
        if (!split(index, leaf))
            return false;
        leaf = child_for(leaf->parent, node->key);
    }
    write_entry(index, leaf, leaf->count++, node);
    return mark_stale(index, leaf);
}

/* Prefetches an inner page's children. Their address is computed without reading the page. */
__attribute__((always_inline)) static inline void children_prefetch(const struct node_index *index,
                                                                    const struct index_page *page)
{
    __builtin_prefetch(page);
    for (size_t at = 0; at <= sizeof(struct index_children); at += 64)
        __builtin_prefetch((const char *)(page->rows + rows_at(index, 1)) + at);
}

/* Inserts nodes, or moves them to where they now belong. Each step is done for all the nodes before
 * the next step, so that their cache misses overlap. */
static bool insert_nodes(struct node_index *index, const node_id *nodes, size_t count)
{
    struct entry entries[INSERT_BATCH];
    struct index_page *pages[INSERT_BATCH];
    for (size_t i = 0; i < count; i++) {
        make_node_entry(index, nodes[i], &entries[i]);
        pages[i] = index->root;
        if (index->leaf_of[nodes[i]])
            page_prefetch(index, index->leaf_of[nodes[i]], 0);
    }
    for (unsigned level = index->root->level; level; level--) {
        for (size_t i = 0; i < count; i++) {
            pages[i] = child_for(pages[i], entries[i].key);
            if (level > 1)
                children_prefetch(index, pages[i]);
            else
                page_prefetch(index, pages[i], 0);
        }
    }
    size_t leaves = index->leaf_count;
    for (size_t i = 0; i < count; i++) {
        /* If an earlier node has split a leaf, look for this node's leaf again from its parent. */
        for (pages[i] = leaves == index->leaf_count || !index->root->level ? pages[i]
                                                                           : pages[i]->parent;
             pages[i]->level;)
            pages[i] = child_for(pages[i], entries[i].key);
        if ((index->leaf_of[nodes[i]] && !remove_node(index, nodes[i])) ||
            !add_node(index, &entries[i], pages[i]))
            return false;
    }
    return true;
}

static bool is_up_to_date(const struct node_index *index, node_id node)
{
    const struct index_layout *layout = &index->layout;
    for (size_t axis = 0; axis < layout->axis_count; axis++)
        if (index->stored_usage[node * layout->axis_count + axis] !=
            used_fraction(layout->axes[axis], node))
            return false;
    return index->leaf_of[node];
}

static bool insert_changed_nodes(const struct cluster *cluster, struct node_index *index)
{
    node_id nodes[INSERT_BATCH];
    size_t count = 0;
    for (node_id block = 0; block < cluster->block_count; block++) {
        EACH_BIT (lane, cluster->present[block]) {
            nodes[count] = block * BLOCK_NODES + (node_id)lane;
            if (is_up_to_date(index, nodes[count]) || ++count < INSERT_BATCH)
                continue;
            if (!insert_nodes(index, nodes, count))
                return false;
            count = 0;
        }
    }
    return insert_nodes(index, nodes, count);
}

struct node_index *node_index_build(struct cluster *cluster, const struct index_layout *layout)
{
    struct node_index *index = calloc(1, sizeof *index);
    if (!index)
        return NULL;
    *index = (struct node_index){*layout, journal_bookmark(&cluster->journal)};
    index->leaf_of = calloc(cluster_slot_count(cluster), sizeof(struct index_page *));
    index->stored_usage =
        calloc(cluster_slot_count(cluster), layout->axis_count * sizeof *index->stored_usage);
    index->root = page_create(index, 0);
    if (index->leaf_of && index->stored_usage && index->root &&
        insert_changed_nodes(cluster, index) && repair_stale_pages(index))
        return index;
    node_index_free(index);
    return NULL;
}

bool node_index_catch_up(struct cluster *cluster, struct node_index *index)
{
    struct journal *journal = &cluster->journal;
    bool is_in_journal = journal_reaches(journal, index->position),
         ok = is_in_journal || insert_changed_nodes(cluster, index);
    while (ok && is_in_journal && index->position < journal->head) {
        node_id nodes[INSERT_BATCH];
        size_t count = journal_read(journal, &index->position, nodes, INSERT_BATCH);
        ok = insert_nodes(index, nodes, count) &&
             (index->stale.count < MAX_STALE_PAGES || repair_stale_pages(index));
    }
    index->position = journal_bookmark(journal);
    return ok && repair_stale_pages(index) &&
           index->leaf_count <= cluster->node_count / MIN_NODES_PER_LEAF + INDEX_FANOUT;
}
