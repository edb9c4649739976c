/* Implements fixes_output.h. */
#include "cli/offline/fixes_output.h"

#include "cli/offline/added_nodes.h"
#include "cli/offline/node_names.h"
#include "cli/offline/plan_output.h"

static const char *const kind_names[FIX_KIND_COUNT] = {
    "uncordon", "toleration", "selector", "spread",   "affinity", "limit",    "idle_claim",
    "claim",    "devices",    "request",  "replicas", "move",     "priority", "nodes"};

static void write_moves(const struct offline *offline, json_writer *json,
                        const struct change_row *change)
{
    plan_write_tasks(offline, json, "moves", &change->moves);
    json_texts(json, "cordon", change->cordoned, list_count(change->cordoned));
    json_integer(json, "at_least", (int64_t)change->moves_at_least);
    json_open_list(json, "steps");
    EACH_OF (const struct change_step, step, change->steps.at, change->steps.count) {
        json_open_map(json, NULL);
        json_text(json, "summary", step->summary);
        json_text(json, "command", step->command);
        json_close_map(json);
    }
    json_close_list(json);
}

static void write_change(const struct offline *offline, json_writer *json,
                         const struct change_row *change)
{
    json_open_map(json, NULL);
    json_text(json, "kind", kind_names[change->kind]);
    json_text(json, "summary", change->text.summary);
    json_text(json, "object", change->text.object);
    json_text(json, "subject", change->text.subject);
    if (change->has_value)
        json_integer(json, "value", change->value);
    if (change->nodes)
        json_texts(json, "nodes", change->nodes, list_count(change->nodes));
    if (change->moves.count)
        write_moves(offline, json, change);
    if (change->added.count)
        new_nodes_write(offline, json, "added", &change->added);
    json_literal(json, "patch", change->text.patch ? change->text.patch : "null");
    json_text(json, "command", change->text.command);
    if (change->text.copy_of) {
        json_open_map(json, "copy");
        json_text(json, "object", change->text.copy_of);
        json_literal(json, "patch", change->text.copy_patch);
        json_close_map(json);
    }
    json_close_map(json);
}

static const char *summary_of(const struct offline *offline, const struct fix *fix)
{
    return fix->count == 1
               ? fix->changes[0].text.summary
               : atom_format(offline->atoms, "%s. Also: %s", fix->changes[0].text.summary,
                             fix->changes[1].text.summary);
}

void fixes_write(const struct offline *offline, json_writer *json, const struct fixes *fixes)
{
    json_open_list(json, "fixes");
    EACH_IN (i, &fixes->found) {
        const struct fix *fix = &fixes->found.at[i];
        json_open_map(json, NULL);
        json_text(json, "summary", summary_of(offline, fix));
        json_bool(json, "order_dependent", fix->view.is_order_dependent);
        json_bool(json, "drastic", fix->drastic_percent);
        json_open_list(json, "changes");
        for (size_t c = 0; c < fix->count; c++)
            write_change(offline, json, &fix->changes[c]);
        json_close_list(json);
        plan_write_tasks(offline, json, "placed", &fix->view.placed);
        plan_write_evicted(json, &fix->view);
        json_close_map(json);
    }
    json_close_list(json);
}

static void print_outcome(const struct offline *offline, const struct fixes *fixes,
                          const struct plan_view *view)
{
    struct name_sample nodes = {0}, victims = {0};
    struct map seen = {0};
    size_t begin = list_begin(offline->atoms);
    EACH_IN (i, &view->placed) {
        if (must_slot(&seen, view->placed.at[i].node)->number++)
            continue;
        sample_add(&nodes, view->placed.at[i].node);
        list_add(offline->atoms, view->placed.at[i].node);
    }
    const char *pools =
        node_names_by_pool(offline, list_end(offline->atoms, begin), offline->terminal.width);
    EACH_IN (i, &view->evicted) {
        const struct evicted_row *victim = &view->evicted.at[i];
        if (list_has(fixes->tasks, victim->preemptor))
            sample_add(&victims,
                       atom_format(offline->atoms, victim->moved_to ? "%s (to %s)" : "%s (%s)",
                                   victim->task,
                                   victim->moved_to ? victim->moved_to : victim->why_not_moved));
    }
    terminal_say(&offline->terminal, PLAIN, 5, "Then %s on %s%s%s.%s",
                 view->placed.count == 1 ? "it runs" : "they run",
                 pools ? pools : offline_names(offline, &nodes),
                 victims.count ? ", by evicting " : "",
                 victims.count ? offline_names(offline, &victims) : "",
                 view->is_order_dependent ? " That depends on order." : "");
    map_free(&seen);
}

static void print_moves(const struct offline *offline, const struct change_row *change)
{
    if (change->moves_at_least < change->moves.count)
        terminal_say(&offline->terminal, PLAIN, 5, "Fewer moves may do, but not fewer than %zu.",
                     change->moves_at_least);
    else if (change->moves.count > 1)
        terminal_say(&offline->terminal, PLAIN, 5, "No fewer moves would do.");
    EACH_OF (const struct change_step, step, change->steps.at, change->steps.count) {
        terminal_say(&offline->terminal, PLAIN, 5, "%s%s", step->summary,
                     step->command ? ":" : ".");
        if (step->command)
            terminal_show(&offline->terminal, 7, step->command);
    }
}

static void print_left_out(const struct offline *offline, const struct fixes *fixes)
{
    if (fixes->order_dependent)
        terminal_say(
            &offline->terminal, FAINT, 2,
            "Fixes that work only in some orders are left out; --assume order lists them.");
}

void fixes_print(const struct offline *offline, const struct fixes *fixes)
{
    size_t tasks = list_count(fixes->tasks);
    bool has_patch = false, patches_pod = false;
    if (!tasks)
        return;
    if (!fixes->found.count) {
        offline_say_heading(
            offline, "No fix was found among single changes and pairs; there may still be one.");
        print_left_out(offline, fixes);
        return;
    }
    offline_say_heading(offline, "Tested fixes%s, the least disruptive first:",
                        tasks > 1 ? atom_format(offline->atoms, " for all %s like it",
                                                offline_tasks(offline, tasks))
                                  : "");
    EACH_IN (i, &fixes->found) {
        const struct fix *fix = &fixes->found.at[i];
        terminal_say(&offline->terminal, GOOD, 2, "%zu. %s.", i + 1, summary_of(offline, fix));
        if (fix->drastic_percent)
            terminal_say(&offline->terminal, UNSURE, 5,
                         "This is drastic: it cuts the request by %d%%.", fix->drastic_percent);
        print_outcome(offline, fixes, &fix->view);
        EACH_OF (const struct change_row, change, fix->changes, fix->count) {
            const struct change_text *w = &change->text;
            has_patch |= w->patch && change->kind != FIX_LIMIT && change->kind != FIX_REPLICAS &&
                         !text_begins(w->object, "Pod ");
            patches_pod |= w->patch && text_begins(w->object, "Pod ");
            print_moves(offline, change);
            if (w->copy_of && !w->command)
                terminal_show(&offline->terminal, 5,
                              atom_format(offline->atoms, "JSON patch for a copy of %s: %s",
                                          w->copy_of, w->copy_patch));
            if (w->command || w->patch)
                terminal_show(&offline->terminal, 5,
                              w->command ? w->command
                                         : atom_format(offline->atoms, "JSON patch for %s: %s",
                                                       w->object, w->patch));
        }
    }
    print_left_out(offline, fixes);
    if (patches_pod)
        terminal_say(&offline->terminal, FAINT, 2,
                     "Most fields of a Pod cannot be changed: patch its manifest, and create the "
                     "pod again.");
    if (has_patch)
        terminal_say(&offline->terminal, FAINT, 2,
                     "Changing the template also replaces the running pods. Check that rollout "
                     "with place -f.");
}
