/* Implements drainer.h. */
#include "whatif/questions/drainer.h"

#include "base/core/mix.h"
#include "whatif/questions/drain_plain.h"
#include "whatif/questions/weighted_id.h"

enum {
    CACHE_DIVISOR = 32 /* the cache is cleared when its arena has its budget divided by this */
};

/* Cordoning nodes outdates task classes, whose memory is reused only once the cache is cleared. */
static void limit_cache(struct cache *cache)
{
    if (cache->arena.bytes > cache->budget_bytes / CACHE_DIVISOR)
        cache_clear(cache);
}

struct removal_result drainer_simulate_batch(struct simulation *sim, const struct node_list *nodes,
                                             struct outcome *out)
{
    limit_cache(&sim->cluster->cache);
    return removal_simulate_batch(sim, nodes, out);
}

/* Drains the nodes as the answer will, and returns whether that works. */
static bool drain_exactly(struct drainer *d, const struct node_list *nodes)
{
    struct simulation *sim = d->sim;
    struct notes_mark notes = notes_mark(sim->notes);
    bool skipped = sim->skips_reruns, needs_reruns = search_needs_reruns(sim);
    sim->skips_reruns = true;
    struct node_list sorted = {0};
    node_list_add_all(&sorted, nodes);
    node_list_sort_by_id(&sorted);
    struct removal_result result = drainer_simulate_batch(sim, &sorted, &d->outcome);
    vec_free(&sorted);
    d->was_contended = result.is_contended;
    sim->skips_reruns = skipped;
    bool works = result.view.verdict != VERDICT_NO && !(d->plans_waves && result.is_contended) &&
                 !(needs_reruns && result.view.is_order_dependent);
    if (d->result) {
        *d->result = result;
    } else {
        notes_rewind(sim->notes, sim->atoms, notes);
        removal_result_free(&result);
    }
    return works;
}

static bool drain(struct drainer *d, const struct node_list *nodes)
{
    limit_cache(&d->sim->cluster->cache);
    if (d->is_plain)
        return plain_drain_attempt(d->sim, nodes, d->order, &d->outcome);
    if (d->is_exact)
        return drain_exactly(d, nodes);
    struct removal_counts counts =
        removal_count_failures(d->sim, nodes, DRAINED, d->order, &d->outcome);
    d->was_contended = counts.is_contended;
    return !counts.failures && !(d->plans_waves && counts.is_contended) &&
           !(counts.may_return && search_needs_reruns(d->sim));
}

bool drainer_attempt(struct drainer *d, const struct node_list *nodes)
{
    return drain(d, nodes) &&
           (!d->survival ||
            (d->is_exact ? survival_holds(d->sim, d->survival, nodes)
                         : survival_holds_in(d->sim, d->survival, nodes, d->order)));
}

bool drainer_can_drain(struct drainer *d, const struct node_list *nodes)
{
    struct trial trial = trial_begin(d->sim);
    bool works = drainer_attempt(d, nodes);
    trial_undo(d->sim, trial);
    return works;
}

bool drainer_drain_and_restore(struct drainer *d, const struct node_list *nodes)
{
    const struct node_def **defs = nodes_definitions(d->sim->cluster, nodes);
    struct trial trial = trial_begin(d->sim);
    bool works = drainer_attempt(d, nodes);
    if (works) {
        nodes_restore(d->sim->cluster, nodes, defs);
        trial_keep(d->sim);
    } else {
        trial_undo(d->sim, trial);
    }
    free(defs);
    return works;
}

bool drainer_begin(struct drainer *d, size_t run_order, size_t answer_run_order)
{
    struct simulation *sim = d->sim;
    run_in_order(sim, run_order, &d->outcome);
    if (run_order != answer_run_order && sim->has_proposals && run_fails(sim, &d->outcome))
        return false;
    sim->ops->removal->prepare(sim, DRAINED);
    return true;
}

struct node_list nodes_within_budgets(struct simulation *sim, const struct node_list *nodes)
{
    struct node_list kept = {0};
    struct trial outer = trial_begin(sim);
    sim->ops->run->resume(sim, false);
    EACH_IN (i, nodes) {
        struct trial node_trial = trial_begin(sim);
        bool is_contended = false;
        EACH_TASK_ON (task, sim->cluster, nodes->at[i]) {
            if (sim->ops->removal->permit_eviction && !is_contended &&
                sim->ops->removal->impact_on(sim, task, DRAINED).kind <= IMPACT_LOST)
                sim->ops->removal->permit_eviction(sim, task, &is_contended);
        }
        if (is_contended) {
            trial_undo(sim, node_trial);
        } else {
            trial_keep(sim);
            must_push(&kept, nodes->at[i]);
        }
    }
    trial_undo(sim, outer);
    return kept;
}

void node_list_sort(const struct cluster *cluster, struct node_list *nodes, unsigned order)
{
    VEC(struct weighted_id) ranked = {0};
    EACH_IN (i, nodes) {
        node_id node = nodes->at[i];
        const struct amount *capacity = cluster->nodes[node].def->capacity;
        double share = 0;
        EACH_AMOUNT (r, capacity) {
            const struct resource *resource = cluster->resources.at[capacity[r].resource];
            if (resource->total_used && resource->total_capacity)
                share +=
                    (double)(order == EMPTIEST_FIRST ? resource->used[node] : capacity[r].value) /
                    (double)resource->total_capacity;
        }
        share = order >= SHUFFLED ? mix_as_fraction(mix(order, node)) : share;
        must_push(&ranked, (struct weighted_id){order == LARGEST_FIRST ? -share : share, node});
    }
    vec_sort(&ranked, lightest_first);
    EACH_IN (i, &ranked)
        nodes->at[i] = ranked.at[i].id;
    vec_free(&ranked);
}

static int by_id(const void *a, const void *b)
{
    return ORDER(*(const node_id *)a, *(const node_id *)b);
}

void node_list_sort_by_id(struct node_list *nodes)
{
    vec_sort(nodes, by_id);
}

void node_list_add_all(struct node_list *to, const struct node_list *nodes)
{
    EACH_IN (i, nodes)
        must_push(to, nodes->at[i]);
}

struct node_list node_list_all_but(const struct node_list *all, const struct node_list *some)
{
    struct node_list rest = {0};
    size_t next = 0;
    EACH_IN (i, all) {
        if (next < some->count && some->at[next] == all->at[i])
            next++;
        else
            must_push(&rest, all->at[i]);
    }
    return rest;
}
