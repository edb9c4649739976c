/* Implements workload_output.h. */
#include "cli/offline/workload_output.h"

#include <inttypes.h>

void workloads_write(const struct offline *offline, json_writer *json,
                     const struct workload_view *view)
{
    json_open_list(json, "workloads");
    EACH_OF (const struct workload_row, row, view->harmed.at, view->harmed.count) {
        json_open_map(json, NULL);
        json_text(json, "workload", row->workload);
        json_text(json, "kind", row->kind);
        json_text(json, "state", workload_state_name(row->state));
        json_bool(json, "counts", row->affects_verdict);
        json_integer(json, "replicas", row->replicas);
        json_integer(json, "ready_before", row->ready_before);
        json_integer(json, "ready_least", row->ready_least);
        json_integer(json, "ready_after", row->ready_after);
        if (row->budget) {
            json_text(json, "budget", row->budget);
            json_integer(json, "budget_desired", row->budget_desired);
        }
        if (view->is_compared)
            json_bool(json, "worse_with_proposal", row->is_worse);
        offline_write_manifest(json, offline_workload_manifest(offline, row->kind, row->workload));
        json_close_map(json);
    }
    json_close_list(json);
    json_texts(json, "moved_workloads", view->moved.at, view->moved.count);
}

static const char *outcome_of(const struct offline *offline, const struct workload_row *row)
{
    bool is_excluded =
        !row->affects_verdict && !selection_has(&offline->sim->selection, row->workload);
    return atom_format(offline->atoms, "%s%s", workload_row_outcome(offline->atoms, row),
                       is_excluded ? " (not counted)" : "");
}

static void add_cells(const struct offline *offline, struct text_table *table,
                      const struct workload_row *row)
{
    table_cell(table, PLAIN, "%s", row->workload);
    table_cell(table, row->affects_verdict ? BAD : UNSURE, "%s", outcome_of(offline, row));
}

static void say_manifest(const struct offline *offline, const struct workload_row *row,
                         struct map *shown)
{
    if (row->affects_verdict && offline->frontend->has_proposals)
        offline_say_failing_manifest(offline,
                                     offline_workload_manifest(offline, row->kind, row->workload),
                                     workload_state_words(row->state, 1), shown);
}

/* The workloads that the proposal makes worse. Its own are listed apart, since a new workload is
 * always worse off than an absent one. */
struct worse_workloads {
    struct name_sample own, others;
    struct map proposed; /* a set of names, which the first add_worse() fills */
};

static void find_proposed(struct simulation *sim, struct map *out)
{
    struct workload_names names = {0};
    sim->ops->workloads->list_names(sim, &names);
    EACH_IN (i, &names)
        if (names.at[i].is_proposed)
            must_slot(out, names.at[i].name);
    vec_free(&names);
}

static void add_worse(const struct offline *offline, const struct workload_row *row,
                      struct worse_workloads *worse)
{
    if (!worse->own.count && !worse->others.count)
        find_proposed(offline->sim, &worse->proposed);
    bool is_own = map_find(&worse->proposed, MAP_KEY(row->workload));
    sample_add(is_own ? &worse->own : &worse->others, row->workload);
}

static void say_worse(const struct offline *offline, const struct worse_workloads *worse)
{
    if (worse->others.count)
        terminal_say(&offline->terminal, UNSURE, 0, "Worse with the proposal than without it: %s",
                     offline_names(offline, &worse->others));
    if (worse->own.count)
        terminal_say(&offline->terminal, PLAIN, 0, "In the proposal, and new or worse off: %s",
                     offline_names(offline, &worse->own));
    if (!worse->others.count && !worse->own.count)
        terminal_say(&offline->terminal, PLAIN, 0,
                     "The proposed workloads and budgets make none of this worse.");
}

const char *workloads_caveat(const struct offline *offline,
                             const struct removal_result_list *removals)
{
    struct map down = {0}, worse = {0};
    EACH_IN (r, removals) {
        const struct workload_view *view = &removals->at[r].workloads;
        EACH_OF (const struct workload_row, row, view->harmed.at, view->harmed.count) {
            bool is_selected = selection_has(&offline->sim->selection, row->workload);
            if (is_selected && row->state == WORKLOAD_WAS_DOWN &&
                offline->sim->requires_availability)
                must_slot(&down, row->workload);
            if (!is_selected && row->is_worse)
                must_slot(&worse, row->workload);
        }
    }
    struct text text = {0};
    if (down.count)
        text_add(&text, ", apart from %zu that %s", (size_t)down.count,
                 workload_state_words(WORKLOAD_WAS_DOWN, down.count));
    if (worse.count)
        text_add(&text, ", but the proposal harms %zu workload%s outside --only",
                 (size_t)worse.count, plural(worse.count));
    map_free(&down);
    map_free(&worse);
    return text_finish(&text, offline->atoms);
}

void workloads_print(const struct offline *offline, const struct workload_view *view)
{
    if (!view->harmed.count)
        return;
    struct text_table table = table_with("WORKLOAD\tOUTCOME\tREADY\tAT WORST\tIN THE END");
    struct worse_workloads worse = {0};
    struct name_sample moved = {0};
    EACH_IN (i, &view->harmed) {
        const struct workload_row *row = &view->harmed.at[i];
        if (row->is_worse)
            add_worse(offline, row, &worse);
        if (!offline_may_print_row(offline, i))
            continue;
        add_cells(offline, &table, row);
        table_cell(&table, PLAIN, "%" PRId64 " of %" PRId64, row->ready_before, row->replicas);
        table_cell(&table, PLAIN, "%" PRId64, row->ready_least);
        table_cell(&table, PLAIN, "%" PRId64, row->ready_after);
    }
    terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, view->harmed.count);
    struct map manifests = {0};
    EACH_IN (i, &view->harmed)
        say_manifest(offline, &view->harmed.at[i], &manifests);
    map_free(&manifests);
    EACH_IN (i, &view->moved)
        sample_add(&moved, view->moved.at[i]);
    if (moved.count)
        terminal_say(&offline->terminal, FAINT, 0, "Only moving: %s",
                     offline_names(offline, &moved));
    if (view->is_compared)
        say_worse(offline, &worse);
    map_free(&worse.proposed);
}

/* What one removal does to one workload. */
struct harm {
    const struct workload_row *row;
    size_t removal;
};

static int most_serious_first(const void *left, const void *right)
{
    const struct harm *a = left, *b = right;
    if (a->row->affects_verdict != b->row->affects_verdict)
        return a->row->affects_verdict ? -1 : 1;
    return a->row->state != b->row->state         ? ORDER(b->row->state, a->row->state)
           : a->row->workload != b->row->workload ? strcmp(a->row->workload, b->row->workload)
           : a->removal != b->removal             ? ORDER(a->removal, b->removal)
                                                  : strcmp(a->row->kind, b->row->kind);
}

void workloads_print_by_case(const struct offline *offline,
                             const struct removal_result_list *removals, const char *heading)
{
    VEC(struct harm) harms = {0};
    EACH_IN (r, removals)
        EACH_IN (i, &removals->at[r].workloads.harmed)
            must_push(&harms, (struct harm){&removals->at[r].workloads.harmed.at[i], r});
    if (!harms.count)
        return;
    vec_sort(&harms, most_serious_first);
    struct grouping groups = {0};
    struct map worse_names = {0};
    struct worse_workloads worse = {0};
    EACH_IN (i, &harms) {
        const struct workload_row *row = harms.at[i].row;
        const void *key[] = {row->workload, row->kind, outcome_of(offline, row)};
        grouping_add(&groups, atom_array(offline->atoms, key, COUNT_OF(key)), i,
                     removals->at[harms.at[i].removal].name);
        if (row->is_worse && !must_slot(&worse_names, row->workload)->number++)
            add_worse(offline, row, &worse);
    }
    struct text_table table =
        table_with(atom_format(offline->atoms, "WORKLOAD\tOUTCOME\t%s", heading));
    for (size_t i = 0; i < groups.rows.count && offline_may_print_row(offline, i); i++) {
        add_cells(offline, &table, harms.at[groups.rows.at[i].first].row);
        table_cell_sample(&table, PLAIN, &groups.rows.at[i].names, offline->terminal.width / 3);
    }
    terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, groups.rows.count);
    struct map manifests = {0};
    EACH_IN (i, &groups.rows)
        say_manifest(offline, harms.at[groups.rows.at[i].first].row, &manifests);
    map_free(&manifests);
    if (removals->at->workloads.is_compared)
        say_worse(offline, &worse);
    grouping_free(&groups);
    map_free(&worse.proposed);
    map_free(&worse_names);
    vec_free(&harms);
}
