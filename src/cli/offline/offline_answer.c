/* If the cluster has variants (see struct variant_ops), the question is first answered silently for
 * each. It is then answered once more, with output, for the variant that is to be shown. */
#include "cli/offline/offline_answer.h"

#include "cli/offline/report.h"
#include "whatif/questions/trial.h"

typedef int answerer(struct offline *, stow_error *);

static void open_sim(struct offline *offline, stow_error *err)
{
    const struct options *options = offline->options;
    struct simulation *sim = offline->sim =
        offline->frontend->ops->simulate(offline->frontend, err);
    sim->is_forced = options->force;
    sim->requires_availability = text_is(options->require, "available");
    if (sim->status == STOW_OK)
        sim->status = selection_read(sim, options->only.at, options->only.count, err);
}

static void switch_to_variant(struct offline *offline, size_t number, stow_error *err)
{
    offline->sim->ops->release(offline->sim);
    offline->frontend->ops->variants->choose(offline->frontend, number);
    open_sim(offline, err);
}

/* Answers the question without printing or changing anything, and returns the exit status. */
static int answer_silently(const struct offline *offline, answerer *answer,
                           struct answer_summary *summary, stow_error *err)
{
    struct options options = *offline->options;
    struct document discarded = {0};
    struct offline silent = *offline;
    options.output = OUTPUT_TABLE;
    silent.options = &options;
    silent.terminal = (struct terminal){NULL, offline->terminal.width, .markup = &discarded};
    struct notes_mark notes = notes_mark(silent.notes);
    struct trial trial = trial_begin(silent.sim);
    int status = silent.sim->status == STOW_OK ? answer(&silent, err) : EXIT_BAD_INPUT;
    trial_undo(silent.sim, trial);
    notes_rewind(silent.notes, silent.atoms, notes);
    *summary = silent.summary;
    document_free(&discarded);
    return status;
}

/* Asks the question of each variant, and leaves one chosen. Among the variants whose answer is not
 * no, if there are any, it chooses the one with the least spare capacity. */
static void try_variants(struct offline *offline, answerer *answer, stow_error *err)
{
    struct frontend *frontend = offline->frontend;
    const struct variant_ops *variants = frontend->ops->variants;
    VEC(const void *) answers = {0};
    size_t shown = 0;
    int shown_status = VERDICT_NO;
    int64_t min_spare = 0;
    for (size_t i = 0; i < variants->count(frontend); i++) {
        struct answer_summary summary;
        switch_to_variant(offline, i, err);
        int status = answer_silently(offline, answer, &summary, err);
        if (status == EXIT_BAD_INPUT) {
            switch_to_variant(offline, i, err);
            vec_free(&answers);
            return;
        }
        must_push(&answers, atom_format(offline->atoms, "%d %s", status,
                                        summary.plan && status != VERDICT_NO ? summary.plan : ""));
        bool is_no = status == VERDICT_NO, shown_is_no = shown_status == VERDICT_NO;
        bool is_tighter = summary.spare_capacity < min_spare ||
                          (summary.spare_capacity == min_spare && variants->wins_ties(frontend));
        if (!i || (shown_is_no && !is_no) || (shown_is_no == is_no && is_tighter)) {
            shown = i;
            shown_status = status;
            min_spare = summary.spare_capacity;
        }
    }
    variants->note_doubts(frontend, answers.at);
    vec_free(&answers);
    switch_to_variant(offline, shown, err);
}

/* A question may visit every task class many times, so all the classes should stay cached. Their
 * tables are far larger, and are out of date by the next visit, so only some hundreds are kept. */
static void size_cache(struct cluster *cluster)
{
    enum {
        BUDGET_FACTOR = 8,
        LEAST_TABLE_BYTES = 16 << 20,
        TABLE_BYTES_PER_NODE = 4 << 10,
    };
    cluster->cache.budget_bytes *= BUDGET_FACTOR;
    cluster->cache.table_budget_bytes =
        LEAST_TABLE_BYTES + (size_t)TABLE_BYTES_PER_NODE * cluster->node_count;
}

int offline_answer(struct offline *offline, answerer *answer, stow_error *err)
{
    /* Opening a simulation applies the proposal's nodes, so the usage is copied first. */
    bool is_report = output_is_report(offline->options->output);
    struct node_usages before =
        is_report ? node_usages_take(offline->frontend->cluster, NULL) : (struct node_usages){0};
    open_sim(offline, err);
    node_usages_identify(&before, offline->sim);
    size_cache(offline->sim->cluster);
    const struct variant_ops *variants = offline->frontend->ops->variants;
    if (variants && offline->sim->status == STOW_OK && variants->begin(offline->frontend))
        try_variants(offline, answer, err);
    struct simulation *sim = offline->sim;
    int exit_status = EXIT_BAD_INPUT;
    /* This trial is never closed, so the records that the answer refers to stay alive. */
    trial_begin(sim);
    if (sim->status == STOW_OK)
        exit_status =
            is_report ? report_answer(offline, &before, answer, err) : answer(offline, err);
    node_usages_free(&before);
    sim->ops->release(sim);
    map_free(&offline->marks);
    return exit_status;
}
