#include "cli/offline/offline_ask.h"

#include "cli/offline/page.h"
#include "whatif/questions/trial.h"

typedef int answerer(struct offline *, stow_error *);

static void open_sim(struct offline *offline, stow_error *err)
{
    offline->sim = offline->frontend->ops->simulate(offline->frontend, err);
    offline->sim->is_forced = offline->options->force;
}

static void switch_to_variant(struct offline *offline, size_t number, stow_error *err)
{
    offline->sim->ops->release(offline->sim);
    offline->frontend->ops->variants->choose(offline->frontend, number);
    open_sim(offline, err);
}

/* Returns the exit status, and leaves nothing printed or changed. */
static int answer_aside(const struct offline *offline, answerer *answer, struct gist *gist,
                        stow_error *err)
{
    struct options options = *offline->options;
    struct text unseen = {0};
    struct offline aside = *offline;
    options.output = OUTPUT_TABLE;
    aside.options = &options;
    aside.terminal = (struct terminal){NULL, offline->terminal.width, .markup = &unseen};
    struct notes_mark notes = notes_mark(aside.notes);
    struct trial trial = trial_begin(aside.sim);
    int status = aside.sim->status == STOW_OK ? answer(&aside, err) : EXIT_BAD_INPUT;
    trial_undo(aside.sim, trial);
    notes_rewind(aside.notes, aside.atoms, notes);
    *gist = aside.gist;
    map_free(&aside.marks);
    vec_free(&unseen);
    return status;
}

/* Asks the question of each variant. The one that stays chosen is the least hopeful that is no no.
 */
static void try_variants(struct offline *offline, answerer *answer, stow_error *err)
{
    struct frontend *frontend = offline->frontend;
    const struct variant_ops *variants = frontend->ops->variants;
    VEC(const void *) answers = {0};
    size_t shown = 0;
    int shown_status = VERDICT_NO;
    int64_t least = 0;
    for (size_t i = 0; i < variants->count(frontend); i++) {
        struct gist gist;
        switch_to_variant(offline, i, err);
        int status = answer_aside(offline, answer, &gist, err);
        if (status == EXIT_BAD_INPUT) {
            switch_to_variant(offline, i, err);
            vec_free(&answers);
            return;
        }
        must_push(&answers, atom_format(offline->atoms, "%d %s", status,
                                        gist.plan && status != VERDICT_NO ? gist.plan : ""));
        bool is_as_low = gist.hope < least || (gist.hope == least && variants->wins_ties(frontend));
        if (!i || ((status == VERDICT_NO) == (shown_status == VERDICT_NO) ? is_as_low
                                                                          : status != VERDICT_NO)) {
            shown = i;
            shown_status = status;
            least = gist.hope;
        }
    }
    variants->note_doubts(frontend, answers.at);
    vec_free(&answers);
    switch_to_variant(offline, shown, err);
}

int offline_ask(struct offline *offline, answerer *answer, stow_error *err)
{
    enum {
        CACHE_FACTOR = 8 /* a question may go through every shape in the cluster, many times */
    };
    open_sim(offline, err);
    offline->sim->cluster->cache.budget_bytes *= CACHE_FACTOR;
    const struct variant_ops *variants = offline->frontend->ops->variants;
    if (variants && offline->sim->status == STOW_OK && variants->begin(offline->frontend))
        try_variants(offline, answer, err);
    struct simulation *sim = offline->sim;
    int exit_status = EXIT_BAD_INPUT;
    trial_begin(sim); /* it never ends, so that what the answer keeps stays on the trail */
    if (sim->status == STOW_OK)
        exit_status = offline->options->output == OUTPUT_HTML ? page_answer(offline, answer, err)
                                                              : answer(offline, err);
    sim->ops->release(sim);
    map_free(&offline->marks);
    return exit_status;
}
