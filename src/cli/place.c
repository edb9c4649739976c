/* stowplan place */
#include "cli/offline.h"
#include "kube/lineage.h"

static void write_json(const struct offline *offline, const struct answer *answer)
{
    const struct kube *kube = offline->kube;
    json_writer *json = json_begin(stdout);
    json_text(json, "verdict", verdict_name(answer->verdict));
    json_open_list(json, "placed");
    EACH_IN (i, &answer->placed) {
        json_open_map(json, NULL);
        json_text(json, "task", answer->placed.at[i].pod->object.key);
        json_text(json, "node", world_node_name(kube, answer->placed.at[i].node));
        json_close_map(json);
    }
    json_close_list(json);
    json_open_list(json, "unplaced");
    EACH_IN (i, &answer->unplaced) {
        const struct unplaced *unplaced = &answer->unplaced.at[i];
        json_open_map(json, NULL);
        json_text(json, "task", unplaced->pod->object.key);
        json_text(json, "message", unplaced->refusal.message);
        json_texts(json, "hints", unplaced->refusal.hints, list_count(unplaced->refusal.hints));
        json_bool(json, "counts", unplaced->counts);
        json_close_map(json);
    }
    json_close_list(json);
    json_open_list(json, "evicted");
    EACH_IN (i, &answer->evicted) {
        const struct evicted *evicted = &answer->evicted.at[i];
        json_open_map(json, NULL);
        json_text(json, "task", evicted->pod->object.key);
        json_text(json, "node", world_node_name(kube, evicted->from));
        json_text(json, "for", evicted->preemptor->object.key);
        json_text(json, "moved_to", world_node_name(kube, evicted->moved_to));
        json_close_map(json);
    }
    json_close_list(json);
    json_open_list(json, "stopped");
    EACH_IN (i, &answer->stopped) {
        json_open_map(json, NULL);
        json_text(json, "task", answer->stopped.at[i]->object.key);
        json_text(json, "node", answer->stopped.at[i]->node);
        json_close_map(json);
    }
    json_close_list(json);
    json_texts(json, "stalled", answer->stalled.at, answer->stalled.count);
    offline_write_notes(offline, json);
    json_end(json);
}

/* Replicas go under their workload's name; in `wide`, every pod goes under its own. */
static const char *family_of(const struct offline *offline, const struct pod *pod)
{
    enum kind kind;
    const char *owner = offline->is_wide ? NULL : lineage_top_owner(offline->kube, pod, &kind);
    return owner && !pod->is_mirror ? owner : pod->object.key;
}

static const char *row_name(const struct offline *offline, const struct group_row *row,
                            const struct pod *first)
{
    if (row->names.count == 1)
        return first->object.key;
    return atom_format(offline->kube->atoms, "%s (%zu pods)", family_of(offline, first),
                       row->names.count);
}

static const void *pair(const struct offline *offline, const void *a, const void *b)
{
    const void *both[] = {a, b};
    return atom_record(offline->kube->atoms, both, sizeof both, 2);
}

static void print_placed(const struct offline *offline, const struct answer *answer)
{
    struct grouping families = {0};
    VEC(struct grouping) nodes = {0};
    EACH_IN (i, &answer->placed) {
        const struct pod *pod = answer->placed.at[i].pod;
        const char *node = world_node_name(offline->kube, answer->placed.at[i].node);
        size_t row = grouping_add(&families, family_of(offline, pod), i, pod->object.key);
        if (row == nodes.count && offline_has_room(offline, row))
            must_push(&nodes, (struct grouping){0});
        if (row < nodes.count)
            grouping_add(&nodes.at[row], node, i, node);
    }
    struct text_table table = table_with("PLACED\tON");
    EACH_IN (i, &nodes) {
        const struct group_row *family = &families.rows.at[i];
        struct name_sample sample = {0};
        EACH_IN (j, &nodes.at[i].rows) {
            const struct name_sample *on = &nodes.at[i].rows.at[j].names;
            sample_add(&sample, on->count == 1 || j >= COUNT_OF(sample.first)
                                    ? on->first[0]
                                    : atom_format(offline->kube->atoms, "%s (%zu)", on->first[0],
                                                  on->count));
        }
        table_cell(&table, PLAIN, "%s",
                   row_name(offline, family, answer->placed.at[family->first].pod));
        table_cell_sample(&table, PLAIN, &sample, offline->terminal.width / 2);
        grouping_free(&nodes.at[i]);
    }
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, families.rows.count);
    vec_free(&nodes);
    grouping_free(&families);
}

static void print_unplaced(const struct offline *offline, const struct answer *answer, bool counts)
{
    struct grouping groups = {0};
    EACH_IN (i, &answer->unplaced) {
        const struct unplaced *unplaced = &answer->unplaced.at[i];
        const void *key = pair(offline, family_of(offline, unplaced->pod),
                               pair(offline, unplaced->refusal.message, unplaced->refusal.hints));
        if (unplaced->counts == counts)
            grouping_add(&groups, key, i, unplaced->pod->object.key);
    }
    if (groups.rows.count) {
        terminal_blank_line(&offline->terminal);
        terminal_say(&offline->terminal, BOLD, 0, "%s",
                     counts ? "Not placed:" : "Gated or stuck already, and not counted:");
    }
    for (size_t i = 0; i < groups.rows.count && offline_has_room(offline, i); i++) {
        const struct unplaced *first = &answer->unplaced.at[groups.rows.at[i].first];
        terminal_say(&offline->terminal, counts ? BAD : PLAIN, 2, "%s",
                     row_name(offline, &groups.rows.at[i], first->pod));
        if (groups.rows.at[i].names.count > 1 && first->pod->object.owner_kind == KIND_DAEMON_SET) {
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

static void print_evicted(const struct offline *offline, const struct answer *answer)
{
    struct text_table table = table_with("EVICTED\tFROM\tFOR\tMOVES TO");
    size_t rows = 0;
    for (int stranded = 1; stranded >= 0; stranded--) {
        EACH_IN (i, &answer->evicted) {
            const struct evicted *evicted = &answer->evicted.at[i];
            const struct pod *pod = evicted->pod;
            if (evicted->counts != stranded || !offline_has_room(offline, rows++))
                continue;
            const char *to = world_node_name(offline->kube, evicted->moved_to);
            table_cell(&table, PLAIN, "%s", pod->object.key);
            table_cell(&table, PLAIN, "%s", world_node_name(offline->kube, evicted->from));
            table_cell(&table, PLAIN, "%s", evicted->preemptor->object.key);
            table_cell(&table, evicted->counts ? BAD : PLAIN, "%s",
                       to                                        ? to
                       : pod->object.terminating || pod->stopped ? "(leaving anyway)"
                       : pod->object.owner                       ? "(fits nowhere)"
                                                                 : "(no controller)");
        }
    }
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, rows);
}

static void add_count(struct text *text, size_t count, const char *what)
{
    if (!count)
        return;
    bool is_first = !text->count;
    text_separate(text, ", ");
    text_add(text, "%zu %s%s", count, !is_first ? "" : count == 1 ? "pod " : "pods ", what);
}

static void print_verdict(const struct offline *offline, const struct answer *answer)
{
    size_t failed = 0, stranded = 0;
    EACH_IN (i, &answer->unplaced)
        failed += answer->unplaced.at[i].counts;
    EACH_IN (i, &answer->evicted)
        stranded += answer->evicted.at[i].counts;
    struct text counts = {0};
    add_count(&counts, failed, "cannot be placed");
    add_count(&counts, stranded, "evicted with nowhere to go");
    add_count(&counts, answer->placed.count, "placed");
    add_count(&counts, answer->evicted.count - stranded, "evicted");
    add_count(&counts, answer->stopped.count, "replaced or scaled away");
    add_count(&counts, answer->unplaced.count - failed, "not counted");
    enum verdict verdict = answer->verdict;
    if (!counts.count && verdict == VERDICT_YES)
        text_add(&counts, "there is nothing to place");
    terminal_say(&offline->terminal, verdict_tone(verdict), 0, "%s%s%s.",
                 verdict == VERDICT_YES  ? "Yes"
                 : verdict == VERDICT_NO ? "No"
                                         : "Cannot tell",
                 counts.count ? ": " : "", text_view(&counts));
    vec_free(&counts);
}

static void print_tables(const struct offline *offline, const struct answer *answer)
{
    print_verdict(offline, answer);
    if (answer->placed.count) {
        terminal_blank_line(&offline->terminal);
        print_placed(offline, answer);
    }
    if (answer->evicted.count) {
        terminal_blank_line(&offline->terminal);
        print_evicted(offline, answer);
    }
    print_unplaced(offline, answer, true);
    EACH_IN (i, &answer->stalled)
        terminal_say(&offline->terminal, BAD, 2, "So %s.", answer->stalled.at[i]);
    print_unplaced(offline, answer, false);
    offline_print_notes(offline);
}

static int answer_place(struct offline *offline, stow_error *err)
{
    struct answer answer;
    stow_status status = ask_place(offline->kube, &answer, err);
    offline_stop_clock(offline);
    if (status == STOW_OK)
        (offline->options->output == OUTPUT_JSON ? write_json : print_tables)(offline, &answer);
    answer_free(&answer);
    return status == STOW_OK ? (int)answer.verdict : EXIT_BAD_INPUT;
}

static int run(const struct options *options, stow_error *err)
{
    return offline_run(options, answer_place, err);
}

const struct command place_command = {
    .name = "place",
    .summary = "Where does everything pending, and everything I propose, go?",
    .flags = OFFLINE_FLAGS,
    .about = "Places the cluster's pending pods, and the pods of what -f proposes. With -f the\n"
             "verdict is about the proposal, its rollout, and whatever it makes worse.\n",
    .examples = "  stowplan place -c cluster.json\n"
                "  stowplan place -c cluster.json -f deployment.yaml -n shop\n"
                "  helm template ./chart | stowplan place -c cluster.json -f - -o json\n",
    .run = run,
};
