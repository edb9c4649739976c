/* Follows Nomad's choice of victims step by step, inside a transaction that is rolled back. */
#include "nomad/scheduler/eviction.h"

#include "base/core/mix.h"
#include "nomad/scheduler/alloc_metric.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"
#include "sched/preempt/distance.h"

#include <math.h>

struct attempt {
    struct nomad *nomad;
    const struct nomad_alloc *alloc;
    const struct task_class *class;
    node_id node;
    VEC(struct victim_candidate) candidates; /* the lowest priority first */
};

static int by_priority(const void *left, const void *right)
{
    const struct victim_candidate *a = left, *b = right;
    return a->victim.priority != b->victim.priority ? ORDER(a->victim.priority, b->victim.priority)
                                                    : ORDER(b->rank, a->rank);
}

/* Lists the allocations that may be evicted. Nomad orders those of equal priority by their random
 * IDs, so a rerun orders them at random. */
static void list_candidates(struct attempt *a, const struct nomad_strategy *strategy)
{
    const struct cluster *cluster = a->nomad->cluster;
    uint64_t seed = cluster->perturbation.shuffle_seed;
    EACH_TASK_ON (task, cluster, a->node) {
        struct victim victim = victim_of_task(cluster, task);
        if (nomad_may_evict(strategy, &victim))
            must_push(&a->candidates,
                      (struct victim_candidate){
                          victim,
                          seed ? mix(seed, perturbation_task_key(cluster, task)) : victim.arrival});
    }
    vec_sort(&a->candidates, by_priority);
}

static bool is_refused_for(const struct attempt *a, int64_t reason)
{
    EACH_OF (const struct filter, f, a->class->filters, a->class->filter_count)
        if (f->reason == reason && filter_rejects_node(a->nomad->cluster, f, a->node))
            return true;
    return false;
}

static void choose_port_holders(struct attempt *a)
{
    EACH_OF (const struct filter, f, a->class->filters, a->class->filter_count) {
        if (f->reason != EXHAUSTED_OF_PORT || !filter_rejects_node(a->nomad->cluster, f, a->node))
            continue;
        const struct port_request *request = f->subject;
        EACH_OF (struct victim_candidate, c, a->candidates.at, a->candidates.count) {
            EACH (i, c->victim.grants) {
                const struct assigned_item *held = c->victim.grants[i]->item;
                c->is_chosen |= held->type == ITEM_PORT && held->number == request->number;
            }
        }
    }
}

static void unbind_chosen(struct attempt *a)
{
    EACH_OF (const struct victim_candidate, c, a->candidates.at, a->candidates.count)
        if (c->is_chosen && task_at(a->nomad->cluster, c->victim.task)->node != NO_NODE)
            must_succeed(task_unbind(a->nomad->cluster, c->victim.task));
}

static struct nomad_size size_of(const struct attempt *a, task_id task)
{
    const struct nomad *nomad = a->nomad;
    return (struct nomad_size){task_amount(nomad->cluster, task, nomad->resources.cpu),
                               task_amount(nomad->cluster, task, nomad->resources.memory),
                               task_amount(nomad->cluster, task, nomad->resources.disk)};
}

static struct nomad_size subtract(struct nomad_size a, struct nomad_size b)
{
    return (struct nomad_size){a.cpu - b.cpu, a.memory - b.memory, a.disk - b.disk};
}

/* Returns how far an allocation's size is from what is needed, relative to what is needed. */
static double distance(struct nomad_size needed, struct nomad_size size)
{
    return hypot(hypot(distance_coordinate(needed.cpu, size.cpu),
                       distance_coordinate(needed.memory, size.memory)),
                 distance_coordinate(needed.disk, size.disk));
}

/* Returns what Nomad believes is free on the node, which wrongly includes what the job's own
 * allocations use. */
static struct nomad_size assumed_free(const struct attempt *a)
{
    struct nomad_size available = host_at(a->nomad->cluster, a->node)->hardware->capacity;
    EACH_TASK_ON (task, a->nomad->cluster, a->node)
        if (a->nomad->alloc_of_task.at[task]->job_record != a->alloc->job_record)
            available = subtract(available, size_of(a, task));
    return available;
}

static bool fits_in(struct nomad_size needed, struct nomad_size available)
{
    return needed.cpu <= available.cpu && needed.memory <= available.memory &&
           needed.disk <= available.disk;
}

/* Returns the remaining candidate of the lowest priority whose size is nearest to `needed`, or
 * NULL. */
static struct victim_candidate *nearest(struct attempt *a, struct nomad_size needed)
{
    struct victim_candidate *best = NULL;
    double least = INFINITY;
    EACH_OF (struct victim_candidate, c, a->candidates.at, a->candidates.count) {
        if (c->is_chosen || c->is_shortlisted ||
            (best && c->victim.priority > best->victim.priority))
            continue;
        double own = distance(needed, size_of(a, c->victim.task)) + c->victim.distance_penalty;
        best = own < least ? c : best;
        least = fmin(least, own);
    }
    return best;
}

/* Returns the shortlisted candidate, not yet chosen, whose size is farthest from `asked`, or
 * NULL. */
static struct victim_candidate *farthest(struct attempt *a, struct nomad_size asked)
{
    struct victim_candidate *best = NULL;
    double most = -1;
    EACH_OF (struct victim_candidate, c, a->candidates.at, a->candidates.count) {
        double own =
            c->is_shortlisted && !c->is_chosen ? distance(asked, size_of(a, c->victim.task)) : -1;
        best = own > most ? c : best;
        most = fmax(most, own);
    }
    return best;
}

/* Chooses victims for CPU, memory and disk. The first pass shortlists candidates until they free
 * enough, and the second chooses from the shortlist. Each pass takes one victim before it first
 * checks the fit. */
static bool choose_for_amounts(struct attempt *a)
{
    const struct nomad_group *group = a->alloc->group;
    struct nomad_size available = assumed_free(a), asked = group->size;
    asked.cpu += cores_speed(a->nomad->cluster, a->node, group->cores);
    struct nomad_size needed = asked;
    struct victim_candidate *next;
    do {
        if (!(next = nearest(a, needed)))
            return false;
        next->is_shortlisted = true;
        needed = subtract(needed, size_of(a, next->victim.task));
    } while (!fits_in(needed, available));
    for (needed = asked; (next = farthest(a, asked));) {
        next->is_chosen = true;
        if (fits_in(needed = subtract(needed, size_of(a, next->victim.task)), available))
            break;
    }
    return true;
}

static enum eviction choose_victims(struct attempt *a)
{
    struct cluster *cluster = a->nomad->cluster;
    const struct filter *refusing = nomad_first_refusal(cluster, a->class, a->node);
    if (refusing && !reason_is_exhaustion(refusing->reason))
        return EVICTION_FAILS;
    choose_port_holders(a);
    if (!devices_choose_victims(cluster, a->node, a->alloc->group->devices, a->candidates.at,
                                a->candidates.count))
        return EVICTION_FAILS;
    unbind_chosen(a);
    if (is_refused_for(a, EXHAUSTED_OF_PORT) || is_refused_for(a, EXHAUSTED_OF_DYNAMIC_PORTS) ||
        is_refused_for(a, EXHAUSTED_OF_CORES))
        return EVICTION_FAILS;
    if (task_class_fits(cluster, a->class, a->node))
        return EVICTION_WORKS;
    if (!choose_for_amounts(a))
        return EVICTION_FAILS;
    unbind_chosen(a);
    return task_class_fits(cluster, a->class, a->node) ? EVICTION_WORKS : EVICTION_OVERFILLS;
}

enum eviction eviction_predict(struct nomad_strategy *strategy, const struct nomad_alloc *alloc,
                               node_id node, struct decision *out)
{
    struct nomad *nomad = strategy->nomad;
    struct attempt a = {nomad, alloc, translate_task_class(nomad, alloc), node};
    list_candidates(&a, strategy);
    struct transaction transaction = transaction_begin(nomad->cluster);
    enum eviction result = choose_victims(&a);
    transaction_rollback(nomad->cluster, transaction);
    if (result == EVICTION_WORKS) {
        out->node = node;
        out->victims.count = 0;
        EACH_OF (const struct victim_candidate, c, a.candidates.at, a.candidates.count)
            if (c->is_chosen)
                must_push(&out->victims, c->victim.task);
    }
    vec_free(&a.candidates);
    return result;
}
