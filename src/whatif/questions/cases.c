/* Implements cases.h. Each result travels with what its case left in the simulation, which is taken
 * out of the simulation after the case, and put back when the result is accepted. */
#include "whatif/questions/cases.h"

#include "base/util/clock.h"

struct batch {
    struct simulation *sim;
    const struct parallel_cases *cases;
    double seconds, rerun_seconds; /* sums over the accepted cases */
};

struct case_result {
    const struct batch *batch; /* a fork keeps addresses, so this is valid in every process */
    struct notes notes;
    stow_status status;
    const char *error;
    double seconds, rerun_seconds;
    max_align_t own[]; /* the caller's result */
};

static void begin(void *context)
{
    const struct batch *batch = context;
    batch->cases->begin(batch->cases->context);
}

static void run(void *context, size_t index, void *result)
{
    const struct batch *batch = context;
    struct simulation *sim = batch->sim;
    struct case_result *out = result;
    struct notes_mark notes = notes_mark(sim->notes);
    double start = clock_seconds(), before = sim->rerun_seconds;
    batch->cases->run(batch->cases->context, index, out->own);
    out->batch = batch;
    out->notes = notes_take(sim->notes, sim->atoms, notes);
    out->status = sim->status;
    out->error =
        sim->status != STOW_OK && sim->err ? atom_text(sim->atoms, sim->err->message) : NULL;
    out->seconds = clock_seconds() - start;
    out->rerun_seconds = sim->rerun_seconds - before;
}

static void transfer(struct transfer *t, void *result)
{
    struct case_result *r = result;
    notes_transfer(t, &r->notes);
    transfer_text(t, &r->error);
    if (r->batch->cases->transfer)
        r->batch->cases->transfer(t, r->own);
}

static bool accept_case(void *context, size_t index, void *result)
{
    struct batch *batch = context;
    struct simulation *sim = batch->sim;
    struct case_result *r = result;
    notes_merge(sim->notes, sim->atoms, &r->notes);
    notes_free(&r->notes);
    if (sim->status == STOW_OK && r->status != STOW_OK)
        sim->status = error_set(sim->err, r->status, "%s", r->error ? r->error : "");
    batch->seconds += r->seconds;
    batch->rerun_seconds += r->rerun_seconds;
    return batch->cases->accept(batch->cases->context, index, r->own);
}

void cases_run(struct simulation *sim, const struct parallel_cases *cases)
{
    struct batch batch = {sim, cases};
    double start = clock_seconds(), before = sim->rerun_seconds;
    parallel_run(&(struct parallel_cases){cases->count, &batch,
                                          sizeof(struct case_result) + cases->result_size,
                                          cases->begin ? begin : NULL, run, transfer, accept_case,
                                          cases->expected_seconds, cases->memory_share},
                 sim->atoms);
    /* The cases may have overlapped, so reruns are charged their share of the elapsed time. */
    double share = batch.seconds > 0 ? batch.rerun_seconds / batch.seconds : 0;
    sim->rerun_seconds = before + share * (clock_seconds() - start);
}
