#include "kube/whatif/guards.h"

#include "kube/translate/world.h"
#include "kube/whatif/successor.h"

static struct guard several; /* stands for more than one */

#define EACH_GUARD_OF(guard, guards, pod)                                                          \
    for (struct guard *guard = map_get(&(guards)->by_namespace, (pod)->object.namespace); guard;   \
         (guard) = (guard)->next)                                                                  \
        if (selector_matches((guard)->budget->pods, (pod)->labels))

static bool is_same_count(struct count_or_percent a, struct count_or_percent b)
{
    return a.value == b.value && a.is_percent == b.is_percent;
}

static bool says_the_same(const struct disruption_budget *a, const struct disruption_budget *b)
{
    return a->pods == b->pods && a->frees_the_unready == b->frees_the_unready &&
           is_same_count(a->min_available, b->min_available) &&
           is_same_count(a->max_unavailable, b->max_unavailable);
}

static void add(struct guards *guards, const struct disruption_budget *budget)
{
    struct map_slot *first = must_slot(&guards->by_namespace, budget->object.namespace);
    struct guard *guard = first->pointer;
    while (guard && guard->budget->object.key != budget->object.key)
        guard = guard->next;
    if (guard && says_the_same(guard->budget, budget))
        return;
    if (!guard) {
        guard = &guards->at[guards->count++];
        guard->next = first->pointer;
        first->pointer = guard;
    }
    guard->budget = budget;
    guard->defect =
        budget->is_stale ? "its controller has not brought its status up to date" : NULL;
    guard->allowed = budget->allowed;
    guard->allowed_if_ready =
        budget->healthy < budget->desired ? budget->healthy - budget->desired : 0;
    guard->is_healthy =
        budget->allowed > 0 || (budget->healthy >= budget->desired && budget->desired > 0);
}

struct head_count {
    int64_t expected, healthy;
    bool is_stale;
    bool lacks_scale; /* the controller of one of its pods has no scale subresource */
};

/* Then the pods to expect are those that their controllers ask for, and not those that exist. */
static bool needs_scale(const struct disruption_budget *budget)
{
    return budget->max_unavailable.value >= 0 || budget->min_available.is_percent;
}

/* What a pod adds to the number expected: its controller's whole scale, once, if that is known and
 * no proposal changes it. */
static int64_t scale_of(struct kube *kube, const struct pod *pod, const struct guard *guard,
                        struct map *seen)
{
    if (!needs_scale(guard->budget) || !pod->object.owner)
        return !needs_scale(guard->budget);
    const struct workload *maker = pod->source || pod->is_kept ? NULL : world_maker_of(kube, pod);
    if (!maker || maker->replicas < 0 || maker->object.kind > KIND_STATEFUL_SET)
        return 1;
    const void *both[] = {guard, maker};
    int64_t nth = ++must_slot(seen, atom_bytes(kube->atoms, both, sizeof both))->number;
    return nth == 1 && maker->replicas ? maker->replicas : nth > maker->replicas;
}

/* As the disruption controller. */
static void recount(struct guard *guard, struct head_count count)
{
    const struct disruption_budget *budget = guard->budget;
    int64_t desired =
        budget->max_unavailable.value >= 0
            ? count.expected - count_of_total(budget->max_unavailable, count.expected, true)
        : budget->min_available.value >= 0
            ? count_of_total(budget->min_available, count.expected, true)
            : count.expected;
    desired = desired > 0 ? desired : 0;
    if (count.lacks_scale && needs_scale(budget))
        guard->defect = "it needs a scale subresource, which a Job or a DaemonSet lacks";
    guard->allowed = count.healthy > desired && count.expected ? count.healthy - desired : 0;
    guard->allowed_if_ready = count.healthy < desired ? count.healthy - desired : 0;
    guard->is_healthy = count.healthy >= desired && desired > 0 && !guard->defect;
}

void guards_count(struct guards *guards, const struct play *play)
{
    struct kube *kube = play->stage.kube;
    guards_free(guards);
    const struct object_list *lists[] = {store_list(&kube->store, KIND_DISRUPTION_BUDGET),
                                         &kube->proposed_budgets};
    *guards = (struct guards){must_array(lists[0]->count + lists[1]->count, struct guard)};
    struct head_count *counts = must_array(lists[0]->count + lists[1]->count, struct head_count);
    bool any_is_stale = kube->has_proposals;
    struct map seen = {0};
    for (size_t l = 0; l < COUNT_OF(lists); l++)
        EACH_IN (i, lists[l])
            add(guards, (const struct disruption_budget *)lists[l]->at[i]);
    EACH_IN (i, guards)
        any_is_stale |= counts[i].is_stale = !guards->at[i].budget->has_status;
    EACH_IN (i, &play->stage.stopped)
        EACH_GUARD_OF(guard, guards, play->stage.stopped.at[i])
    counts[guard - guards->at].is_stale = true;
    for (task_id id = 0; any_is_stale && id < kube->cluster->tasks.count; id++) {
        const struct task *task = task_at(kube->cluster, id);
        const struct pod *pod =
            task->group && !task->removed && !task->leaving ? world_pod(kube, id) : NULL;
        if (!pod)
            continue;
        EACH_GUARD_OF(guard, guards, pod)
        {
            struct head_count *count = &counts[guard - guards->at];
            count->expected += scale_of(kube, pod, guard, &seen);
            count->healthy += task->node != NO_NODE && !pod->unready && !pod->is_starting;
            count->is_stale |= pod->source != NULL;
            count->lacks_scale |= pod->object.owner_kind >= KIND_DAEMON_SET &&
                                  pod->object.owner_kind <= KIND_CRON_JOB;
        }
    }
    EACH_IN (i, guards)
        if (counts[i].is_stale)
            recount(&guards->at[i], counts[i]);
    map_free(&seen);
    free(counts);
}

static struct guard *guard_of(struct guards *guards, const struct pod *pod)
{
    const struct map_slot *known = map_find(&guards->by_labels, MAP_KEY(pod->labels));
    if (known)
        return known->pointer;
    struct guard *found = NULL;
    EACH_GUARD_OF(guard, guards, pod)
    found = found ? &several : guard;
    return must_slot(&guards->by_labels, pod->labels)->pointer = found;
}

const char *guards_permit(struct guards *guards, struct kube *kube, const struct pod *pod,
                          struct guard **spent, bool *is_contended)
{
    struct guard *guard =
        guards->count && !pod->finished && !pod->object.terminating ? guard_of(guards, pod) : NULL;
    *spent = guard == &several ? NULL : guard;
    if (!guard || pod->is_starting)
        return NULL;
    if (guard == &several)
        return atom_text(kube->atoms,
                         "more than one disruption budget selects it, and the API server "
                         "evicts no such pod");
    if (pod->unready && (guard->budget->frees_the_unready || guard->is_healthy))
        return NULL;
    *spent = NULL;
    if (list_has(guard->budget->disrupted, pod->object.key))
        return NULL;
    if (guard->defect)
        return atom_format(kube->atoms, "the disruption budget %s allows no eviction: %s",
                           guard->budget->object.key, guard->defect);
    node_id node = world_node_of(kube, pod);
    bool has_other_spender =
        guard->move == guards->move && (guard->has_many_spenders || guard->spender != node);
    if (guard->allowed <= 0 && guard->allowed_if_ready > 0) {
        TRAIL(&kube->trail, *guard);
        guard->allowed_if_ready--;
        guard->allowed++;
        guards->hoped_for = guard;
    }
    if (guard->allowed <= 0) {
        *is_contended |= has_other_spender;
        return atom_format(kube->atoms, "the disruption budget %s allows no more evictions",
                           guard->budget->object.key);
    }
    TRAIL(&kube->trail, *guard);
    guard->allowed--;
    guard->move = guards->move;
    guard->spender = node;
    guard->has_many_spenders = has_other_spender;
    *spent = guard;
    return NULL;
}

void guards_free(struct guards *guards)
{
    free(guards->at);
    map_free(&guards->by_namespace);
    map_free(&guards->by_labels);
}
