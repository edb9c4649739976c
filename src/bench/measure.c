#include "bench/measure.h"

#include "ask/place.h"
#include "batch/batcher.h"
#include "kube/load.h"
#include "naive/naive.h"
#include "naive/tree.h"
#include "util/clock.h"

enum {
    CHECKED_CHOICES = 12
};

static bool twin_agrees(const struct cluster *cluster, const struct placement *placement,
                        size_t victim_count)
{
    node_id chosen = naive_choose(cluster, placement->pod->task);
    if (chosen != NO_NODE || !victim_count)
        return chosen == placement->node && !victim_count;
    struct task_ids victims;
    bool agrees = naive_preempt(cluster, placement->pod->task, &victims) == placement->node &&
                  victims.count == victim_count;
    vec_free(&victims);
    return agrees;
}

static bool passes_a_limit(const struct share *share)
{
    size_t seen = 0;
    EACH_CHILD (child, &share->root) {
        const struct amount *limit = child->is_job || seen++ >= CHECKED_CHOICES
                                         ? NULL
                                         : ((const struct queue *)child)->def.limit;
        EACH_VALUE (i, limit)
            if (naive_use(share, child, limit[i].resource, false) > limit[i].value)
                return true;
    }
    return false;
}

/* Undoes the plan from its end, asking the naive twin about a sample of the choices on the way. */
static const char *find_fault(const struct scenario *scenario, struct kube *kube,
                              const struct answer *answer)
{
    struct cluster *cluster = kube->cluster;
    if (answer->placed.count != scenario->pods)
        return "not every pod was placed";
    if (naive_find_overfilled(cluster) != NO_NODE)
        return "a node is overfilled";
    if ((answer->evicted.count > 0) != (scenario->style == PREEMPTORS))
        return "preemption did not happen just where it should";
    if (scenario->style == GANGS) /* the answer does not show the order in which they were placed */
        return passes_a_limit(&kube->share) ? "a queue is over its limit" : NULL;
    size_t evictions = answer->evicted.count, stride = scenario->pods / CHECKED_CHOICES + 1;
    for (size_t i = answer->placed.count; i--;) {
        const struct placement *placement = &answer->placed.at[i];
        size_t victim_count = 0;
        must_succeed(task_unbind(cluster, placement->pod->task));
        for (; evictions && answer->evicted.at[evictions - 1].preemptor == placement->pod;
             victim_count++) {
            const struct evicted *evicted = &answer->evicted.at[--evictions];
            must_succeed(task_bind(cluster, evicted->pod->task, evicted->from, NULL));
        }
        if ((answer->placed.count - 1 - i) % stride == 0 &&
            !twin_agrees(cluster, placement, victim_count))
            return "the naive twin chose otherwise";
    }
    return NULL;
}

static int ascending(const void *a, const void *b)
{
    return ORDER(*(const double *)a, *(const double *)b);
}

struct measurement measure(const struct scenario *scenario, const struct kernels *kernels,
                           size_t repeats)
{
    struct text dump = {0};
    scenario_write(scenario, &dump);
    double *seconds = must_array(repeats, double);
    const char *fault = NULL;
    for (size_t run = 0; run < repeats && !fault; run++) {
        struct kube *kube = kube_create(kernels);
        struct answer answer = {0};
        struct config_request config = {.profile = scenario->style == GANGS ? "volcano" : NULL,
                                        .reserve_after = UNSET};
        must_succeed(batcher_configure(batcher_create(kube), config, NULL));
        stow_status status = kube_load_text(kube, scenario->name, dump.at, dump.count,
                                            &(struct load_options){0}, NULL);
        if (status == STOW_OK)
            status = world_build(kube, NULL);
        double start = clock_seconds();
        if (status == STOW_OK)
            status = ask_place(kube, &answer, NULL);
        seconds[run] = clock_seconds() - start;
        if (status != STOW_OK)
            fault = "the scenario could not be read";
        else if (run + 1 == repeats)
            fault = find_fault(scenario, kube, &answer);
        answer_free(&answer);
        kube_free(kube);
    }
    qsort(seconds, repeats, sizeof *seconds, ascending);
    struct measurement result = {(seconds[(repeats - 1) / 2] + seconds[repeats / 2]) / 2,
                                 seconds[0], seconds[repeats - 1], fault};
    free(seconds);
    vec_free(&dump);
    return result;
}
