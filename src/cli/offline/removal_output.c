/* Implements removal_output.h. */
#include "cli/offline/removal_output.h"

#include "cli/offline/added_nodes.h"
#include "cli/offline/node_names.h"
#include "cli/offline/plan_output.h"
#include "cli/offline/workload_output.h"
#include "whatif/questions/availability.h"

static void write_task_notes(const struct offline *offline, json_writer *json, const char *key,
                             const struct task_note_list *notes, bool are_warnings)
{
    static const char *const names[WARNING_COUNT] = {"no_controller", "local_data", "needs_force",
                                                     "not_replaced",  "may_return", "unfinished",
                                                     "host_data",     "job_fails"};
    json_open_list(json, key);
    EACH_OF (const struct task_note, r, notes->at, notes->count) {
        json_open_map(json, NULL);
        json_text(json, "task", r->task);
        json_text(json, "node", r->node);
        if (are_warnings)
            json_text(json, "kind", names[r->warning]);
        if (are_warnings || r->message)
            json_text(json, "message",
                      are_warnings ? offline->sim->ops->removal->warning_texts[r->warning]
                                   : r->message);
        json_close_map(json);
    }
    json_close_list(json);
}

void removal_write(const struct offline *offline, json_writer *json,
                   const struct removal_result *removal)
{
    json_texts(json, "nodes", removal->nodes, list_count(removal->nodes));
    json_integer(json, "displaced_count", (int64_t)removal->displaced);
    workloads_write(offline, json, &removal->workloads);
    plan_write(offline, json, &removal->view);
    added_nodes_write(offline, json, &removal->view.added);
    write_task_notes(offline, json, "called_out", &removal->warnings, true);
    if (removal->how != DRAINED)
        return;
    write_task_notes(offline, json, "vetoed", &removal->blocked, false);
    write_task_notes(offline, json, "staying", &removal->staying, false);
    json_integer(json, "round_count", (int64_t)removal->rounds);
}

void removals_write(const struct offline *offline, json_writer *json, const char *key,
                    const char *name_key, const struct removal_result_list *removals)
{
    json_open_list(json, key);
    EACH_IN (i, removals) {
        json_open_map(json, NULL);
        if (name_key)
            json_text(json, name_key, removals->at[i].name);
        json_text(json, "verdict", verdict_name(removals->at[i].view.verdict));
        json_bool(json, "order_dependent", removals->at[i].view.is_order_dependent);
        removal_write(offline, json, &removals->at[i]);
        json_close_map(json);
    }
    json_close_list(json);
}

void removals_write_warnings(const struct offline *offline, json_writer *json,
                             const struct removal_result_list *removals)
{
    struct task_note_list all = {0};
    EACH_OF (const struct removal_result, removal, removals->at, removals->count)
        EACH_IN (i, &removal->warnings)
            must_push(&all, removal->warnings.at[i]);
    write_task_notes(offline, json, "called_out", &all, true);
    vec_free(&all);
}

/* Groups tasks by their note, so that each note is printed once. */
struct note_groups {
    struct grouping groups;
    VEC(const char *) texts;
    struct map seen; /* the pairs of a task and a text that were added */
};

static void gather(const struct offline *offline, struct note_groups *groups,
                   const struct task_note_list *notes)
{
    EACH_IN (i, notes) {
        const struct task_note *r = &notes->at[i];
        const char *text =
            r->message ? r->message : offline->sim->ops->removal->warning_texts[r->warning];
        const void *both[] = {r->task, text};
        if (must_slot(&groups->seen, atom_bytes(offline->atoms, both, sizeof both))->number++)
            continue;
        if (grouping_add(&groups->groups, offline->is_wide ? (const void *)r : text, i, r->task) ==
            groups->texts.count)
            must_push(&groups->texts, text);
    }
}

static void print_note_groups(const struct offline *offline, struct note_groups *groups,
                              enum tone tone, const char *heading)
{
    if (groups->texts.count && heading)
        offline_say_heading(offline, "%s", heading);
    for (size_t i = 0; i < groups->texts.count && offline_may_print_row(offline, i); i++) {
        terminal_say(&offline->terminal, tone, 2, "%s",
                     offline_names(offline, &groups->groups.rows.at[i].names));
        terminal_say(&offline->terminal, PLAIN, 4, "%s", groups->texts.at[i]);
    }
    offline_say_more(offline, groups->texts.count);
    grouping_free(&groups->groups);
    vec_free(&groups->texts);
    map_free(&groups->seen);
}

static void print_obstacles(const struct offline *offline, const struct removal_result *removal,
                            bool has_headings)
{
    struct note_groups blocked = {0};
    gather(offline, &blocked, &removal->blocked);
    plan_print_unplaced(offline, &removal->view, true, has_headings ? "Not placed:" : NULL);
    print_note_groups(offline, &blocked, BAD, has_headings ? "Not evicted:" : NULL);
    plan_print_evicted(offline, &removal->view);
}

void removals_print_warnings(const struct offline *offline,
                             const struct removal_result_list *removals)
{
    struct note_groups groups = {0};
    EACH_IN (i, removals) {
        const struct removal_result *removal = &removals->at[i];
        struct map vetoed = {0};
        EACH_IN (v, &removal->blocked)
            must_slot(&vetoed, removal->blocked.at[v].task);
        /* A task that nothing would replace has been listed already, if it is lost or its eviction
         * is blocked. */
        EACH_OF (struct task_note, r, removal->warnings.at, removal->warnings.count)
            if (!r->is_loss || (removal->how == DRAINED && !map_find(&vetoed, MAP_KEY(r->task))))
                gather(offline, &groups, &(struct task_note_list){r, 1});
        map_free(&vetoed);
    }
    print_note_groups(offline, &groups, UNSURE, "Warnings:");
}

void removal_print(const struct offline *offline, const struct removal_result *removal)
{
    workloads_print(offline, &removal->workloads);
    print_obstacles(offline, removal, true);
    if (availability_decides(offline->sim))
        plan_print_unplaced(offline, &removal->view, false,
                            "Not placed, and not needed for a yes:");
    removals_print_warnings(offline,
                            &(struct removal_result_list){(struct removal_result *)removal, 1});
    added_nodes_print(offline, &removal->view.added);
    plan_print_placed(offline, &removal->view, "MOVES\tTO");
    if (removal->staying.count || removal->rounds > 1)
        terminal_blank_line(&offline->terminal);
    if (removal->staying.count)
        terminal_say(&offline->terminal, FAINT, 0,
                     "Not evicted, because they belong to their nodes: %s.",
                     offline_tasks(offline, removal->staying.count));
    if (removal->rounds > 1)
        terminal_say(
            &offline->terminal, FAINT, 0,
            "Disruption budgets slow the drain to %zu rounds, each of which waits for replacements "
            "to be ready.",
            removal->rounds);
}

void removals_print_failures(const struct offline *offline,
                             const struct removal_result_list *removals, const char *before,
                             const char *after)
{
    size_t rows = 0;
    EACH_IN (i, removals) {
        if (removals->at[i].view.verdict != VERDICT_NO || !offline_may_print_row(offline, rows++))
            continue;
        offline_say_heading(offline, "%s%s%s: %s.", before, removals->at[i].name, after,
                            removal_summary(offline, &removals->at[i]));
        print_obstacles(offline, &removals->at[i], false);
    }
    offline_say_more(offline, rows);
}

static const char *summarize_tasks(const struct offline *offline,
                                   const struct removal_result *removal)
{
    const struct plan_view *view = &removal->view;
    if (availability_decides(offline->sim) &&
        (removal->workloads.harmed.count || removal->workloads.moved.count))
        return workload_view_summary(offline->atoms, &removal->workloads);
    size_t unplaced_victims = plan_count_unplaced_victims(view);
    const struct plan_part parts[] = {
        {plan_count_unplaced(view), "cannot be placed"},
        {removal->blocked.count, "cannot be evicted"},
        {unplaced_victims, "preempted with nowhere to go"},
        {view->placed.count, "would move"},
        {view->evicted.count - unplaced_victims, "preempted"},
        {removal->how == DRAINED ? removal->unreplaced : 0, "will not come back"},
    };
    const char *summary = plan_summary(offline, parts, COUNT_OF(parts));
    return *summary             ? summary
           : removal->displaced ? "nothing is known to move"
                                : "nothing has to move";
}

void removals_print_survival(const struct offline *offline,
                             const struct removal_result_list *losses, bool removes_nodes)
{
    size_t failed = removals_tally(losses).failed;
    offline_say_heading(offline, "%s, %s in %s %zu case%s, losing each %s in turn.",
                        removes_nodes ? "Without those nodes" : "With all the nodes",
                        removal_requirement(offline, !failed),
                        failed ? atom_format(offline->atoms, "%zu of", failed) : "all",
                        losses->count, plural(losses->count), offline->options->survive);
    workloads_print_by_case(offline, losses, "WITHOUT");
    removals_print_failures(offline, losses, "Without ", "");
}

const char *removal_summary(const struct offline *offline, const struct removal_result *removal)
{
    return atom_format(offline->atoms, "%s%s", summarize_tasks(offline, removal),
                       added_nodes_clause(offline, &removal->view.added, removal->view.verdict));
}

const char *removal_node_names(const struct offline *offline, const struct removal_result *removal)
{
    struct name_sample sample = {0};
    struct text all = {0};
    const char *pools =
        list_count(removal->nodes) > COUNT_OF(sample.first)
            ? node_names_by_pool(offline, removal->nodes, offline->terminal.width * 2 / 3)
            : NULL;
    if (pools)
        return pools;
    EACH (i, removal->nodes) {
        sample_add(&sample, removal->nodes[i]);
        if (offline->is_wide)
            text_add(&all, "%s%s", i ? ", " : "", removal->nodes[i]);
    }
    return offline->is_wide ? text_finish(&all, offline->atoms) : offline_names(offline, &sample);
}

const char *removal_requirement(const struct offline *offline, bool is_met)
{
    const struct simulation *sim = offline->sim;
    return atom_format(offline->atoms, "%severy%s %s", is_met ? "" : "not ",
                       sim->selection.is_given      ? " selected workload"
                       : sim->requires_availability ? " workload"
                                                    : "thing",
                       sim->requires_availability ? "stays available" : "comes back");
}

void removal_mark_nodes(struct offline *offline, const struct removal_result *removal,
                        enum node_mark mark)
{
    EACH (i, removal->nodes)
        offline_mark(offline, removal->nodes[i],
                     removal->view.verdict == VERDICT_NO ? MARK_FAILS : mark);
    for (size_t i = 0; mark == MARK_REMOVED && i < removal->view.placed.count; i++)
        offline_mark(offline, removal->view.placed.at[i].node, MARK_GETS_TASKS);
}

struct removal_tally removals_tally(const struct removal_result_list *removals)
{
    struct removal_tally tally = {0};
    EACH_IN (i, removals) {
        tally.failed += removals->at[i].view.verdict == VERDICT_NO;
        tally.order_dependent += removals->at[i].view.is_order_dependent;
        tally.displaced += removals->at[i].displaced;
    }
    return tally;
}
