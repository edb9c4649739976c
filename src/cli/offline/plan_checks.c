/* Implements plan_checks.h, by dividing a plan among its workloads. */
#include "cli/offline/plan_checks.h"

#include "cli/offline/plan_output.h"

/* The part of a plan that concerns one workload. */
struct workload_plan {
    const char *name;
    const struct manifest *manifest;
    size_t placed, updated, stopped;
    struct plan_view faults; /* its unplaced tasks, its victims and its stalled rollouts */
};

struct workload_plans {
    VEC(struct workload_plan) list;
    struct map by_name;
    struct map workload_of; /* a task -> the name of its workload */
};

static struct workload_plan *plan_named(struct workload_plans *plans,
                                        const struct manifest *manifest, const char *workload)
{
    const char *name = manifest ? manifest->object : workload;
    size_t row =
        must_row(&plans->by_name, name, &plans->list, (struct workload_plan){name, manifest});
    return &plans->list.at[row];
}

/* `workload` may be NULL if the task has been seen before. */
static struct workload_plan *plan_of_task(const struct offline *offline,
                                          struct workload_plans *plans, const char *creator,
                                          const char *task, const char *workload)
{
    struct map_slot *slot = must_slot(&plans->workload_of, task);
    slot->constant = workload ? workload : slot->constant ? slot->constant : task;
    return plan_named(plans, plan_manifest(offline, creator, task, slot->constant), slot->constant);
}

static struct workload_plans divide_plan(const struct offline *offline,
                                         const struct plan_view *view)
{
    struct workload_plans plans = {0};
    const struct manifests *manifests = &offline->frontend->manifests;
    EACH_OF (const struct manifest, manifest, manifests->list.at, manifests->list.count)
        if (manifest->runs_tasks)
            plan_named(&plans, manifest, NULL);
    EACH_OF (const struct task_row, row, view->placed.at, view->placed.count)
        plan_of_task(offline, &plans, row->creator, row->task, row->workload)->placed++;
    EACH_OF (const struct task_row, row, view->updated.at, view->updated.count)
        plan_of_task(offline, &plans, row->creator, row->task, row->workload)->updated++;
    EACH_OF (const struct task_row, row, view->stopped.at, view->stopped.count)
        if (offline_manifest(offline, row->task, row->workload))
            plan_of_task(offline, &plans, row->creator, row->task, row->workload)->stopped++;
    EACH_OF (const struct unplaced_row, row, view->unplaced.at, view->unplaced.count) {
        struct workload_plan *plan =
            plan_of_task(offline, &plans, row->creator, row->task, row->workload);
        must_push(&plan->faults.unplaced, *row);
    }
    EACH_OF (const struct evicted_row, row, view->evicted.at, view->evicted.count) {
        struct workload_plan *plan =
            plan_of_task(offline, &plans, row->creator, row->preemptor, NULL);
        must_push(&plan->faults.evicted, *row);
    }
    EACH_IN (i, &view->stalled) {
        struct workload_plan *plan =
            plan_named(&plans, manifests_find(manifests, view->stalled.at[i].object),
                       atom_text(offline->atoms, "Rollouts"));
        must_push(&plan->faults.stalled, view->stalled.at[i]);
    }
    return plans;
}

static enum check_result result_of(const struct plan_view *faults)
{
    enum check_result worst =
        faults->stalled.count || plan_count_unplaced_victims(faults) ? CHECK_FAILS : CHECK_PASSES;
    EACH_OF (const struct unplaced_row, row, faults->unplaced.at, faults->unplaced.count) {
        enum check_result own = !row->affects_verdict ? CHECK_IS_NOT_COUNTED
                                : row->is_doubted     ? CHECK_IS_IN_DOUBT
                                                      : CHECK_FAILS;
        worst = own > worst ? own : worst;
    }
    return worst;
}

static const char *summary_of(const struct offline *offline, const struct workload_plan *plan)
{
    const struct plan_view *faults = &plan->faults;
    size_t failed = plan_count_unplaced(faults), victims = plan_count_unplaced_victims(faults);
    const struct plan_part parts[] = {
        {failed, "cannot be placed"},
        {victims, "of others evicted with nowhere to go"},
        {plan->placed, "placed"},
        {faults->evicted.count - victims, "of others evicted"},
        {plan->updated, "updated in place"},
        {plan->stopped, "replaced or scaled away"},
        {faults->unplaced.count - failed, "left pending"},
    };
    const char *counts = plan_summary(offline, parts, COUNT_OF(parts));
    if (faults->stalled.count)
        return atom_format(offline->atoms, "the rollout stalls%s%s", *counts ? ": " : "", counts);
    return *counts ? counts : atom_text(offline->atoms, "nothing to place");
}

static void print_faults(const struct offline *offline, const void *subject)
{
    const struct plan_view *faults = subject;
    plan_print_unplaced(offline, faults, true, NULL);
    plan_print_stalled(offline, faults);
    plan_print_unplaced(offline, faults, false, NULL);
    plan_print_evicted(offline, faults);
}

void checks_add_plan(const struct offline *offline, const char *group, const struct plan_view *view)
{
    if (!offline->checks)
        return;
    offline->checks->plan_group = atom_text(offline->atoms, group);
    struct workload_plans plans = divide_plan(offline, view);
    EACH_OF (struct workload_plan, plan, plans.list.at, plans.list.count) {
        checks_add(offline,
                   (struct check){group, plan->name, result_of(&plan->faults),
                                  summary_of(offline, plan), plan->manifest},
                   print_faults, &plan->faults);
        plan_view_free(&plan->faults);
    }
    vec_free(&plans.list);
    map_free(&plans.by_name);
    map_free(&plans.workload_of);
}

static void add_row(struct text_table *table, const struct check *check)
{
    static const char *const words[] = {"yes", "not counted", "cannot tell", "no"};
    static const enum tone tones[] = {GOOD, FAINT, UNSURE, BAD};
    table_cell(table, PLAIN, "%s", check->name);
    table_cell(table, tones[check->result], "%s: %s", words[check->result], check->summary);
}

void checks_print_workloads(const struct offline *offline)
{
    const struct checks *checks = offline->checks;
    if (!text_is(checks->plan_group, "workloads"))
        return;
    struct text_table table = table_with("WORKLOAD\tANSWER");
    static const enum check_result order[] = {CHECK_FAILS, CHECK_IS_IN_DOUBT, CHECK_PASSES,
                                              CHECK_IS_NOT_COUNTED};
    size_t rows = 0;
    for (size_t i = 0; i < COUNT_OF(order); i++)
        EACH_OF (const struct check, check, checks->list.at, checks->list.count)
            if (check->result == order[i] &&
                (check->group == checks->plan_group || check->manifest) &&
                offline_may_print_row(offline, rows++))
                add_row(&table, check);
    table_finish(&table, &offline->terminal, false);
    offline_say_more(offline, rows);
}
