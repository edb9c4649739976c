/* Implements node_names.h. */
#include "cli/offline/node_names.h"

const char *node_names_count(const struct offline *offline, size_t count,
                             struct node_identity identity)
{
    const char *noun = count == 1 ? "node" : "nodes";
    return atom_format(offline->atoms, "%zu %s%s%s", count,
                       identity.instance_type ? identity.instance_type : noun,
                       identity.pool ? " in " : "", identity.pool ? identity.pool : "");
}

/* The nodes of a set that are in one pool. They have an instance type only if it is the same. */
struct pool_row {
    struct node_identity identity;
    size_t count;
    node_id first;
};

struct pool_rows {
    struct pool_row *at;
    size_t count, capacity;
};

static int largest_first(const void *left, const void *right)
{
    const struct pool_row *a = left, *b = right;
    return a->count != b->count ? ORDER(b->count, a->count) : ORDER(a->first, b->first);
}

/* Counts the nodes by pool, and returns whether the pools describe them all. */
static bool count_by_pool(struct simulation *sim, LIST(char) names, struct pool_rows *rows)
{
    struct map wanted = {0}, numbers = {0};
    const char *last_pool = NULL;
    size_t described = 0;
    bool is_telling = false;
    EACH (i, names)
        must_slot(&wanted, names[i]);
    EACH_NODE (node, sim->cluster) {
        bool is_wanted = map_find(&wanted, MAP_KEY(sim->ops->node_name(sim, node)));
        if (!is_wanted && is_telling)
            continue;
        struct node_identity own = node_identify(sim, node);
        is_telling |= own.instance_type || (last_pool && own.pool != last_pool);
        last_pool = own.pool;
        if (!is_wanted || (!own.pool && !own.instance_type))
            continue;
        size_t index = must_row(&numbers, own.pool ? own.pool : own.instance_type, rows,
                                (struct pool_row){own, .first = node});
        if (rows->at[index].identity.instance_type != own.instance_type)
            rows->at[index].identity.instance_type = NULL;
        rows->at[index].count++;
        described++;
    }
    map_free(&wanted);
    map_free(&numbers);
    return is_telling && described == list_count(names);
}

/* Many providers put the pool's name into the node's. */
static const char *with_pool(const struct offline *offline, const char *name, const char *pool)
{
    return !pool || strstr(name, pool) ? name : atom_format(offline->atoms, "%s in %s", name, pool);
}

/* Lists as many pools as fit the width, and then counts the other nodes. Returns whether all fit.
 */
static bool add_pools(const struct offline *offline, struct text *text,
                      const struct pool_rows *rows, size_t width, bool is_brief)
{
    size_t shown = 0, left = 0;
    for (; shown < rows->count; shown++) {
        const struct pool_row *row = &rows->at[shown];
        const char *part =
            is_brief && row->identity.pool
                ? atom_format(offline->atoms, "%zu in %s", row->count, row->identity.pool)
                : node_names_count(offline, row->count, row->identity);
        size_t rest = shown + 1 < rows->count ? strlen(" and 000 more") : 0;
        if (shown && text->count + strlen(", ") + strlen(part) + rest > width)
            break;
        text_add(text, "%s%s", shown ? ", " : "", part);
    }
    for (; shown < rows->count; shown++)
        left += rows->at[shown].count;
    if (left)
        text_add(text, " and %zu more", left);
    return !left;
}

const char *node_names_by_pool(const struct offline *offline, LIST(char) names, size_t width)
{
    struct pool_rows rows = {0};
    struct text text = {0};
    bool is_described =
        names && !offline->is_wide && count_by_pool(offline->sim, names, &rows) && rows.count;
    vec_sort(&rows, largest_first);
    if (is_described && list_count(names) == 1) {
        text_add(&text, "%s", with_pool(offline, names[0], rows.at[0].identity.pool));
    } else if (is_described && !add_pools(offline, &text, &rows, width, false)) {
        text.count = 0;
        add_pools(offline, &text, &rows, width, true);
    }
    vec_free(&rows);
    return is_described ? text_finish(&text, offline->atoms) : NULL;
}

const char *node_names_of_type(const struct offline *offline, const struct node_type *type)
{
    struct node_identity identity = node_type_identify(offline->sim, type);
    struct text text = {0};
    if (identity.instance_type)
        text_add(&text, "%s", identity.instance_type);
    if (identity.pool)
        text_add(&text, "%sin %s", text.count ? " " : "", identity.pool);
    if (!node_type_is_identified(offline->sim, type))
        text_add(&text, "%slike %s", text.count ? ", " : "", type->name);
    return text_finish(&text, offline->atoms);
}
