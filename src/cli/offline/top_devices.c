/* Implements top_devices.h. Each device is counted in one state. */
#include "cli/offline/top_devices.h"

#include "sched/engine/device_inventory.h"

enum device_use {
    DEVICE_IN_USE, /* in whole or in part */
    DEVICE_FREE,
    DEVICE_TAINTED,
    DEVICE_BLOCKED, /* a partition that overlaps one in use */
    STATE_COUNT
};

enum {
    MAX_SHARES = 4 /* how many capacities of one model are added up */
};

/* One capacity of the devices that can be shared. */
struct share_total {
    const char *name;
    long double used, total;
};

struct model_total {
    const char *driver, *model;
    int64_t total, in_state[STATE_COUNT];
    struct share_total shares[MAX_SHARES];
};

struct model_totals {
    struct model_total *at;
    size_t count, capacity;
    struct map rows;
};

static enum device_use state_of(const struct device_inventory *inventory,
                                const struct device_slot *slot, bool is_unhealthy)
{
    if (device_slot_is_used(slot))
        return DEVICE_IN_USE;
    if (is_unhealthy || slot->device->taints)
        return DEVICE_TAINTED;
    EACH_OF (const struct counter_draw, draw, slot->counters, list_count(slot->device->counters))
        if (inventory->supplies[draw->supply].free < draw->amount)
            return DEVICE_BLOCKED;
    return slot->counters && device_pool_is_overdrawn(inventory, slot) ? DEVICE_BLOCKED
                                                                       : DEVICE_FREE;
}

static void add_shares(const struct frontend *frontend, struct model_total *row,
                       const struct device_inventory *inventory, const struct device_slot *slot)
{
    EACH_OF (const struct device_supply, supply, inventory->supplies + slot->first_capacity,
             list_count(slot->device->capacities)) {
        long double unit = frontend->ops->capacity_unit(slot->device, supply->capacity_name);
        struct share_total *share = row->shares;
        while (share < row->shares + MAX_SHARES && share->name &&
               share->name != supply->capacity_name)
            share++;
        if (unit == 0 || share == row->shares + MAX_SHARES)
            continue;
        share->name = supply->capacity_name;
        share->total += unit * supply->total;
        share->used +=
            unit * (long double)(slot->whole_users ? supply->total : supply->total - supply->free);
    }
}

static void add_device(const struct offline *offline, const struct device_inventory *inventory,
                       const struct device_slot *slot, struct model_totals *out)
{
    const struct frontend *frontend = offline->frontend;
    struct device_name name = frontend->ops->name_device(frontend, slot->device);
    const char *const key[] = {name.driver, name.model};
    size_t at = must_row(&out->rows, atom_bytes(offline->atoms, key, sizeof key), out,
                         (struct model_total){name.driver, name.model});
    out->at[at].total++;
    out->at[at].in_state[state_of(inventory, slot, name.is_unhealthy)]++;
    if (slot->device->is_shareable)
        add_shares(frontend, &out->at[at], inventory, slot);
}

static void add_shared(const struct offline *offline, const struct node_list *nodes,
                       const struct device_inventory *shared, struct model_totals *out)
{
    const struct cluster *cluster = offline->sim->cluster;
    matcher reach = NULL;
    bool is_reached = nodes->count;
    EACH_OF (const struct device_slot, slot, shared->slots, shared->slot_count) {
        if (slot->device->reach != reach) {
            reach = slot->device->reach;
            is_reached = false;
            for (size_t i = 0; !is_reached && i < nodes->count; i++)
                is_reached = matcher_matches(reach, cluster->nodes[nodes->at[i]].def->labels);
        }
        if (is_reached)
            add_device(offline, shared, slot, out);
    }
}

static int by_name(const void *left, const void *right)
{
    const struct model_total *a = left, *b = right;
    return a->driver != b->driver ? strcmp(a->driver, b->driver) : strcmp(a->model, b->model);
}

enum scope {
    OWN_DEVICES = 1,
    SHARED_DEVICES = 2,
};

/* The caller frees the result with vec_free(). */
static struct model_totals count(const struct offline *offline, const struct node_list *nodes,
                                 unsigned scope)
{
    const struct device_inventories *all = must(device_inventories_get(offline->sim->cluster));
    struct model_totals totals = {0};
    for (size_t i = 0; scope & OWN_DEVICES && i < nodes->count; i++) {
        const struct device_inventory *own = all->nodes[nodes->at[i]].inventory;
        for (uint32_t s = 0; own && s < own->slot_count; s++)
            add_device(offline, own, &own->slots[s], &totals);
    }
    if (scope & SHARED_DEVICES && all->shared)
        add_shared(offline, nodes, all->shared, &totals);
    map_free(&totals.rows);
    vec_sort(&totals, by_name);
    return totals;
}

bool top_has_devices(const struct offline *offline)
{
    const struct cluster *cluster = offline->sim->cluster;
    if (!offline->frontend->ops->name_device)
        return false;
    EACH_NODE (node, cluster) {
        if (cluster->nodes[node].def->device_pools)
            return true;
    }
    return cluster->shared_pools;
}

void top_write_devices(const struct offline *offline, const struct node_list *nodes,
                       bool adds_shared, json_writer *json)
{
    static const char *const keys[STATE_COUNT] = {"in_use", "free", "tainted", "blocked"};
    struct model_totals totals =
        count(offline, nodes, OWN_DEVICES | (adds_shared ? SHARED_DEVICES : 0));
    json_open_list(json, "devices");
    EACH_OF (const struct model_total, row, totals.at, totals.count) {
        json_open_map(json, NULL);
        json_text(json, "driver", row->driver);
        json_text(json, "model", *row->model ? row->model : NULL);
        json_integer(json, "total", row->total);
        for (size_t state = 0; state < STATE_COUNT; state++)
            json_integer(json, keys[state], row->in_state[state]);
        json_open_map(json, "shares");
        for (size_t i = 0; i < MAX_SHARES && row->shares[i].name; i++) {
            json_open_map(json, row->shares[i].name);
            json_real(json, "used", (double)row->shares[i].used);
            json_real(json, "total", (double)row->shares[i].total);
            json_close_map(json);
        }
        json_close_map(json);
        json_close_map(json);
    }
    json_close_list(json);
    vec_free(&totals);
}

struct device_table {
    const struct offline *offline;
    struct text_table table;
    bool shows_state[STATE_COUNT], shows_shares;
};

static const char *share_amount(const struct offline *offline, const char *name, long double amount)
{
    return text_ends(name, "emory") ? offline_amount(offline, "memory", (wide)amount)
                                    : atom_format(offline->atoms, "%.12Lg", amount);
}

static void add_row(struct device_table *t, const char *place, enum tone tone,
                    const struct model_total *row)
{
    table_cell(&t->table, tone, "%s", place);
    table_cell(&t->table, PLAIN, "%s%s%s", row->driver, *row->model ? " " : "", row->model);
    table_cell(&t->table, PLAIN, "%lld", (long long)row->total);
    for (size_t state = 0; state < STATE_COUNT; state++)
        if (t->shows_state[state])
            table_cell(&t->table, PLAIN, "%lld", (long long)row->in_state[state]);
    struct text shares = {0};
    for (size_t i = 0; i < MAX_SHARES && row->shares[i].name; i++) {
        const struct share_total *share = &row->shares[i];
        text_separate(&shares, ", ");
        text_add(&shares, "%s/%s %s", share_amount(t->offline, share->name, share->used),
                 share_amount(t->offline, share->name, share->total), share->name);
    }
    if (t->shows_shares)
        table_cell(&t->table, PLAIN, "%s", shares.count ? shares.at : "-");
    vec_free(&shares);
}

/* Adds the rows, and frees `totals`. */
static void add_rows(struct device_table *t, const char *place, enum tone tone,
                     struct model_totals totals)
{
    EACH_IN (i, &totals)
        add_row(t, i ? "" : place, tone, &totals.at[i]);
    vec_free(&totals);
}

static struct device_table table_for(const struct offline *offline, const struct model_totals *all)
{
    static const char *const headings[STATE_COUNT] = {"IN USE", "FREE", "TAINTED", "BLOCKED"};
    struct device_table t = {offline, .shows_state = {true, true}};
    EACH_OF (const struct model_total, row, all->at, all->count) {
        t.shows_shares |= row->shares[0].name != NULL;
        for (size_t state = 0; state < STATE_COUNT; state++)
            t.shows_state[state] |= row->in_state[state] != 0;
    }
    struct text text = {0};
    text_add(&text, "WHERE\tDEVICES\tTOTAL");
    for (size_t state = 0; state < STATE_COUNT; state++)
        if (t.shows_state[state])
            text_add(&text, "\t%s", headings[state]);
    text_add(&text, "%s", t.shows_shares ? "\tSHARED OUT" : "");
    t.table = table_with(text_finish(&text, offline->atoms));
    return t;
}

void top_print_devices(const struct offline *offline, const struct top_rows *rows)
{
    struct model_totals all = count(offline, &rows->nodes, OWN_DEVICES | SHARED_DEVICES);
    if (!all.count)
        return;
    struct device_table t = table_for(offline, &all);
    size_t places = 0;
    EACH_OF (const struct node_group, group, rows->groups.at, rows->groups.count) {
        struct model_totals own = count(offline, &group->nodes, OWN_DEVICES);
        places += own.count > 0;
        if (own.count && !offline_may_print_row(offline, places - 1))
            own.count = 0;
        add_rows(&t, group->name ? group->name : "(none)", PLAIN, own);
    }
    if (rows->groups.count)
        add_rows(&t, "(several nodes)", PLAIN, count(offline, &rows->nodes, SHARED_DEVICES));
    add_rows(&t, "All", BOLD, all);
    terminal_blank_line(&offline->terminal);
    table_finish(&t.table, &offline->terminal, false);
    offline_say_more(offline, places);
    if (t.shows_state[DEVICE_BLOCKED])
        terminal_say(&offline->terminal, FAINT, 0,
                     "A blocked partition overlaps one that is in use.");
}

void top_print_device_totals(const struct offline *offline)
{
    const struct cluster *cluster = offline->sim->cluster;
    struct top_rows rows = {0};
    EACH_NODE (node, cluster) {
        if (!bits_has(cluster->disabled, node))
            must_push(&rows.nodes, node);
    }
    top_print_devices(offline, &rows);
    top_rows_free(&rows);
}
