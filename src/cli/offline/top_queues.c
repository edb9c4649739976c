#include "cli/offline/top_queues.h"

#include "kube/batch/batcher.h"

enum column {
    COLUMN_USED,
    COLUMN_PENDING,
    COLUMN_HELD,
    COLUMN_GUARANTEE,
    COLUMN_DESERVED,
    COLUMN_LIMIT,
    COLUMN_COUNT
};

struct queue_list {
    const struct queue **at;
    size_t count, room;
};

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct queue *const *)a)->account.name,
                  (*(const struct queue *const *)b)->account.name);
}

static void list_below(const struct queue *parent, struct queue_list *out)
{
    struct queue_list children = {0};
    EACH_CHILD (child, parent)
        if (!child->is_job)
            must_push(&children, (const struct queue *)child);
    vec_sort(&children, by_name);
    EACH_IN (i, &children) {
        must_push(out, children.at[i]);
        list_below(children.at[i], out);
    }
    vec_free(&children);
}

/* Parents before their children, and then the users' and groups' caps. */
static struct queue_list list_queues(const struct kube *kube)
{
    struct queue_list all = {0}, caps = {0};
    list_below(&kube->share.root, &all);
    const struct queue *cap;
    for (size_t cursor = 0; (cap = map_next_pointer(&batcher_of(kube)->caps, &cursor));)
        if (cap->user_count)
            must_push(&caps, cap);
    vec_sort(&caps, by_name);
    EACH_IN (i, &caps)
        must_push(&all, caps.at[i]);
    vec_free(&caps);
    return all;
}

/* UNSET where there is nothing to show. */
static wide value_in(const struct queue *queue, const struct stake *stake, enum column column)
{
    wide values[COLUMN_COUNT] = {stake->of[USED],
                                 stake->of[ASKED] - stake_staying(stake),
                                 stake->of[HELD] + stake->of[CLAIMED],
                                 stake->guarantee,
                                 stake->deserved,
                                 UNSET};
    EACH_VALUE (i, queue->def.limit)
        if (queue->def.limit[i].resource == stake->resource)
            values[COLUMN_LIMIT] = queue->def.limit[i].value;
    return values[column] || column >= COLUMN_DESERVED ? values[column] : UNSET;
}

static const char *resource_name(const struct kube *kube, const struct stake *stake)
{
    return kube->cluster->resources.at[stake->resource]->name;
}

/* The queue's next line in the order of resources, after `last`, which may be NULL. */
static const struct stake *next_stake(const struct queue *queue, const struct stake *last)
{
    const struct stake *next = NULL;
    EACH_IN (i, &queue->account.stakes) {
        const struct stake *stake = &queue->account.stakes.at[i];
        if ((!last || stake->resource > last->resource) &&
            (!next || stake->resource < next->resource))
            next = stake;
    }
    return next;
}

void top_write_queues(const struct offline *offline, json_writer *json)
{
    static const char *const keys[COLUMN_COUNT] = {"used",      "pending",  "held",
                                                   "guarantee", "deserved", "limit"};
    struct queue_list queues = list_queues(offline->kube);
    json_open_list(json, "queues");
    EACH_IN (i, &queues) {
        const struct queue *queue = queues.at[i], *parent = queue->account.parent;
        json_open_map(json, NULL);
        json_text(json, "queue", queue->account.name);
        json_text(json, "parent",
                  !parent                ? NULL
                  : parent->account.name ? parent->account.name
                                         : "root");
        json_integer(json, "weight", (int64_t)queue->def.weight);
        json_integer(json, "running_jobs", queue->running);
        json_text(json, "refusal",
                  map_get(&batcher_of(offline->kube)->refusals, queue->account.name));
        for (enum column column = 0; column < COLUMN_COUNT; column++) {
            json_open_map(json, keys[column]);
            for (const struct stake *stake = NULL; (stake = next_stake(queue, stake));)
                if (value_in(queue, stake, column) != UNSET)
                    json_integer(json, resource_name(offline->kube, stake),
                                 (int64_t)wide_min(value_in(queue, stake, column), INT64_MAX));
            json_close_map(json);
        }
        json_close_map(json);
    }
    json_close_list(json);
    vec_free(&queues);
}

/* A table leaves out the count of pods, unless the queue has a bound on it. */
static bool is_shown(const struct offline *offline, const struct queue *queue,
                     const struct stake *stake)
{
    bool is_bounded = stake->guarantee || value_in(queue, stake, COLUMN_LIMIT) != UNSET;
    return is_bounded ||
           ((stake->of[DEMAND] || stake->of[USED] || stake->deserved > 0) &&
            (offline->is_wide || resource_name(offline->kube, stake) != offline->kube->names.pods));
}

/* `stake` is NULL for a queue with nothing to show. */
static void add_row(const struct offline *offline, struct text_table *table,
                    const struct queue *queue, const struct stake *stake, bool is_first)
{
    const char *name = queue->account.name,
               *resource = stake ? resource_name(offline->kube, stake) : "-";
    bool is_closed = map_get(&batcher_of(offline->kube)->refusals, name);
    table_cell(table, is_closed ? BAD : PLAIN, "%*s%s%s",
               queue->depth ? 2 * ((int)queue->depth - 1) : 0, "", is_first ? name : "",
               is_first && is_closed ? " (takes no jobs)" : "");
    table_cell(table, FAINT, "%s", resource);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        wide value = stake ? value_in(queue, stake, column) : UNSET;
        wide limit = stake ? value_in(queue, stake, COLUMN_LIMIT) : UNSET;
        table_cell(table,
                   column != COLUMN_USED || limit == UNSET || value < limit ? PLAIN
                   : value > limit                                          ? BAD
                                                                            : UNSURE,
                   "%s", value == UNSET ? "-" : amount_format(resource, value).text);
    }
}

void top_print_queues(const struct offline *offline)
{
    share_refresh(&offline->kube->share);
    struct queue_list queues = list_queues(offline->kube);
    struct text_table table =
        table_with("QUEUE\tRESOURCE\tUSED\tPENDING\tHELD\tGUARANTEE\tDESERVED\tLIMIT");
    for (size_t i = 0; i < queues.count && offline_has_room(offline, i); i++) {
        size_t rows = 0;
        for (const struct stake *stake = NULL; (stake = next_stake(queues.at[i], stake));)
            if (is_shown(offline, queues.at[i], stake))
                add_row(offline, &table, queues.at[i], stake, !rows++);
        if (!rows)
            add_row(offline, &table, queues.at[i], NULL, true);
    }
    if (queues.count)
        terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, queues.count);
    vec_free(&queues);
}
