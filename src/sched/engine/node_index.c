/* Implements each tree of the node index as a B-tree whose keys (index_key.h) lie along a Z-order
 * curve of resource usage.
 *
 * An entry stays in its lane until its page splits. Pages are never merged, and a page is freed
 * only when it is empty. That is enough because similar nodes tend to fill up together, so a sparse
 * page soon empties. */
#include "sched/engine/node_index.h"

#include "sched/engine/index_key.h"

enum {
    INSERT_BATCH = 16, /* nodes that move together, so that their cache misses overlap */
    /* Stale pages are repaired once there are this many, while they are still in the CPU's
     * cache. */
    MAX_STALE_PAGES = 256,
    MIN_NODES_PER_LEAF = 6,    /* on average; a sparser index is rebuilt */
    NODES_PER_CHUNK_LEAF = 32, /* a chunk has room for one leaf for this many nodes */
};

/* A node on its way into a leaf. */
struct entry {
    uint64_t key;
    float values[MAX_INDEX_ROWS];
};

static size_t page_bytes(const struct node_index *index, unsigned level)
{
    return sizeof(struct index_page) + (level ? 2 : 1) * index->layout.count * sizeof(index_row) +
           (level ? sizeof(struct index_children) : 0);
}

static bool add_chunk(struct node_index *index)
{
    char *chunk = vec_reserve(&index->chunks, index->chunks.count + 1)
                      ? malloc(index->chunk_bytes + CACHE_LINE)
                      : NULL;
    if (!chunk)
        return false;
    array_advise(chunk, index->chunk_bytes);
    vec_put(&index->chunks, chunk);
    index->unused = chunk + -(uintptr_t)chunk % CACHE_LINE;
    index->unused_bytes = index->chunk_bytes;
    return true;
}

static struct index_page *page_create(struct node_index *index, unsigned level, uint8_t cell)
{
    size_t bytes = page_bytes(index, level);
    struct index_page *page = index->freed[level > 0];
    if (page) {
        index->freed[level > 0] = page->parent;
    } else {
        if (index->unused_bytes < bytes && !add_chunk(index))
            return NULL;
        /* The kernels also compute on lanes that have no entry, so those need ordinary values. */
        page = memset(index->unused, 0, bytes);
        index->unused += bytes;
        index->unused_bytes -= bytes;
    }
    page->parent = NULL;
    page->lanes = 0;
    page->level = (uint8_t)level;
    page->cell = cell;
    if (level)
        memset(page_children(index, page)->keys, 0xff, sizeof(uint64_t[INDEX_FANOUT]));
    index->leaf_count += !level;
    return page;
}

static void page_free(struct node_index *index, struct index_page *page)
{
    index->leaf_count -= !page->level;
    page->parent = index->freed[page->level > 0];
    index->freed[page->level > 0] = page;
}

void node_index_free(struct node_index *index)
{
    if (!index)
        return;
    EACH_IN (i, &index->chunks)
        free(index->chunks.at[i]);
    vec_free(&index->chunks);
    vec_free(&index->stale);
    free(index->places);
    free(index->cell_of);
    free(index);
}

static inline size_t lane_at(const char *place)
{
    return (uintptr_t)place % CACHE_LINE;
}

static inline struct index_page *leaf_at(char *place)
{
    return (struct index_page *)(void *)(place - lane_at(place));
}

static inline size_t rows_of(const struct node_index *index, node_id node)
{
    return index->cell_rows[index->cell_of[node]];
}

static inline float value_of(const struct row_source *row, node_id node)
{
    int64_t capacity = row->capacity[node];
    if (row->kind == ROW_FREE)
        return capacity > row->used[node] ? (float)(capacity - row->used[node]) : 0;
    return capacity ? (row->kind == ROW_INVERSE ? 1 : (float)row->used[node]) / (float)capacity : 0;
}

static void make_entry(struct node_index *index, node_id node, struct entry *out)
{
    size_t rows = rows_of(index, node);
    memset(out->values, 0, sizeof out->values);
    for (size_t row = 0; row < rows; row++)
        out->values[row] = value_of(&index->layout.rows[row], node);
    uint32_t below_twin = 0;
    for (size_t row = 0; row < rows; row++)
        below_twin |= (uint32_t)(out->values[row] < out->values[index->twins[row]]) << row;
    index->below_twin |= below_twin;
    out->key = index_key(index, node, (const char *)out->values, sizeof(float));
}

static inline bool mark_stale(struct node_index *index, struct index_page *page)
{
    if (page->is_stale)
        return true;
    page->is_stale = true;
    return vec_push(&index->stale, page);
}

static inline size_t take_lane(struct index_page *page)
{
    size_t lane = (size_t)__builtin_ctz(~page->lanes);
    page->lanes |= 1U << lane;
    return lane;
}

static size_t position_in_parent(const struct node_index *index, const struct index_page *page)
{
    const struct index_children *children = page_children(index, page->parent);
    size_t position = 0;
    while (children->in_order[position] != page)
        position++;
    return position;
}

/* Gives `parent` a child whose range begins at `key`. The child's entry is left stale. */
static bool add_child(struct node_index *index, struct index_page *parent, size_t position,
                      uint64_t key, struct index_page *child)
{
    struct index_children *children = page_children(index, parent);
    for (size_t i = bits_count(parent->lanes); i > position; i--) {
        children->keys[i] = children->keys[i - 1];
        children->in_order[i] = children->in_order[i - 1];
    }
    children->keys[position] = key;
    child->parent = parent;
    child->lane = (uint8_t)take_lane(parent);
    children->in_order[position] = children->pages[child->lane] = child;
    return mark_stale(index, child);
}

/* Takes a page from its parent. Its range of keys goes to the neighbour that is nearer on the
 * curve, which is the one behind the border with fewer trailing zeros. */
static void remove_child(struct node_index *index, const struct index_page *child)
{
    struct index_children *children = page_children(index, child->parent);
    child->parent->lanes &= ~(1U << child->lane);
    size_t count = bits_count(child->parent->lanes), position = position_in_parent(index, child);
    uint64_t *keys = children->keys;
    if (position < count &&
        (keys[position] & -keys[position]) > (keys[position + 1] & -keys[position + 1]))
        keys[position + 1] = keys[position];
    for (size_t i = position; i < count; i++) {
        keys[i] = keys[i + 1];
        children->in_order[i] = children->in_order[i + 1];
    }
    keys[count] = UINT64_MAX;
    children->sizes[child->lane] = 0;
}

/* Returns where to split a full page: near the middle, where the curve makes its longest jump. But
 * a page with nodes of several sizes has loose bounds, so it splits between two sizes. */
static size_t split_position(const uint64_t *sorted)
{
    size_t cut = INDEX_FANOUT / 2;
    for (size_t i = INDEX_FANOUT / 4; i <= INDEX_FANOUT * 3 / 4; i++)
        if (bits_needed(sorted[i - 1] ^ sorted[i]) > bits_needed(sorted[cut - 1] ^ sorted[cut]))
            cut = i;
    for (size_t i = 2; i < INDEX_FANOUT && !((sorted[cut - 1] ^ sorted[cut]) >> SIZE_SHIFT); i++)
        if ((sorted[i - 1] ^ sorted[i]) >> SIZE_SHIFT)
            cut = i;
    return cut;
}

/* Moves the nodes with the higher keys from a full leaf to `upper`. Returns a key between the two
 * halves. */
static uint64_t move_upper_nodes(struct node_index *index, struct index_page *leaf,
                                 struct index_page *upper)
{
    uint64_t keys[INDEX_FANOUT], sorted[INDEX_FANOUT];
    for (size_t lane = 0; lane < INDEX_FANOUT; lane++) {
        __builtin_prefetch(&index->places[leaf->first[lane]]);
        keys[lane] = index_key(index, leaf->first[lane],
                               (const char *)leaf->rows + lane * sizeof(float), sizeof(index_row));
    }
    index->kernels->sort(keys, sorted);
    size_t cut = split_position(sorted);
    memcpy(upper->first, leaf->first, sizeof leaf->first);
    memcpy(upper->rows, leaf->rows, index->cell_rows[leaf->cell] * sizeof(index_row));
    for (size_t lane = 0; lane < INDEX_FANOUT; lane++)
        upper->lanes |= (uint32_t)(keys[lane] >= sorted[cut]) << lane;
    leaf->lanes &= ~upper->lanes;
    EACH_BIT (lane, upper->lanes)
        index->places[upper->first[lane]] = (char *)upper + lane;
    return sorted[cut] & ~bits_first(bits_needed((sorted[cut - 1] ^ sorted[cut]) >> 1));
}

/* Works like move_upper_nodes(), for an inner page. */
static uint64_t move_upper_children(struct node_index *index, struct index_page *page,
                                    struct index_page *upper)
{
    struct index_children *from = page_children(index, page), *to = page_children(index, upper);
    size_t cut = split_position(from->keys);
    memcpy(upper->first, page->first, sizeof page->first);
    memcpy(upper->rows, page->rows, 2 * index->layout.count * sizeof(index_row));
    for (size_t i = cut; i < INDEX_FANOUT; i++) {
        struct index_page *child = from->in_order[i];
        child->parent = upper;
        upper->lanes |= 1U << child->lane;
        to->keys[i - cut] = from->keys[i];
        to->in_order[i - cut] = to->pages[child->lane] = child;
        to->sizes[child->lane] = from->sizes[child->lane];
        from->keys[i] = UINT64_MAX;
        from->sizes[child->lane] = 0;
    }
    page->lanes &= ~upper->lanes;
    return to->keys[0];
}

static bool add_root(struct node_index *index, struct index_page *old)
{
    struct index_page *root = page_create(index, old->level + 1U, old->cell);
    return root && add_child(index, index->roots[old->cell] = root, 0, 0, old);
}

/* Splits a full page in two. Returns false when memory runs out. */
static bool split(struct node_index *index, struct index_page *page)
{
    if (page->parent ? page->parent->lanes == UINT32_MAX && !split(index, page->parent)
                     : !add_root(index, page))
        return false;
    struct index_page *upper = page_create(index, page->level, page->cell);
    if (!upper)
        return false;
    uint64_t key = page->level ? move_upper_children(index, page, upper)
                               : move_upper_nodes(index, page, upper);
    return mark_stale(index, page) &&
           add_child(index, page->parent, position_in_parent(index, page) + 1, key, upper);
}

/* Returns the last child whose range begins at or before `key`, or else the first child. */
static inline struct index_page *child_for(const struct node_index *index, struct index_page *page,
                                           uint64_t key)
{
    const struct index_children *children = page_children(index, page);
    size_t at = 0;
#pragma GCC unroll 5
    for (size_t step = INDEX_FANOUT / 2; step; step /= 2)
        at += step & -(size_t)(children->keys[at + step] <= key);
    return children->in_order[at];
}

static struct index_page *leaf_for(const struct node_index *index, node_id node, uint64_t key)
{
    struct index_page *page = index->roots[index->cell_of[node]];
    for (unsigned level = page->level; level; level--)
        page = child_for(index, page, key);
    return page;
}

/* Recomputes the parent's entry for `page`. */
static void summarize(const struct node_index *index, struct index_page *page)
{
    struct index_page *parent = page->parent;
    size_t rows = index->layout.count;
    parent->first[page->lane] = index->kernels->summarize(
        page->first, (const index_row *)page->rows, page_highs(index, page),
        index->cell_rows[page->cell], page->lanes, page->lane, parent->rows, parent->rows + rows);
    uint32_t size = page->level ? 0 : bits_count(page->lanes);
    if (page->level)
        for (size_t lane = 0; lane < INDEX_FANOUT; lane++)
            size += page_children(index, page)->sizes[lane];
    page_children(index, parent)->sizes[page->lane] = size;
}

/* Recomputes the ranges of stale pages and their ancestors, and frees empty pages. */
static bool repair_stale_pages(struct node_index *index)
{
    bool ok = true;
    for (size_t i = 0; ok && i < index->stale.count; i++) {
        struct index_page *page = index->stale.at[i], *parent = page->parent;
        page->is_stale = false;
        if (!parent && !page->lanes && page->level) {
            page_free(index, page);
            ok = (index->roots[page->cell] = page_create(index, 0, page->cell)) != NULL;
        }
        if (!parent)
            continue;
        if (page->lanes) {
            summarize(index, page);
        } else {
            remove_child(index, page);
            page_free(index, page);
        }
        ok = mark_stale(index, parent);
    }
    index->stale.count = 0;
    return ok;
}

static inline bool remove_node(struct node_index *index, node_id node)
{
    char *place = index->places[node];
    if (!place)
        return true;
    index->places[node] = NULL;
    leaf_at(place)->lanes &= ~(1U << lane_at(place));
    return mark_stale(index, leaf_at(place));
}

/* Adds a node to `leaf`, splitting the leaf if it is full. */
static inline bool add_node(struct node_index *index, node_id node, const struct entry *entry,
                            struct index_page *leaf)
{
    if (leaf->lanes == UINT32_MAX) {
        if (!split(index, leaf))
            return false;
        leaf = leaf_for(index, node, entry->key);
    }
    size_t lane = take_lane(leaf);
    leaf->first[lane] = node;
    for (size_t row = 0, rows = index->cell_rows[leaf->cell]; row < rows; row++)
        leaf->rows[row][lane] = entry->values[row];
    index->places[node] = (char *)leaf + lane;
    return mark_stale(index, leaf);
}

/* Inserts nodes, or moves them to where they now belong. Each step is done for all the nodes before
 * the next step, so that their cache misses overlap. */
static bool insert_nodes(const struct cluster *cluster, struct node_index *index,
                         const node_id *nodes, size_t count)
{
    struct entry entries[INSERT_BATCH];
    struct index_page *pages[INSERT_BATCH];
    unsigned levels[INSERT_BATCH], height = 0;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&index->places[nodes[i]]);
        amounts_prefetch(index, nodes[i]);
    }
    for (size_t i = 0; i < count; i++) {
        pages[i] = index->roots[index->cell_of[nodes[i]]];
        levels[i] = pages[i]->level;
        height = levels[i] > height ? levels[i] : height;
    }
    for (size_t i = 0; i < count; i++) {
        make_entry(index, nodes[i], &entries[i]);
        if (index->places[nodes[i]])
            page_prefetch(index, leaf_at(index->places[nodes[i]]), 0, rows_of(index, nodes[i]));
    }
    for (unsigned level = height; level; level--) {
        for (size_t i = 0; i < count; i++) {
            if (levels[i] < level)
                continue;
            pages[i] = child_for(index, pages[i], entries[i].key);
            if (level == 1)
                page_prefetch(index, pages[i], 0, rows_of(index, nodes[i]));
            for (size_t at = 0; level == 2 && at < offsetof(struct index_children, pages);
                 at += CACHE_LINE)
                __builtin_prefetch((const char *)page_children(index, pages[i]) + at);
        }
    }
    size_t leaves = index->leaf_count;
    for (size_t i = 0; i < count; i++) {
        if (!remove_node(index, nodes[i]))
            return false;
        if (bits_has(cluster->disabled, nodes[i]))
            continue;
        if (leaves != index->leaf_count) /* an earlier node has split a leaf */
            pages[i] = leaf_for(index, nodes[i], entries[i].key);
        if (!add_node(index, nodes[i], &entries[i], pages[i]))
            return false;
    }
    return index->stale.count < MAX_STALE_PAGES || repair_stale_pages(index);
}

/* Returns the nodes of one block whose entries are missing or out of date. It takes one row at a
 * time, so that the cache misses on the leaves overlap. */
static uint64_t changed_nodes(const struct cluster *cluster, const struct node_index *index,
                              node_id block)
{
    node_id first = block * BLOCK_NODES;
    uint64_t stored = 0, enabled = cluster->present[block] & ~cluster->disabled[block];
    for (size_t lane = 0; lane < BLOCK_NODES; lane++)
        stored |= (uint64_t)(index->places[first + lane] != NULL) << lane;
    uint64_t changed = stored ^ enabled;
    for (size_t row = 0; row < index->layout.count; row++) {
        if (index->layout.rows[row].kind == ROW_INVERSE)
            continue;
        float values[BLOCK_NODES];
        EACH_BIT (lane, stored) {
            char *place = index->places[first + lane];
            values[lane] = leaf_at(place)->rows[row][lane_at(place)];
        }
        EACH_BIT (lane, stored) {
            node_id node = first + (node_id)lane;
            if (row < rows_of(index, node) &&
                values[lane] != value_of(&index->layout.rows[row], node))
                changed |= BIT(lane);
        }
    }
    return changed;
}

static bool insert_changed_nodes(const struct cluster *cluster, struct node_index *index)
{
    node_id nodes[INSERT_BATCH];
    size_t count = 0;
    for (node_id block = 0; block < cluster->block_count; block++) {
        EACH_BIT (lane, changed_nodes(cluster, index, block)) {
            nodes[count] = block * BLOCK_NODES + (node_id)lane;
            if (++count < INSERT_BATCH)
                continue;
            if (!insert_nodes(cluster, index, nodes, count))
                return false;
            count = 0;
        }
    }
    return insert_nodes(cluster, index, nodes, count);
}

/* Finds each row's twin and columns, and the first two resources, which decide the keys. */
static void study_layout(struct node_index *index)
{
    const struct row_source *rows = index->layout.rows;
    size_t sizes = 0, usages = 0;
    for (size_t row = 0; row < index->layout.count; row++) {
        index->twins[row] = (uint8_t)row;
        for (size_t other = 0; rows[row].kind == ROW_FRACTION && other < index->layout.count;
             other++)
            if (other != row && rows[other].kind == ROW_FRACTION &&
                rows[other].capacity == rows[row].capacity)
                index->twins[row] = (uint8_t)other;
        if (rows[row].kind != ROW_FRACTION)
            index->columns[index->column_count++] = rows[row].capacity;
        if (rows[row].kind != ROW_INVERSE)
            index->columns[index->column_count++] = rows[row].used;
        if (rows[row].kind == ROW_INVERSE && sizes < 2)
            index->size_rows[sizes++] = (uint8_t)row;
        if (rows[row].kind == ROW_FRACTION && usages < 2)
            index->usage_rows[usages++] = (uint8_t)row;
    }
    index->size_rows[1] = index->size_rows[sizes == 2];
    index->usage_rows[1] = index->usage_rows[usages == 2];
}

/* Returns how many rows a node's cell needs, for its resources and for its keys. */
static uint8_t rows_to_keep(const struct node_index *index, node_id member)
{
    size_t rows = index->layout.count;
    while (rows - 1 > index->usage_rows[1] && rows - 1 > index->size_rows[1] &&
           !index->layout.rows[rows - 1].capacity[member])
        rows--;
    return (uint8_t)rows;
}

struct node_index *node_index_build(struct cluster *cluster, const struct index_layout *layout,
                                    const struct cells *cells)
{
    struct node_index *index = calloc(1, sizeof *index);
    if (!index)
        return NULL;
    size_t slots = cluster_slot_count(cluster);
    *index = (struct node_index){*layout, cluster->kernels->index,
                                 journal_bookmark(&cluster->journal), cells->count};
    study_layout(index);
    memcpy(index->members, cells->members, sizeof index->members);
    index->chunk_bytes = page_bytes(index, 1) + slots / NODES_PER_CHUNK_LEAF * page_bytes(index, 0);
    index->cell_of = malloc(slots * sizeof *index->cell_of);
    bool ok = index->cell_of && array_extend(&index->places, 0, slots, sizeof *index->places);
    if (ok)
        memcpy(index->cell_of, cells->cell_of, slots * sizeof *index->cell_of);
    for (uint32_t cell = 0; ok && cell < cells->count; cell++) {
        index->cell_rows[cell] = rows_to_keep(index, cells->members[cell]);
        ok = (index->roots[cell] = page_create(index, 0, (uint8_t)cell)) != NULL;
    }
    if (ok && insert_changed_nodes(cluster, index) && repair_stale_pages(index))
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
        ok = insert_nodes(cluster, index, nodes, count);
    }
    index->position = journal_bookmark(journal);
    return ok && repair_stale_pages(index) &&
           index->leaf_count <=
               cluster->node_count / MIN_NODES_PER_LEAF + INDEX_FANOUT + index->cell_count;
}
