/* Implements changes.h. */
#include "cli/offline/changes.h"

#include <math.h>

static void choose_resources(const struct cluster *cluster, struct node_usages *usages)
{
    EACH_IN (i, &cluster->resources) {
        const struct resource *resource = cluster->resources.at[i];
        bool is_device = strchr(resource->name, '/') && !strchr(resource->name, ' ');
        bool is_wanted = (text_is_one_of(resource->name, "cpu memory pods") || is_device) &&
                         resource->total_capacity && usages->resources.count < MAX_SHOWN_RESOURCES;
        EACH_IN (r, &usages->resources)
            is_wanted &= usages->resources.at[r] != resource;
        if (is_wanted)
            must_push(&usages->resources, resource);
    }
}

struct node_usages node_usages_take(const struct cluster *cluster,
                                    const struct node_usages *earlier)
{
    struct node_usages usages = {0};
    for (size_t i = 0; earlier && i < earlier->resources.count; i++)
        must_push(&usages.resources, earlier->resources.at[i]);
    choose_resources(cluster, &usages);
    for (node_id node = 0; node < cluster_slot_count(cluster); node++) {
        struct node_usage usage = {cluster->nodes[node].def, bits_has(cluster->disabled, node)};
        for (size_t i = 0; usage.def && i < usages.resources.count; i++) {
            usage.used[i] = usages.resources.at[i]->used[node];
            usage.capacity[i] = usages.resources.at[i]->capacity[node];
        }
        must_push(&usages.nodes, usage);
    }
    return usages;
}

void node_usages_identify(struct node_usages *usages, const struct simulation *sim)
{
    for (node_id node = 0; node < usages->nodes.count; node++) {
        if (!usages->nodes.at[node].def)
            continue;
        usages->nodes.at[node].pool = node_pool_name(sim, node);
        usages->nodes.at[node].identity = node_identify(sim, node);
    }
}

const struct node_usage *node_usage_of(const struct node_usages *usages, node_id node)
{
    static const struct node_usage absent;
    return node < usages->nodes.count ? &usages->nodes.at[node] : &absent;
}

void node_usages_free(struct node_usages *usages)
{
    vec_free(&usages->resources);
    vec_free(&usages->nodes);
}

/* The nodes of a pool that are in service at one time. */
struct pool_total {
    wide nodes, used[MAX_SHOWN_RESOURCES], capacity[MAX_SHOWN_RESOURCES];
};

struct pool_change {
    const char *name;
    struct pool_total before, after;
};

struct pool_changes {
    struct pool_change *at;
    size_t count, capacity;
};

static void add_node(struct pool_total *total, const struct node_usage *node)
{
    total->nodes++;
    for (size_t i = 0; i < MAX_SHOWN_RESOURCES; i++) {
        total->used[i] += node->used[i];
        total->capacity[i] += node->capacity[i];
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct pool_change *)a)->name, ((const struct pool_change *)b)->name);
}

/* Returns the pools by name, and adds them up in `all`. */
static struct pool_changes sum_pools(const struct node_usages *before,
                                     const struct node_usages *after, struct pool_change *all)
{
    struct pool_changes pools = {0};
    struct map rows = {0};
    for (int is_after = 0; is_after <= 1; is_after++) {
        const struct node_usages *usages = is_after ? after : before;
        EACH_OF (const struct node_usage, node, usages->nodes.at, usages->nodes.count) {
            if (!node->def || node->is_disabled)
                continue;
            size_t row = must_row(&rows, node->pool, &pools, (struct pool_change){node->pool});
            add_node(is_after ? &pools.at[row].after : &pools.at[row].before, node);
            add_node(is_after ? &all->after : &all->before, node);
        }
    }
    map_free(&rows);
    vec_sort(&pools, by_name);
    return pools;
}

static const char *share_text(const struct offline *offline, const char *amount, double share)
{
    return atom_format(offline->atoms, "%s (%.0f%%)", amount, round(100 * share));
}

static const char *usage_text(const struct offline *offline, const struct resource *resource,
                              const struct pool_total *total, size_t column)
{
    if (!total->capacity[column])
        return "-";
    return share_text(offline, offline_amount(offline, resource->name, total->used[column]),
                      (double)total->used[column] / (double)total->capacity[column]);
}

static void add_change_cell(struct text_table *table, const char *before, const char *after)
{
    if (text_is(before, after))
        table_cell(table, FAINT, "%s", after);
    else
        table_cell(table, PLAIN, "%s → %s", before, after);
}

static bool differs_in(const struct pool_change *pool, size_t column)
{
    return pool->before.used[column] != pool->after.used[column] ||
           pool->before.capacity[column] != pool->after.capacity[column];
}

static bool differs(const struct pool_change *pool, uint64_t columns)
{
    for (size_t i = 0; i < MAX_SHOWN_RESOURCES; i++)
        if ((columns & BIT(i)) && differs_in(pool, i))
            return true;
    return pool->before.nodes != pool->after.nodes;
}

/* `columns` has a bit for each of the resources to show. */
static void add_pool_row(const struct offline *offline, struct text_table *table,
                         const struct node_usages *after, uint64_t columns,
                         const struct pool_change *pool)
{
    table_cell(table, PLAIN, "%s", pool->name);
    add_change_cell(table, atom_format(offline->atoms, "%zu", (size_t)pool->before.nodes),
                    atom_format(offline->atoms, "%zu", (size_t)pool->after.nodes));
    EACH_IN (i, &after->resources)
        if (columns & BIT(i))
            add_change_cell(table, usage_text(offline, after->resources.at[i], &pool->before, i),
                            usage_text(offline, after->resources.at[i], &pool->after, i));
}

/* CPU and memory are always shown, and a device if it changes in some pool. */
static uint64_t add_columns(struct text_table *table, const struct node_usages *after,
                            const struct pool_changes *pools)
{
    uint64_t columns = 0;
    EACH_IN (i, &after->resources) {
        const char *name = after->resources.at[i]->name;
        bool is_shown = text_is_one_of(name, "cpu memory");
        EACH_IN (p, pools)
            is_shown |= strchr(name, '/') && differs_in(&pools->at[p], i);
        if (!is_shown)
            continue;
        columns |= BIT(i);
        table_cell(table, BOLD, "%s",
                   text_is(name, "cpu")      ? "CPU"
                   : text_is(name, "memory") ? "MEMORY"
                                             : name);
        table->column_count++;
    }
    return columns;
}

static void print_pools(const struct offline *offline, const struct node_usages *before,
                        const struct node_usages *after)
{
    struct pool_change all = {"All pools"};
    struct pool_changes pools = sum_pools(before, after, &all);
    struct text_table table = table_with("POOL\tNODES");
    uint64_t columns = add_columns(&table, after, &pools);
    size_t rows = 0;
    EACH_IN (i, &pools)
        if (differs(&pools.at[i], columns) && offline_may_print_row(offline, rows++))
            add_pool_row(offline, &table, after, columns, &pools.at[i]);
    if (rows && pools.count > 1)
        add_pool_row(offline, &table, after, columns, &all);
    if (rows) {
        offline_say_heading(offline, "Requests by pool, before and after:");
    } else {
        terminal_blank_line(&offline->terminal);
        terminal_say(&offline->terminal, FAINT, 0, "The requests stay the same in every pool.");
    }
    table_finish(&table, &offline->terminal, false);
    offline_say_more(offline, rows);
    vec_free(&pools);
}

static const char *quota_text(const struct offline *offline, struct quota_amount used)
{
    return used.share < 0 ? used.text : share_text(offline, used.text, used.share);
}

static void print_quotas(const struct offline *offline)
{
    struct quota_changes quotas = {0};
    if (offline->frontend->ops->list_quota_changes)
        offline->frontend->ops->list_quota_changes(offline->frontend, &quotas);
    struct text_table table = table_with("QUOTA\tRESOURCE\tUSED\tLIMIT");
    for (size_t i = 0; i < quotas.count && offline_may_print_row(offline, i); i++) {
        const struct quota_change *quota = &quotas.at[i];
        table_cell(&table, PLAIN, "%s", quota->quota);
        table_cell(&table, PLAIN, "%s", quota->resource);
        add_change_cell(&table, quota_text(offline, quota->before),
                        quota_text(offline, quota->after));
        table_cell(&table, PLAIN, "%s", quota->limit);
    }
    if (quotas.count)
        offline_say_heading(offline, "Use of quotas, before and after:");
    table_finish(&table, &offline->terminal, false);
    offline_say_more(offline, quotas.count);
    vec_free(&quotas);
}

void changes_print(const struct offline *offline, const struct node_usages *before,
                   const struct node_usages *after)
{
    print_pools(offline, before, after);
    print_quotas(offline);
}
