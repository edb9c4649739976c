/* stowplan place */
#include "cli/offline.h"

static void write_tasks(const struct offline *offline, json_writer *json, const char *key,
                        const struct task_rows *rows)
{
    json_open_list(json, key);
    EACH_IN (i, rows) {
        json_open_map(json, NULL);
        json_text(json, "task", rows->at[i].task);
        json_text(json, "node", rows->at[i].node);
        if (offline->dialect->write_task)
            offline->dialect->write_task(offline, rows->at[i].source, json);
        json_close_map(json);
    }
    json_close_list(json);
}

static void write_json(const struct offline *offline, const struct plan_view *view)
{
    json_writer *json = json_begin(stdout);
    json_text(json, "verdict", verdict_name(view->verdict));
    write_tasks(offline, json, "placed", &view->placed);
    json_open_list(json, "unplaced");
    EACH_IN (i, &view->unplaced) {
        const struct unplaced_row *unplaced = &view->unplaced.at[i];
        json_open_map(json, NULL);
        json_text(json, "task", unplaced->task);
        json_text(json, "message", unplaced->refusal.message);
        json_texts(json, "hints", unplaced->refusal.hints, list_count(unplaced->refusal.hints));
        json_bool(json, "counts", unplaced->counts);
        json_close_map(json);
    }
    json_close_list(json);
    json_open_list(json, "evicted");
    EACH_IN (i, &view->evicted) {
        const struct evicted_row *evicted = &view->evicted.at[i];
        json_open_map(json, NULL);
        json_text(json, "task", evicted->task);
        json_text(json, "node", evicted->node);
        json_text(json, "for", evicted->preemptor);
        json_text(json, "moved_to", evicted->moved_to);
        json_close_map(json);
    }
    json_close_list(json);
    write_tasks(offline, json, "stopped", &view->stopped);
    json_texts(json, "stalled", view->stalled.at, view->stalled.count);
    if (offline->dialect->write_failure) {
        write_tasks(offline, json, "updated", &view->updated);
        json_open_list(json, "failed");
        EACH_IN (i, &view->failures) {
            json_open_map(json, NULL);
            offline->dialect->write_failure(view->failures.at[i], json);
            json_close_map(json);
        }
        json_close_list(json);
    }
    offline_write_notes(offline, json);
    json_end(json);
}

static const char *row_name(const struct offline *offline, const struct group_row *row,
                            const char *family)
{
    if (row->names.count == 1)
        return row->names.first[0];
    return atom_format(offline->atoms, "%s (%zu %ss)", family, row->names.count,
                       offline->dialect->task_noun);
}

static const void *pair(const struct offline *offline, const void *a, const void *b)
{
    const void *both[] = {a, b};
    return atom_record(offline->atoms, both, sizeof both, 2);
}

/* Replicas go under their family's name; in `wide`, every task goes under its own. */
static void print_placed(const struct offline *offline, const struct plan_view *view)
{
    struct grouping families = {0};
    VEC(struct grouping) nodes = {0};
    EACH_IN (i, &view->placed) {
        const struct task_row *placed = &view->placed.at[i];
        size_t row = grouping_add(
            &families, offline->is_wide ? placed : (const void *)placed->family, i, placed->task);
        if (row == nodes.count && offline_has_room(offline, row))
            must_push(&nodes, (struct grouping){0});
        if (row < nodes.count)
            grouping_add(&nodes.at[row], placed->node, i, placed->node);
    }

    struct text_table table = table_with("PLACED\tON");
    EACH_IN (i, &nodes) {
        const struct group_row *family = &families.rows.at[i];
        struct name_sample sample = {0};
        EACH_IN (j, &nodes.at[i].rows) {
            const struct name_sample *on = &nodes.at[i].rows.at[j].names;
            sample_add(&sample,
                       on->count == 1 || j >= COUNT_OF(sample.first)
                           ? on->first[0]
                           : atom_format(offline->atoms, "%s (%zu)", on->first[0], on->count));
        }
        table_cell(&table, PLAIN, "%s",
                   row_name(offline, family, view->placed.at[family->first].family));
        table_cell_sample(&table, PLAIN, &sample, offline->terminal.width / 2);
        grouping_free(&nodes.at[i]);
    }
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, families.rows.count);
    vec_free(&nodes);
    grouping_free(&families);
}

static void print_unplaced(const struct offline *offline, const struct plan_view *view, bool counts)
{
    struct grouping groups = {0};
    EACH_IN (i, &view->unplaced) {
        const struct unplaced_row *unplaced = &view->unplaced.at[i];
        const void *key = pair(offline, offline->is_wide ? unplaced->task : unplaced->family,
                               pair(offline, unplaced->refusal.message, unplaced->refusal.hints));
        if (unplaced->counts == counts)
            grouping_add(&groups, key, i, unplaced->task);
    }
    if (groups.rows.count) {
        terminal_blank_line(&offline->terminal);
        terminal_say(&offline->terminal, BOLD, 0, "%s",
                     counts ? "Not placed:" : offline->dialect->uncounted_heading);
    }
    for (size_t i = 0; i < groups.rows.count && offline_has_room(offline, i); i++) {
        const struct unplaced_row *first = &view->unplaced.at[groups.rows.at[i].first];
        terminal_say(&offline->terminal, counts ? BAD : PLAIN, 2, "%s",
                     row_name(offline, &groups.rows.at[i], first->family));
        if (groups.rows.at[i].names.count > 1 && first->is_pinned) {
            struct text names = {0};
            sample_write(&groups.rows.at[i].names, offline->terminal.width - 4, &names);
            terminal_say(&offline->terminal, FAINT, 4, "%s", names.at);
            vec_free(&names);
        }
        offline_say_refusal(offline, 4, first->refusal);
    }
    offline_say_more(offline, groups.rows.count);
    grouping_free(&groups);
}

static void print_evicted(const struct offline *offline, const struct plan_view *view)
{
    struct text_table table = table_with("EVICTED\tFROM\tFOR\tMOVES TO");
    size_t rows = 0;
    for (int stranded = 1; stranded >= 0; stranded--) {
        EACH_IN (i, &view->evicted) {
            const struct evicted_row *evicted = &view->evicted.at[i];
            if (evicted->counts != stranded || !offline_has_room(offline, rows++))
                continue;
            table_cell(&table, PLAIN, "%s", evicted->task);
            table_cell(&table, PLAIN, "%s", evicted->node);
            table_cell(&table, PLAIN, "%s", evicted->preemptor);
            table_cell(&table, evicted->counts ? BAD : PLAIN, evicted->moved_to ? "%s" : "(%s)",
                       evicted->moved_to ? evicted->moved_to : evicted->end);
        }
    }
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, rows);
}

static void print_verdict(const struct offline *offline, const struct plan_view *view)
{
    size_t failed = 0, stranded = 0;
    EACH_IN (i, &view->unplaced)
        failed += view->unplaced.at[i].counts;
    EACH_IN (i, &view->evicted)
        stranded += view->evicted.at[i].counts;
    const struct {
        size_t count;
        const char *what;
    } parts[] = {
        {failed, "cannot be placed"},
        {stranded, "evicted with nowhere to go"},
        {view->placed.count, "placed"},
        {view->evicted.count - stranded, stranded ? "more evicted" : "evicted"},
        {view->updated.count, "updated in place"},
        {view->stopped.count, "replaced or scaled away"},
        {view->unplaced.count - failed, "not counted"},
    };
    struct text counts = {0};
    if (view->verdict == VERDICT_YES && !view->placed.count && !view->evicted.count &&
        !view->updated.count && !view->stopped.count)
        text_add(&counts, "there is nothing to place");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].count && counts.count)
            text_add(&counts, ", %zu %s", parts[i].count, parts[i].what);
        else if (parts[i].count)
            text_add(&counts, "%zu %s%s %s", parts[i].count, offline->dialect->task_noun,
                     plural(parts[i].count), parts[i].what);
    }
    terminal_say(&offline->terminal, verdict_tone(view->verdict), 0, "%s%s%s.",
                 verdict_word(view->verdict), counts.count ? ": " : "", text_view(&counts));
    vec_free(&counts);
}

static void print_tables(const struct offline *offline, const struct plan_view *view)
{
    print_verdict(offline, view);
    if (view->placed.count) {
        terminal_blank_line(&offline->terminal);
        print_placed(offline, view);
    }
    if (view->evicted.count) {
        terminal_blank_line(&offline->terminal);
        print_evicted(offline, view);
    }
    print_unplaced(offline, view, true);
    EACH_IN (i, &view->stalled)
        terminal_say(&offline->terminal, BAD, 2, "So %s.", view->stalled.at[i]);
    print_unplaced(offline, view, false);
    offline_print_notes(offline);
}

static int answer_place(struct offline *offline, stow_error *err)
{
    struct plan_view view = {0};
    stow_status status = offline->dialect->place(offline, &view, err);
    if (status == STOW_OK)
        (offline->options->output == OUTPUT_JSON ? write_json : print_tables)(offline, &view);
    plan_view_free(&view);
    return status == STOW_OK ? (int)view.verdict : EXIT_BAD_INPUT;
}

static int run(const struct options *options, stow_error *err)
{
    return offline_run(options, answer_place, err);
}

const struct command place_command = {
    .name = "place",
    .summary = "Where does everything pending, and everything I propose, go?",
    .flags = OFFLINE_FLAGS,
    .about =
        "Places the cluster's pending pods or allocations, and those of what -f proposes. With\n"
        "-f the verdict is about the proposal, its rollout, and whatever it makes worse.\n",
    .examples = "  stowplan place -c cluster.json\n"
                "  stowplan place -c cluster.json -f deployment.yaml -n shop\n"
                "  helm template ./chart | stowplan place -c cluster.json -f - -o json\n"
                "  stowplan place -c state.snap -f web.nomad.hcl\n",
    .run = run,
};
