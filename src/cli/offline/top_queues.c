/* Implements top_queues.h. The table has a row for each queue and resource. */
#include "cli/offline/top_queues.h"

#include "cli/offline/top_history.h"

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
    size_t count, capacity;
};

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct queue *const *)a)->entity.name,
                  (*(const struct queue *const *)b)->entity.name);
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

/* Lists the queues with parents before their children, and then the limits of users and groups. */
static struct queue_list list_queues(const struct queues_view *view)
{
    struct queue_list all = {0}, caps = {0};
    list_below(&view->tree->root, &all);
    const struct queue *cap;
    for (size_t cursor = 0; (cap = map_next_pointer(view->user_limits, &cursor));)
        if (cap->charged_job_count)
            must_push(&caps, cap);
    vec_sort(&caps, by_name);
    EACH_IN (i, &caps)
        must_push(&all, caps.at[i]);
    vec_free(&caps);
    return all;
}

/* Returns UNSET where there is nothing to show. */
static wide value_in(const struct queue *queue, const struct resource_usage *usage,
                     enum column column)
{
    wide values[COLUMN_COUNT] = {usage->sum[USAGE_ALLOCATED],
                                 usage->sum[USAGE_REQUESTED] - usage_staying(usage),
                                 usage->sum[USAGE_HELD_FOR_MINIMUM] +
                                     usage->sum[USAGE_HELD_ON_NODES],
                                 usage->guarantee,
                                 usage->deserved,
                                 UNSET};
    EACH_AMOUNT (i, queue->def.limit)
        if (queue->def.limit[i].resource == usage->resource)
            values[COLUMN_LIMIT] = queue->def.limit[i].value;
    return values[column] || column >= COLUMN_DESERVED ? values[column] : UNSET;
}

static const char *resource_name(const struct queues_view *view, const struct resource_usage *usage)
{
    return view->tree->cluster->resources.at[usage->resource]->name;
}

/* Returns the queue's usage of the next resource after `last`, which may be NULL. */
static const struct resource_usage *next_usage(const struct queue *queue,
                                               const struct resource_usage *last)
{
    const struct resource_usage *next = NULL;
    EACH_IN (i, &queue->entity.usages) {
        const struct resource_usage *usage = &queue->entity.usages.at[i];
        if ((!last || usage->resource > last->resource) &&
            (!next || usage->resource < next->resource))
            next = usage;
    }
    return next;
}

static void write_queues(const struct queues_view *view, json_writer *json)
{
    static const char *const keys[COLUMN_COUNT] = {"used",      "pending",  "held",
                                                   "guarantee", "deserved", "limit"};
    struct queue_list queues = list_queues(view);
    json_open_list(json, "queues");
    EACH_IN (i, &queues) {
        const struct queue *queue = queues.at[i], *parent = queue->entity.parent;
        json_open_map(json, NULL);
        json_text(json, "queue", queue->entity.name);
        json_text(json, "parent",
                  !parent               ? NULL
                  : parent->entity.name ? parent->entity.name
                                        : "root");
        json_integer(json, "weight", (int64_t)queue->def.weight);
        json_integer(json, "running_jobs", queue->running);
        json_text(json, "refusal", map_get(view->refusals, queue->entity.name));
        for (enum column column = 0; column < COLUMN_COUNT; column++) {
            json_open_map(json, keys[column]);
            for (const struct resource_usage *usage = NULL; (usage = next_usage(queue, usage));)
                if (value_in(queue, usage, column) != UNSET)
                    json_integer(json, resource_name(view, usage),
                                 (int64_t)wide_min(value_in(queue, usage, column), INT64_MAX));
            json_close_map(json);
        }
        top_write_history(view, queue, json);
        json_close_map(json);
    }
    json_close_list(json);
    vec_free(&queues);
}

/* A table leaves out the count of pods, unless the queue limits or guarantees it. */
static bool is_shown(const struct offline *offline, const struct queues_view *view,
                     const struct queue *queue, const struct resource_usage *usage)
{
    bool is_bounded = usage->guarantee || value_in(queue, usage, COLUMN_LIMIT) != UNSET;
    return is_bounded ||
           ((usage->sum[USAGE_DEMAND] || usage->sum[USAGE_ALLOCATED] || usage->deserved > 0) &&
            (offline->is_wide || resource_name(view, usage) != view->task_count));
}

/* `usage` is NULL for a queue with nothing to show. */
static void add_row(const struct offline *offline, const struct queues_view *view,
                    struct text_table *table, const struct queue *queue,
                    const struct resource_usage *usage, bool is_first)
{
    const char *name = queue->entity.name, *resource = usage ? resource_name(view, usage) : "-";
    bool is_closed = map_get(view->refusals, name);
    table_cell(table, is_closed ? BAD : PLAIN, "%*s%s%s",
               queue->depth ? 2 * ((int)queue->depth - 1) : 0, "", is_first ? name : "",
               is_first && is_closed ? " (takes no jobs)" : "");
    table_cell(table, FAINT, "%s", resource);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        wide value = usage ? value_in(queue, usage, column) : UNSET;
        wide limit = usage ? value_in(queue, usage, COLUMN_LIMIT) : UNSET;
        table_cell(table,
                   column != COLUMN_USED || limit == UNSET || value < limit ? PLAIN
                   : value > limit                                          ? BAD
                                                                            : UNSURE,
                   "%s", value == UNSET ? "-" : offline_amount(offline, resource, value));
    }
}

static void print_queues(const struct offline *offline, const struct queues_view *view)
{
    queue_tree_refresh(view->tree);
    struct queue_list queues = list_queues(view);
    struct text_table table =
        table_with("QUEUE\tRESOURCE\tUSED\tPENDING\tHELD\tGUARANTEE\tDESERVED\tLIMIT");
    for (size_t i = 0; i < queues.count && offline_may_print_row(offline, i); i++) {
        size_t rows = 0;
        for (const struct resource_usage *usage = NULL; (usage = next_usage(queues.at[i], usage));)
            if (is_shown(offline, view, queues.at[i], usage))
                add_row(offline, view, &table, queues.at[i], usage, !rows++);
        if (!rows)
            add_row(offline, view, &table, queues.at[i], NULL, true);
    }
    if (queues.count)
        terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, queues.count);
    top_print_history(offline, view, queues.at, queues.count);
    vec_free(&queues);
}

void top_write_queues(const struct offline *offline, json_writer *json)
{
    if (!offline->frontend->ops->queues)
        return;
    struct queues_view view = offline->frontend->ops->queues(offline->frontend);
    write_queues(&view, json);
}

void top_print_queues(const struct offline *offline)
{
    if (!offline->frontend->ops->queues)
        return;
    struct queues_view view = offline->frontend->ops->queues(offline->frontend);
    print_queues(offline, &view);
}
