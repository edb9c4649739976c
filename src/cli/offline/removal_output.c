/* The futures of drains and losses, in words and in JSON. */
#include "cli/offline/removal_output.h"

#include "cli/offline/plan_rows.h"

static void write_remarks(const struct offline *offline, json_writer *json, const char *key,
                          const struct task_note_list *remarks, bool have_concerns)
{
    static const char *const names[WARNING_COUNT] = {"no_controller", "local_data", "needs_force",
                                                     "not_replaced",  "may_return", "unfinished",
                                                     "host_data",     "job_fails"};
    json_open_list(json, key);
    EACH_OF (const struct task_note, r, remarks->at, remarks->count) {
        json_open_map(json, NULL);
        json_text(json, "task", r->task);
        json_text(json, "node", r->node);
        if (have_concerns)
            json_text(json, "kind", names[r->warning]);
        if (have_concerns || r->message)
            json_text(json, "message",
                      have_concerns ? offline->sim->ops->removal->warning_texts[r->warning]
                                    : r->message);
        json_close_map(json);
    }
    json_close_list(json);
}

void future_write(const struct offline *offline, json_writer *json,
                  const struct removal_result *future)
{
    json_texts(json, "nodes", future->nodes, list_count(future->nodes));
    json_integer(json, "displaced_count", (int64_t)future->displaced);
    plan_write(offline, json, &future->view);
    write_remarks(offline, json, "called_out", &future->warnings, true);
    if (future->how != DRAINED)
        return;
    write_remarks(offline, json, "vetoed", &future->blocked, false);
    write_remarks(offline, json, "staying", &future->staying, false);
    json_integer(json, "round_count", (int64_t)future->rounds);
}

void futures_write(const struct offline *offline, json_writer *json, const char *key,
                   const char *name_key, const struct removal_result_list *futures)
{
    json_open_list(json, key);
    EACH_IN (i, futures) {
        json_open_map(json, NULL);
        if (name_key)
            json_text(json, name_key, futures->at[i].name);
        json_text(json, "verdict", verdict_name(futures->at[i].view.verdict));
        json_bool(json, "order_dependent", futures->at[i].view.is_order_dependent);
        future_write(offline, json, &futures->at[i]);
        json_close_map(json);
    }
    json_close_list(json);
}

/* Tasks with the same remark share it. */
struct remark_sheet {
    struct grouping groups;
    VEC(const char *) texts;
    struct map seen; /* a task and a text */
};

static void gather(const struct offline *offline, struct remark_sheet *sheet,
                   const struct task_note_list *remarks)
{
    EACH_IN (i, remarks) {
        const struct task_note *r = &remarks->at[i];
        const char *text =
            r->message ? r->message : offline->sim->ops->removal->warning_texts[r->warning];
        const void *both[] = {r->task, text};
        if (must_slot(&sheet->seen, atom_bytes(offline->atoms, both, sizeof both))->number++)
            continue;
        if (grouping_add(&sheet->groups, offline->is_wide ? (const void *)r : text, i, r->task) ==
            sheet->texts.count)
            must_push(&sheet->texts, text);
    }
}

static void print_sheet(const struct offline *offline, struct remark_sheet *sheet, enum tone tone,
                        const char *heading)
{
    if (sheet->texts.count && heading)
        offline_say_heading(offline, "%s", heading);
    for (size_t i = 0; i < sheet->texts.count && offline_has_room(offline, i); i++) {
        terminal_say(&offline->terminal, tone, 2, "%s",
                     offline_names(offline, &sheet->groups.rows.at[i].names));
        terminal_say(&offline->terminal, PLAIN, 4, "%s", sheet->texts.at[i]);
    }
    offline_say_more(offline, sheet->texts.count);
    grouping_free(&sheet->groups);
    vec_free(&sheet->texts);
    map_free(&sheet->seen);
}

static void print_obstacles(const struct offline *offline, const struct removal_result *future,
                            bool has_headings)
{
    struct remark_sheet vetoes = {0};
    gather(offline, &vetoes, &future->blocked);
    plan_print_unplaced(offline, &future->view, true, has_headings ? "Not placed:" : NULL);
    print_sheet(offline, &vetoes, BAD, has_headings ? "Not evicted:" : NULL);
    plan_print_evicted(offline, &future->view);
}

void futures_print_call_outs(const struct offline *offline,
                             const struct removal_result_list *futures)
{
    struct remark_sheet sheet = {0};
    EACH_IN (i, futures) {
        const struct removal_result *future = &futures->at[i];
        struct map vetoed = {0};
        EACH_IN (v, &future->blocked)
            must_slot(&vetoed, future->blocked.at[v].task);
        /* One that nothing would replace is listed already, if it is lost or its eviction vetoed.
         */
        EACH_OF (struct task_note, r, future->warnings.at, future->warnings.count)
            if (!r->is_loss || (future->how == DRAINED && !map_find(&vetoed, MAP_KEY(r->task))))
                gather(offline, &sheet, &(struct task_note_list){r, 1});
        map_free(&vetoed);
    }
    print_sheet(offline, &sheet, UNSURE, "Take note:");
}

void future_print(const struct offline *offline, const struct removal_result *future)
{
    print_obstacles(offline, future, true);
    futures_print_call_outs(offline,
                            &(struct removal_result_list){(struct removal_result *)future, 1});
    plan_print_placed(offline, &future->view, "MOVES\tTO");
    if (future->staying.count || future->rounds > 1)
        terminal_blank_line(&offline->terminal);
    if (future->staying.count)
        terminal_say(&offline->terminal, FAINT, 0, "Staying with their nodes: %s.",
                     offline_tasks(offline, future->staying.count));
    if (future->rounds > 1)
        terminal_say(&offline->terminal, FAINT, 0,
                     "Disruption budgets pace it: %zu rounds, each of which waits for replacements "
                     "to be ready.",
                     future->rounds);
}

void futures_print_failures(const struct offline *offline,
                            const struct removal_result_list *futures, const char *before,
                            const char *after)
{
    size_t rows = 0;
    EACH_IN (i, futures) {
        if (futures->at[i].view.verdict != VERDICT_NO || !offline_has_room(offline, rows++))
            continue;
        offline_say_heading(offline, "%s%s%s: %s.", before, futures->at[i].name, after,
                            future_summary(offline, &futures->at[i]));
        print_obstacles(offline, &futures->at[i], false);
    }
    offline_say_more(offline, rows);
}

const char *future_summary(const struct offline *offline, const struct removal_result *future)
{
    const struct plan_view *view = &future->view;
    size_t stranded = plan_count_stranded(view);
    const struct plan_part parts[] = {
        {plan_count_unplaced(view), "cannot be placed"},
        {future->blocked.count, "cannot be evicted"},
        {stranded, "preempted with nowhere to go"},
        {view->placed.count, view->placed.count == 1 ? "moves" : "move"},
        {view->evicted.count - stranded, "preempted"},
        {future->how == DRAINED ? future->unreplaced : 0, "will not come back"},
    };
    const char *summary = plan_sum_up(offline, parts, COUNT_OF(parts));
    return *summary            ? summary
           : future->displaced ? "nothing is known to move"
                               : "nothing has to move";
}

const char *future_nodes(const struct offline *offline, const struct removal_result *future)
{
    struct name_sample sample = {0};
    struct text all = {0};
    EACH (i, future->nodes) {
        sample_add(&sample, future->nodes[i]);
        if (offline->is_wide)
            text_add(&all, "%s%s", i ? ", " : "", future->nodes[i]);
    }
    return offline->is_wide ? text_finish(&all, offline->atoms) : offline_names(offline, &sample);
}

void future_mark(struct offline *offline, const struct removal_result *future, enum mark mark)
{
    EACH (i, future->nodes)
        offline_mark(offline, future->nodes[i],
                     future->view.verdict == VERDICT_NO ? MARK_FAILS : mark);
    for (size_t i = 0; mark == MARK_GOES && i < future->view.placed.count; i++)
        offline_mark(offline, future->view.placed.at[i].node, MARK_GAINS);
}

struct futures_tally futures_count(const struct removal_result_list *futures)
{
    struct futures_tally tally = {0};
    EACH_IN (i, futures) {
        tally.failed += futures->at[i].view.verdict == VERDICT_NO;
        tally.order_dependent += futures->at[i].view.is_order_dependent;
        tally.displaced += futures->at[i].displaced;
    }
    return tally;
}
