/* The suite `bench kubernetes`, which times one whole `place` on a newly loaded cluster. */
#include "base/util/clock.h"
#include "eval/bench/kube_scenario.h"
#include "eval/reference/reference.h"
#include "eval/reference/tree.h"
#include "kube/batch/batch_state.h"
#include "kube/objects/load.h"
#include "kube/translate/build.h"
#include "kube/whatif/placement_report.h"
#include "sched/engine/device_model.h"
#include "sched/engine/transaction.h"

static bool reference_agrees(const struct cluster *cluster, const struct placement *placement,
                             size_t victim_count)
{
    node_id chosen = reference_choose(cluster, placement->pod->engine.task);
    if (chosen != NO_NODE || !victim_count)
        return chosen == placement->node && !victim_count;
    struct task_ids victims;
    bool agrees =
        reference_preempt(cluster, placement->pod->engine.task, &victims) == placement->node &&
        victims.count == victim_count;
    vec_free(&victims);
    return agrees;
}

static bool any_queue_exceeds_limit(const struct queue_tree *tree)
{
    size_t seen = 0;
    EACH_CHILD (child, &tree->root) {
        const struct amount *limit = child->is_job || seen++ >= CHECKED_CHOICES
                                         ? NULL
                                         : ((const struct queue *)child)->def.limit;
        EACH_AMOUNT (i, limit)
            if (reference_usage(tree, child, limit[i].resource, false) > limit[i].value)
                return true;
    }
    return false;
}

/* The reference implementation has no devices, so this checks the grants instead. */
static const char *verify_devices(struct kube *kube, const struct placement_report *answer)
{
    struct map given = {0};
    const char *fault = NULL;
    EACH_OF (const struct placement, placement, answer->placed.at, answer->placed.count) {
        LIST(struct grant) grants = task_grants(kube->cluster, placement->pod->engine.task);
        LIST(struct allocated_device) own = grants ? grants[0]->devices->devices : NULL;
        LIST(struct device) there =
            kube->cluster->nodes[placement->node].def->device_pools[0]->devices;
        if (list_count(own) != 1 || list_find(there, own[0]->id) == list_count(there))
            fault = "a pod has no device of its node";
        else if (must_slot(&given, own[0]->id)->number++)
            fault = "a device was given twice";
    }
    map_free(&given);
    return fault;
}

/* Returns what is wrong with the plan, or NULL. It undoes the placements from last to first, and
 * checks a sample of them against the reference implementation. */
static const char *verify_plan(const struct kube_scenario *scenario, struct kube *kube,
                               const struct placement_report *answer)
{
    struct cluster *cluster = kube->cluster;
    if (scenario->style >= TOO_MANY_DEVICES)
        return answer->placed.count || kube->notes.doubts.count ? "a pod was not plainly refused"
                                                                : NULL;
    if (answer->placed.count != scenario->pods)
        return "not every pod was placed";
    if (reference_find_overfilled(cluster) != NO_NODE)
        return "a node is overfilled";
    if ((answer->evicted.count > 0) != (scenario->style == PREEMPTORS))
        return "preemption was missing or unexpected";
    if (scenario->style == GANGS) /* the answer lacks the order in which gangs were placed */
        return any_queue_exceeds_limit(&kube->queue_tree) ? "a queue is over its limit" : NULL;
    if (scenario->style == CLAIMS)
        return verify_devices(kube, answer);
    size_t evictions = answer->evicted.count, stride = scenario->pods / CHECKED_CHOICES + 1;
    for (size_t i = answer->placed.count; i--;) {
        const struct placement *placement = &answer->placed.at[i];
        size_t victim_count = 0;
        must_succeed(task_unbind(cluster, placement->pod->engine.task));
        for (; evictions && answer->evicted.at[evictions - 1].preemptor == placement->pod;
             victim_count++) {
            const struct evicted_pod *evicted = &answer->evicted.at[--evictions];
            must_succeed(task_bind(cluster, evicted->pod->engine.task, evicted->from, NULL));
        }
        if ((answer->placed.count - 1 - i) % stride == 0 &&
            !reference_agrees(cluster, placement, victim_count))
            return "the reference implementation made another choice";
    }
    return NULL;
}

static void write_case(const struct bench_case *bench_case, struct text *cluster,
                       struct text *proposal)
{
    (void)proposal;
    kube_scenario_write(bench_case->settings, cluster);
}

static void release(void *dump)
{
    vec_free((struct text *)dump);
    free(dump);
}

static stow_status place_all(struct kube *kube, struct placement_report *out, stow_error *err)
{
    struct kube_run run;
    *out = (struct placement_report){0};
    stow_status status = kube_run_prepare(&run, kube, err);
    struct transaction all = transaction_begin(kube->cluster);
    if (status == STOW_OK)
        status = kube_run_place_all(&run);
    if (status == STOW_OK)
        placement_report_for_run(&run, true, out);
    transaction_end(kube->cluster, all, status);
    kube_run_free(&run);
    return status;
}

static stow_status run_pass(const struct bench_case *bench_case, struct bench_run *run,
                            struct bench_steps *out, const char **failure, stow_error *err)
{
    const struct kube_scenario *scenario = bench_case->settings;
    if (!run->suite_data)
        kube_scenario_write(scenario, run->suite_data = must_array(1, struct text));
    const struct text *dump = run->suite_data;
    struct kube *kube = kube_create(run->kernels);
    /* The plans are compared with those of this version of kube-scheduler. */
    must_succeed(version_set_by_user(&kube->version, "1.34", NULL, NULL));
    struct placement_report answer = {0};
    struct config_request config = {.profile = scenario->style == GANGS ? "volcano" : NULL,
                                    .reserve_after = UNSET};
    must_succeed(batch_state_configure(batch_state_create(kube), config, NULL));
    stow_status status = kube_load_text(kube, bench_case->name, dump->at, dump->count,
                                        &(struct load_options){0}, err);
    if (status == STOW_OK)
        status = kube_build(kube, err);

    double start = clock_seconds();
    if (status == STOW_OK)
        status = place_all(kube, &answer, err);
    must_push(out, (struct bench_step){"place", scenario->pods,
                                       (clock_seconds() - start) / scenario->pods});

    if (status == STOW_OK && failure)
        *failure = verify_plan(scenario, kube, &answer);
    placement_report_free(&answer);
    kube_free(kube);
    return status;
}

const struct suite kubernetes_suite = {"kubernetes", kubernetes_scenario, kube_scenario_read,
                                       run_pass,     .release = release,  write_case};
