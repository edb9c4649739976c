/* stowplan why */
#include "ask/why.h"

#include "cli/offline.h"

enum {
    BEST_ROWS = 8
};

static void write_node(const struct offline *offline, const struct judgement *judgement,
                       const struct node_judgement *node, json_writer *json)
{
    json_open_map(json, NULL);
    json_text(json, "node", world_node_name(offline->kube, node->node));
    json_bool(json, "feasible", !node->reasons);
    if (node->reasons) {
        json_texts(json, "reasons", node->reasons, list_count(node->reasons));
    } else {
        json_real(json, "score", node->total);
        json_open_map(json, "scores");
        for (size_t i = 0; i < judgement->shape->score_count; i++)
            if (judgement->card.applies[i])
                json_real(json, judgement->shape->scores[i].use->name,
                          judgement_score(judgement, node, i));
        json_close_map(json);
    }
    json_close_map(json);
}

static void write_json(const struct offline *offline, const struct judgement *judgement)
{
    const struct refusal *refusal = &judgement->refusal;
    const struct decision *preemption = &judgement->preemption;
    json_writer *json = json_begin(stdout);
    json_text(json, "task", judgement->pod->object.key);
    json_text(json, "verdict", verdict_name(judgement->verdict));
    json_text(json, "message", refusal->message ? refusal->message : "");
    json_texts(json, "hints", refusal->hints, list_count(refusal->hints));
    json_text(json, "job", judgement->job);
    json_text(json, "queue", judgement->queue);
    json_text(json, "blocked_by", judgement->blocker);
    json_open_list(json, "nodes");
    EACH_IN (i, &judgement->nodes)
        write_node(offline, judgement, &judgement->nodes.at[i], json);
    json_close_list(json);
    if (preemption->node == NO_NODE) {
        json_text(json, "preemption", NULL);
    } else {
        json_open_map(json, "preemption");
        json_text(json, "node", world_node_name(offline->kube, preemption->node));
        json_open_list(json, "victims");
        EACH_IN (i, &preemption->victims)
            json_text(json, NULL, task_at(offline->kube->cluster, preemption->victims.at[i])->name);
        json_close_list(json);
        json_close_map(json);
    }
    offline_write_notes(offline, json);
    json_end(json);
}

static void add_duration(struct text *text, int64_t seconds)
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "hours"}, {60, "minutes"}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (seconds >= 2 * units[i].seconds) {
            text_add(text, " It has waited %lld %s.", (long long)(seconds / units[i].seconds),
                     units[i].name);
            return;
        }
    }
}

static void print_verdict(const struct offline *offline, const struct judgement *judgement)
{
    const struct kube *kube = offline->kube;
    const struct pod *pod = judgement->pod;
    enum verdict verdict = judgement->verdict;
    struct text text = {0};
    bool is_barred = verdict == VERDICT_NO && judgement->card.node_count;
    text_add(&text,
             is_barred ? "%s: %s%s is held back, though it would fit on %zu of %u node%s."
                       : "%s: %s%s fits on %zu of %u node%s.",
             verdict == VERDICT_YES  ? "Yes"
             : verdict == VERDICT_NO ? "No"
                                     : "Cannot tell",
             verdict == VERDICT_UNKNOWN ? "by what could be checked, " : "", pod->object.key,
             judgement->card.node_count, kube->cluster->node_count,
             plural(kube->cluster->node_count));
    if (judgement->queue)
        text_add(&text, " It is in the queue %s.", judgement->queue);
    if (pod->node)
        text_add(&text, " It runs on %s, and is judged as if it were pending.", pod->node);
    else if (pod->object.created)
        add_duration(&text, kube->cluster->now - pod->object.created);
    terminal_say(&offline->terminal, verdict_tone(verdict), 0, "%s", text.at);
    if (judgement->refusal.message)
        offline_say_refusal(offline, 2, judgement->refusal);
    text.count = 0;
    EACH_IN (i, &judgement->preemption.victims) {
        text_separate(&text, ", ");
        text_add(&text, "%s", task_at(kube->cluster, judgement->preemption.victims.at[i])->name);
    }
    if (text.count)
        terminal_say(&offline->terminal, UNSURE, 2,
                     judgement->job ? "Its job can preempt: it gets %s, by evicting %s."
                                    : "It can preempt: on %s, by evicting %s.",
                     world_node_name(kube, judgement->preemption.node), text.at);
    vec_free(&text);
}

/* A score that is the same everywhere explains nothing. */
static bool tells_apart(const struct judgement *judgement, size_t score)
{
    for (size_t i = 1; i < judgement->card.node_count; i++)
        if (judgement_score(judgement, &judgement->nodes.at[i], score) !=
            judgement_score(judgement, &judgement->nodes.at[0], score))
            return true;
    return false;
}

static const char *short_name(const char *plugin)
{
    static const char *const names[][2] = {
        {"TaintToleration", "TAINTS"},   {"NodeAffinity", "NODE-AFF"},
        {"NodeResourcesFit", "FIT"},     {"PodTopologySpread", "SPREAD"},
        {"InterPodAffinity", "POD-AFF"}, {"NodeResourcesBalancedAllocation", "BALANCE"},
        {"ImageLocality", "IMAGES"},     {"MostAllocated", "PACK"},
        {"binpack", "BINPACK"},          {"usage", "USAGE"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_is(plugin, names[i][0]))
            return names[i][1];
    return plugin;
}

static void print_feasible(const struct offline *offline, const struct judgement *judgement)
{
    const struct shape *shape = judgement->shape;
    struct text_table table = table_with("FITS ON\tSCORE");
    VEC(size_t) shown = {0};
    for (size_t i = 0; i < shape->score_count; i++) {
        if (!judgement->card.applies[i] || (!offline->is_wide && !tells_apart(judgement, i)))
            continue;
        must_push(&shown, i);
        table_cell(&table, BOLD, "%s", short_name(shape->scores[i].use->name));
        table.column_count++;
    }
    struct grouping alike = {0};
    double *scores = must_array(shown.count + 1, double);
    for (size_t i = 0; i < judgement->card.node_count; i++) {
        const struct node_judgement *node = &judgement->nodes.at[i];
        EACH_IN (j, &shown)
            scores[j] = judgement_score(judgement, node, shown.at[j]);
        const void *key =
            atom_record(offline->kube->atoms, scores, (shown.count + 1) * sizeof *scores, 0);
        grouping_add(&alike, offline->is_wide ? node : key, i,
                     world_node_name(offline->kube, node->node));
    }
    size_t left = judgement->card.node_count;
    for (size_t i = 0; i < alike.rows.count && (offline->is_wide || i < BEST_ROWS); i++) {
        const struct node_judgement *node = &judgement->nodes.at[alike.rows.at[i].first];
        table_cell_sample(&table, i ? PLAIN : GOOD, &alike.rows.at[i].names,
                          offline->terminal.width / 2);
        table_cell(&table, PLAIN, "%g", node->total);
        EACH_IN (j, &shown)
            table_cell(&table, PLAIN, "%g", judgement_score(judgement, node, shown.at[j]));
        left -= alike.rows.at[i].names.count;
    }
    terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    if (left)
        terminal_say(&offline->terminal, FAINT, 0, "... and %zu more node%s; -o wide lists all",
                     left, plural(left));
    grouping_free(&alike);
    vec_free(&shown);
    free(scores);
}

/* Nodes with the fewest reasons come first: they are the nearest to fitting. */
static void print_refusing(const struct offline *offline, const struct judgement *judgement)
{
    struct grouping alike = {0};
    size_t left = judgement->nodes.count - judgement->card.node_count;
    for (size_t reasons = 1; left; reasons++) {
        for (size_t i = judgement->card.node_count; i < judgement->nodes.count; i++) {
            const struct node_judgement *node = &judgement->nodes.at[i];
            if (list_count(node->reasons) != reasons)
                continue;
            grouping_add(&alike, offline->is_wide ? node : (const void *)node->reasons, i,
                         world_node_name(offline->kube, node->node));
            left--;
        }
    }
    terminal_blank_line(&offline->terminal);
    terminal_say(&offline->terminal, BOLD, 0, "Does not fit on:");
    for (size_t i = 0; i < alike.rows.count && offline_has_room(offline, i); i++) {
        LIST(char) reasons = judgement->nodes.at[alike.rows.at[i].first].reasons;
        struct text names = {0};
        sample_write(&alike.rows.at[i].names, offline->terminal.width - 2, &names);
        terminal_say(&offline->terminal, BAD, 2, "%s", names.at);
        EACH (j, reasons)
            terminal_say(&offline->terminal, PLAIN, 4, "%s",
                         reasons[j] +
                             (text_begins(reasons[j], "node(s) ") ? strlen("node(s) ") : 0));
        vec_free(&names);
    }
    offline_say_more(offline, alike.rows.count);
    grouping_free(&alike);
}

static void print_tables(const struct offline *offline, const struct judgement *judgement)
{
    print_verdict(offline, judgement);
    if (judgement->card.node_count)
        print_feasible(offline, judgement);
    if (judgement->card.node_count < judgement->nodes.count)
        print_refusing(offline, judgement);
    offline_print_notes(offline);
}

static int answer_why(struct offline *offline, stow_error *err)
{
    const struct options *options = offline->options;
    struct judgement judgement;
    stow_status status =
        ask_why(offline->kube, options->arguments.at[0], offline->namespace, &judgement, err);
    offline_stop_clock(offline);
    if (status == STOW_OK)
        (options->output == OUTPUT_JSON ? write_json : print_tables)(offline, &judgement);
    judgement_free(&judgement);
    return status == STOW_OK ? (int)judgement.verdict : EXIT_BAD_INPUT;
}

static int run(const struct options *options, stow_error *err)
{
    return offline_run(options, answer_why, err);
}

const struct command why_command = {
    .name = "why",
    .summary = "Why is this pod pending, node by node?",
    .argument = "POD",
    .flags = OFFLINE_FLAGS,
    .about = "Judges one pod against the bound pods alone, on every node: its scores where it\n"
             "fits, and every rule that fails where it does not. POD is NAMESPACE/NAME or NAME.\n"
             "The name of a workload stands for one of its pods, a pending one if there is any.\n",
    .examples = "  stowplan why -c cluster.json ml/train-7\n"
                "  stowplan why -c cluster.json -f deployment.yaml shop/cart -o wide\n",
    .run = run,
};
