/* The table has a row for each queue, with the resource in which it is furthest over its share. */
#include "cli/offline/top_history.h"

#include "sched/queue/share_history.h"

#include <math.h>

struct standing {
    const struct resource *resource; /* NULL if the queue has used nothing lately */
    double use, share;
};

/* The margin keeps a queue that has had just its share from being over by rounding. */
static bool is_over(struct standing standing)
{
    return standing.use > 1.005 * standing.share;
}

static struct standing standing_in(const struct queue_tree *tree, const struct queue *queue,
                                   const struct resource *resource)
{
    double use = queue->entity.parent ? share_history_use(tree, queue, resource->number) : 0;
    return use > 0 ? (struct standing){resource, use,
                                       share_history_fair_amount(tree, queue, resource->number)}
                   : (struct standing){0};
}

static struct standing dominant_standing(const struct queue_tree *tree, const struct queue *queue)
{
    struct standing most = {0};
    EACH_IN (i, &tree->cluster->resources) {
        struct standing own = standing_in(tree, queue, tree->cluster->resources.at[i]);
        if (own.share > 0 && (!most.resource || own.use * most.share > most.use * own.share))
            most = own;
    }
    return most;
}

void top_write_history(const struct queues_view *view, const struct queue *queue, json_writer *json)
{
    const struct queue_tree *tree = view->tree;
    if (!tree->history.half_life)
        return;
    for (int is_share = 0; is_share <= 1; is_share++) {
        json_open_map(json, is_share ? "recent_share" : "recent_use");
        EACH_IN (i, &tree->cluster->resources) {
            struct standing own = standing_in(tree, queue, tree->cluster->resources.at[i]);
            if (own.resource)
                json_real(json, own.resource->name, is_share ? own.share : own.use);
        }
        json_close_map(json);
    }
    json_bool(json, "over_share", is_over(dominant_standing(tree, queue)));
}

void top_print_history(const struct offline *offline, const struct queues_view *view,
                       const struct queue *const *queues, size_t count)
{
    const struct queue_tree *tree = view->tree;
    int64_t half_life = tree->history.half_life;
    if (!half_life || !count)
        return;
    struct text_table table = table_with("QUEUE\tRESOURCE\tRECENT USE\tSHARE\tOF ITS SHARE");
    for (size_t i = 0; i < count && queues[i]->entity.parent && offline_may_print_row(offline, i);
         i++) {
        struct standing own = dominant_standing(tree, queues[i]);
        table_cell(&table, PLAIN, "%*s%s", 2 * ((int)queues[i]->depth - 1), "",
                   queues[i]->entity.name);
        table_cell(&table, FAINT, "%s", own.resource ? own.resource->name : "-");
        if (!own.resource) {
            for (int column = 0; column < 3; column++)
                table_cell(&table, PLAIN, "-");
            continue;
        }
        double capacity = wide_to_double(own.resource->total_capacity);
        table_cell(&table, PLAIN, "%.0f%%", 100 * own.use / fmax(capacity, 1));
        table_cell(&table, PLAIN, "%.0f%%", 100 * own.share / fmax(capacity, 1));
        table_cell(&table, is_over(own) ? UNSURE : PLAIN, "%.0f%%%s", 100 * own.use / own.share,
                   is_over(own) ? " (over)" : "");
    }
    terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    terminal_blank_line(&offline->terminal);
    terminal_say(&offline->terminal, PLAIN, 0,
                 "Recent use and share are parts of the cluster. The half-life is %g%s.",
                 (double)half_life / (half_life % 3600 ? 1 : 3600), half_life % 3600 ? "s" : "h");
}
