/* Infers node types from the cluster. Two nodes are of one type if the stuck tasks cannot tell them
 * apart, by their filters, or by the nodes' size or devices. */
#include "whatif/questions/node_types.h"

#include "base/core/mix.h"
#include "sched/plugins/device_counts.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/pools.h"

#include <assert.h>

struct node_type node_type_like(struct simulation *sim, node_id node)
{
    return (struct node_type){sim->ops->node_name(sim, node), node, .price = -1};
}

void stuck_specs_add(struct stuck_specs *stuck, struct simulation *sim,
                     const struct outcome *outcome)
{
    struct cluster *cluster = sim->cluster;
    for (size_t i = 0; cluster->node_count && i < outcome->unplaced.count; i++) {
        task_id task = outcome->unplaced.at[i].id;
        bool is_new = task != NO_TASK && stuck->count < MAX_STUCK_SPECS &&
                      !(task_at(cluster, task)->traits & TRAIT_PINNED);
        for (size_t w = 0; is_new && w < stuck->count; w++)
            is_new = stuck->at[w].spec != task_spec(cluster, task);
        if (!is_new)
            continue;
        uint64_t *nodes = must_array(cluster->block_count, uint64_t);
        for (node_id block = 0; block < cluster->block_count; block++)
            nodes[block] =
                statically_allowed_nodes(cluster, simulation_task_class(sim, task), block);
        stuck->at[stuck->count++] = (struct stuck_spec){task_spec(cluster, task), nodes};
    }
}

void stuck_specs_free(struct stuck_specs *stuck)
{
    while (stuck->count)
        free(stuck->at[--stuck->count].allowed_nodes);
}

int64_t node_overhead(struct simulation *sim, node_id node, int64_t resource)
{
    int64_t sum = 0;
    EACH_TASK_ON (task, sim->cluster, node)
        if (sim->ops->removal->impact_on(sim, task, DELETED).kind == IMPACT_PINNED)
            sum += task_amount(sim->cluster, task, resource);
    return sum;
}

/* Existing nodes that look alike to the stuck tasks. `first` is the one to copy. */
struct candidate_type {
    size_t count;
    node_id first;
    /* Bit sets of the stuck specs: those whose static filters pass, and those that also fit an
     * empty node. */
    uint64_t allows, fits;
    bool is_chosen;
};

/* Rounds an amount down to its top 6 bits, since nodes of one model differ by a few pages of
 * memory. */
static int64_t round_down(int64_t amount)
{
    unsigned bits = bits_needed((uint64_t)amount);
    return bits > 6 ? amount >> (bits - 6) << (bits - 6) : amount;
}

/* Returns a hash that is equal for the nodes of one type. Sets `*allows` to the stuck specs whose
 * static filters pass, and that the node's devices could serve. */
static uint64_t signature(struct cluster *cluster, const struct stuck_specs *stuck, node_id node,
                          uint64_t *allows)
{
    uint64_t hash = *allows = 0;
    for (size_t w = 0; w < stuck->count; w++) {
        const struct amount *requests = stuck->at[w].spec->requests;
        int64_t copies = bits_has(stuck->at[w].allowed_nodes, node)
                             ? device_copies_if_unused(cluster, stuck->at[w].spec, node, INT32_MAX)
                             : 0;
        *allows |= copies ? BIT(w) : 0;
        hash = mix(hash, (uint64_t)copies);
        EACH_AMOUNT (r, requests)
            hash = mix(hash, (uint64_t)round_down(
                                 cluster->resources.at[requests[r].resource]->capacity[node]));
    }
    return mix(hash, *allows) | 1;
}

/* Returns the capacities that an empty copy of the node would need for the requests to fit, or NULL
 * if they fit already. A capacity is doubled until it is enough. */
static const struct amount *enlargement(struct simulation *sim, node_id node,
                                        const struct amount *requests)
{
    VEC(struct amount) larger = {0};
    EACH_AMOUNT (r, requests) {
        int64_t resource = requests[r].resource,
                has = sim->cluster->resources.at[resource]->capacity[node];
        wide need = (wide)requests[r].value + node_overhead(sim, node, resource),
             size = has ? has : need;
        while (size < need)
            size *= 2;
        if (size != has)
            must_push(&larger,
                      (struct amount){resource, size < INT64_MAX ? (int64_t)size : INT64_MAX});
    }
    const struct amount *made =
        larger.count ? amounts_make(sim->atoms, larger.at, larger.count) : NULL;
    vec_free(&larger);
    return made;
}

static int most_common_first(const void *left, const void *right)
{
    const struct candidate_type *a = left, *b = right;
    return a->count != b->count ? ORDER(b->count, a->count) : ORDER(a->first, b->first);
}

void node_types_infer(struct simulation *sim, const struct stuck_specs *stuck, size_t max_types,
                      bool may_enlarge, bool by_pool, struct node_type_list *out)
{
    VEC(struct candidate_type) candidates = {0};
    struct map rows = {0};
    EACH_NODE (node, sim->cluster) {
        struct candidate_type candidate = {.first = node};
        uint64_t hash = signature(sim->cluster, stuck, node, &candidate.allows);
        hash = by_pool ? mix(hash, (uintptr_t)node_pool_name(sim, node)) | 1 : hash;
        struct map_slot *slot = must(map_slot(&rows, hash));
        if (!slot->number) {
            must_push(&candidates, candidate);
            slot->number = (int64_t)candidates.count;
        }
        assert(candidates.at);
        candidates.at[slot->number - 1].count++;
    }
    vec_sort(&candidates, most_common_first);
    EACH_IN (i, &candidates)
        EACH_BIT (w, candidates.at[i].allows)
            if (!enlargement(sim, candidates.at[i].first, stuck->at[w].spec->requests))
                candidates.at[i].fits |= BIT(w);

    /* Every stuck spec gets one type before any gets a second. */
    uint64_t covered = 0;
    for (int round = 0; round < 2; round++) {
        EACH_OF (struct candidate_type, candidate, candidates.at, candidates.count) {
            if (out->count >= max_types || candidate->is_chosen ||
                !(round ? candidate->fits : candidate->fits & ~covered))
                continue;
            candidate->is_chosen = true;
            covered |= candidate->fits;
            must_push(out, node_type_like(sim, candidate->first));
        }
    }
    for (size_t i = 0; may_enlarge && i < candidates.count && out->count < max_types; i++) {
        uint64_t uncovered = candidates.at[i].allows & ~covered;
        if (!uncovered)
            continue;
        struct node_type type = node_type_like(sim, candidates.at[i].first);
        type.resources =
            enlargement(sim, type.like, stuck->at[__builtin_ctzll(uncovered)].spec->requests);
        covered |= uncovered;
        must_push(out, type);
    }
    vec_free(&candidates);
    map_free(&rows);
}
