/* Implements plan_output.h. In tables, the replicas of a workload share a row. */
#include "cli/offline/plan_output.h"

#include "cli/offline/added_nodes.h"
#include "cli/offline/node_names.h"

void plan_write_tasks(const struct offline *offline, json_writer *json, const char *key,
                      const struct task_rows *rows)
{
    json_open_list(json, key);
    EACH_IN (i, rows) {
        json_open_map(json, NULL);
        json_text(json, "task", rows->at[i].task);
        json_text(json, "node", rows->at[i].node);
        if (rows->at[i].from)
            json_text(json, "from", rows->at[i].from);
        if (rows->at[i].source && offline->frontend->ops->write_task)
            offline->frontend->ops->write_task(offline->frontend, rows->at[i].source, json);
        json_close_map(json);
    }
    json_close_list(json);
}

static void write_unplaced(const struct offline *offline, json_writer *json,
                           const struct plan_view *view)
{
    json_open_list(json, "unplaced");
    EACH_IN (i, &view->unplaced) {
        const struct unplaced_row *unplaced = &view->unplaced.at[i];
        json_open_map(json, NULL);
        json_text(json, "task", unplaced->task);
        json_text(json, "message", unplaced->refusal.message);
        json_texts(json, "hints", unplaced->refusal.hints, list_count(unplaced->refusal.hints));
        json_text(json, "cause", refusal_cause(unplaced->refusal));
        json_bool(json, "counts", unplaced->affects_verdict);
        offline_write_manifest(
            json, plan_manifest(offline, unplaced->creator, unplaced->task, unplaced->workload));
        json_close_map(json);
    }
    json_close_list(json);
}

void plan_write_evicted(json_writer *json, const struct plan_view *view)
{
    json_open_list(json, "evicted");
    EACH_IN (i, &view->evicted) {
        const struct evicted_row *evicted = &view->evicted.at[i];
        json_open_map(json, NULL);
        json_text(json, "task", evicted->task);
        json_text(json, "node", evicted->node);
        json_text(json, "for", evicted->preemptor);
        json_text(json, "moved_to", evicted->moved_to);
        json_bool(json, "counts", evicted->affects_verdict);
        json_close_map(json);
    }
    json_close_list(json);
}

void plan_write(const struct offline *offline, json_writer *json, const struct plan_view *view)
{
    plan_write_tasks(offline, json, "placed", &view->placed);
    write_unplaced(offline, json, view);
    plan_write_evicted(json, view);
}

void plan_write_run(const struct offline *offline, json_writer *json, const struct plan_view *view)
{
    plan_write(offline, json, view);
    added_nodes_write(offline, json, &view->added);
    plan_write_tasks(offline, json, "stopped", &view->stopped);
    json_open_list(json, "stalled");
    EACH_IN (i, &view->stalled)
        json_text(json, NULL, view->stalled.at[i].sentence);
    json_close_list(json);
    if (offline->frontend->ops->write_failure) {
        plan_write_tasks(offline, json, "updated", &view->updated);
        json_open_list(json, "failed");
        EACH_IN (i, &view->failures) {
            json_open_map(json, NULL);
            offline->frontend->ops->write_failure(view->failures.at[i], json);
            json_close_map(json);
        }
        json_close_list(json);
    }
}

static const char *row_name(const struct offline *offline, const struct group_row *row,
                            const char *workload)
{
    if (row->names.count == 1)
        return row->names.first[0];
    return atom_format(offline->atoms, "%s (%s)", workload,
                       offline_tasks(offline, row->names.count));
}

static const void *pair(const struct offline *offline, const void *a, const void *b)
{
    const void *both[] = {a, b};
    return atom_array(offline->atoms, both, COUNT_OF(both));
}

/* Lists replicas under their workload's name. With -o wide, each task has its own row. */
void plan_print_placed(const struct offline *offline, const struct plan_view *view,
                       const char *headings)
{
    if (view->placed.count)
        terminal_begin_details(&offline->terminal,
                               atom_format(offline->atoms, "Where %s go%s",
                                           offline_tasks(offline, view->placed.count),
                                           view->placed.count == 1 ? "es" : ""));
    struct grouping workloads = {0};
    VEC(struct grouping) nodes = {0};
    EACH_IN (i, &view->placed) {
        const struct task_row *placed = &view->placed.at[i];
        size_t row =
            grouping_add(&workloads, offline->is_wide ? placed : (const void *)placed->workload, i,
                         placed->task);
        if (row == nodes.count && offline_may_print_row(offline, row))
            must_push(&nodes, (struct grouping){0});
        if (row < nodes.count)
            grouping_add(&nodes.at[row], placed->node, i, placed->node);
    }

    struct text_table table = table_with(headings);
    EACH_IN (i, &nodes) {
        const struct group_row *workload = &workloads.rows.at[i];
        struct name_sample sample = {0};
        size_t begin = list_begin(offline->atoms);
        EACH_IN (j, &nodes.at[i].rows) {
            const struct name_sample *on = &nodes.at[i].rows.at[j].names;
            list_add(offline->atoms, on->first[0]);
            sample_add(&sample,
                       on->count == 1 || j >= COUNT_OF(sample.first)
                           ? on->first[0]
                           : atom_format(offline->atoms, "%s (%zu)", on->first[0], on->count));
        }
        const char *pools = node_names_by_pool(offline, list_end(offline->atoms, begin),
                                               offline->terminal.width / 2);
        table_cell(&table, PLAIN, "%s",
                   row_name(offline, workload, view->placed.at[workload->first].workload));
        if (pools)
            table_cell(&table, PLAIN, "%s", pools);
        else
            table_cell_sample(&table, PLAIN, &sample, offline->terminal.width / 2);
        grouping_free(&nodes.at[i]);
    }
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, workloads.rows.count);
    vec_free(&nodes);
    grouping_free(&workloads);
}

void plan_print_unplaced(const struct offline *offline, const struct plan_view *view,
                         bool affects_verdict, const char *heading)
{
    struct grouping groups = {0};
    EACH_IN (i, &view->unplaced) {
        const struct unplaced_row *unplaced = &view->unplaced.at[i];
        const void *key = pair(offline, offline->is_wide ? unplaced->task : unplaced->workload,
                               pair(offline, unplaced->refusal.message, unplaced->refusal.hints));
        if (unplaced->affects_verdict == affects_verdict)
            grouping_add(&groups, unplaced->creator ? pair(offline, unplaced->creator, key) : key,
                         i, unplaced->task);
    }
    if (groups.rows.count && heading && !affects_verdict) {
        terminal_begin_details(
            &offline->terminal,
            atom_format(offline->atoms, "%s not counted",
                        offline_tasks(offline, view->unplaced.count - plan_count_unplaced(view))));
        terminal_say(&offline->terminal, BOLD, 0, "%s", heading);
    } else if (groups.rows.count && heading) {
        offline_say_heading(offline, "%s", heading);
    }
    for (size_t i = 0; i < groups.rows.count && offline_may_print_row(offline, i); i++) {
        const struct unplaced_row *first = &view->unplaced.at[groups.rows.at[i].first];
        terminal_say(&offline->terminal, affects_verdict ? BAD : PLAIN, 2, "%s",
                     row_name(offline, &groups.rows.at[i], first->workload));
        if (groups.rows.at[i].names.count > 1 && first->is_pinned)
            terminal_say(&offline->terminal, FAINT, 4, "%s",
                         offline_names(offline, &groups.rows.at[i].names));
        offline_say_refusal(offline, 4, first->refusal);
        offline_say_manifest(offline, 4,
                             plan_manifest(offline, first->creator, first->task, first->workload));
    }
    offline_say_more(offline, groups.rows.count);
    grouping_free(&groups);
}

void plan_print_stalled(const struct offline *offline, const struct plan_view *view)
{
    struct map shown = {0}; /* the manifests that the unplaced tasks have pointed to */
    EACH_OF (const struct unplaced_row, row, view->unplaced.at, view->unplaced.count) {
        const struct manifest *manifest =
            plan_manifest(offline, row->creator, row->task, row->workload);
        if (manifest && row->affects_verdict)
            must_slot(&shown, manifest);
    }
    EACH_IN (i, &view->stalled) {
        const struct manifest *manifest =
            offline_manifest(offline, view->stalled.at[i].object, NULL);
        terminal_say(&offline->terminal, BAD, 2, "So %s.", view->stalled.at[i].sentence);
        if (manifest && !map_find(&shown, MAP_KEY(manifest)))
            offline_say_manifest(offline, 4, manifest);
    }
    map_free(&shown);
}

/* Points to the manifests whose tasks leave a victim with nowhere to go. */
static void print_preemptors(const struct offline *offline, const struct plan_view *view)
{
    struct map seen = {0}, workloads = {0};
    if (!offline->frontend->has_proposals || !plan_count_unplaced_victims(view))
        return;
    EACH_IN (i, &view->placed)
        must_slot(&workloads, view->placed.at[i].task)->constant = view->placed.at[i].workload;
    EACH_OF (const struct evicted_row, row, view->evicted.at, view->evicted.count) {
        const struct manifest *manifest = plan_manifest(offline, row->creator, row->preemptor,
                                                        map_get(&workloads, row->preemptor));
        if (row->affects_verdict)
            offline_say_failing_manifest(offline, manifest, "causes an eviction", &seen);
    }
    map_free(&seen);
    map_free(&workloads);
}

void plan_print_evicted(const struct offline *offline, const struct plan_view *view)
{
    if (view->evicted.count)
        terminal_blank_line(&offline->terminal);
    struct text_table table = table_with("EVICTED\tFROM\tFOR\tMOVES TO");
    size_t rows = 0;
    for (int affects_verdict = 1; affects_verdict >= 0; affects_verdict--) {
        EACH_IN (i, &view->evicted) {
            const struct evicted_row *evicted = &view->evicted.at[i];
            if (evicted->affects_verdict != affects_verdict ||
                !offline_may_print_row(offline, rows++))
                continue;
            table_cell(&table, PLAIN, "%s", evicted->task);
            table_cell(&table, PLAIN, "%s", evicted->node);
            table_cell(&table, PLAIN, "%s", evicted->preemptor);
            table_cell(&table, evicted->affects_verdict ? BAD : PLAIN,
                       evicted->moved_to ? "%s" : "(%s)",
                       evicted->moved_to ? evicted->moved_to : evicted->why_not_moved);
        }
    }
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, rows);
    print_preemptors(offline, view);
}

size_t plan_count_unplaced(const struct plan_view *view)
{
    size_t count = 0;
    EACH_IN (i, &view->unplaced)
        count += view->unplaced.at[i].affects_verdict;
    return count;
}

size_t plan_count_unplaced_victims(const struct plan_view *view)
{
    size_t count = 0;
    EACH_IN (i, &view->evicted)
        count += view->evicted.at[i].affects_verdict;
    return count;
}

const char *plan_summary(const struct offline *offline, const struct plan_part *parts, size_t count)
{
    struct text text = {0};
    EACH_OF (const struct plan_part, part, parts, count) {
        if (part->count && text.count)
            text_add(&text, ", %zu %s", part->count, part->what);
        else if (part->count)
            text_add(&text, "%s %s", offline_tasks(offline, part->count), part->what);
    }
    return text_finish(&text, offline->atoms);
}

bool plan_doubts_only_order(const struct offline *offline)
{
    EACH_IN (i, &offline->notes->doubts)
        if (offline->notes->doubts.at[i].assumption != ASSUME_ORDER)
            return false;
    return offline->notes->doubts.count;
}

const char *plan_order_caveat(const struct offline *offline, enum verdict verdict)
{
    return verdict == VERDICT_UNKNOWN && plan_doubts_only_order(offline)
               ? "it depends on the order of scheduling. In some orders, "
               : "";
}
