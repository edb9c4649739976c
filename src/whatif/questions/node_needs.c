/* Reads a task's needs from its class's filters, and compares them with the nodes' capacities. */
#include "whatif/questions/node_needs.h"

#include "base/core/bits.h"
#include "sched/engine/nodeset.h"
#include "whatif/questions/feasibility.h"

/* The nodes that meet one list of matchers. */
struct matching_nodes {
    bool is_empty;
    struct map largest; /* resource -> its largest capacity on these nodes */
    uint64_t nodes[];
};

struct node_needs node_needs_of(struct cluster *cluster, task_id task)
{
    struct task_class *class;
    must_succeed(task_class_of(cluster, task, &class));
    VEC(struct amount) requests = {0};
    size_t begin = list_begin(&cluster->atoms);
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        if (f->matcher)
            list_add(&cluster->atoms, f->matcher);
        if (f->is_request)
            must_push(&requests,
                      (struct amount){((const struct resource *)f->subject)->number, f->amount});
    }
    struct node_needs needs = {list_end(&cluster->atoms, begin)};
    needs.requests = amounts_make(&cluster->atoms, requests.at, requests.count);
    vec_free(&requests);
    return needs;
}

static struct matching_nodes *find_matching(struct cluster *cluster, const matcher *matchers)
{
    size_t words = cluster->block_count;
    struct matching_nodes *found = must(calloc(1, sizeof *found + words * sizeof *found->nodes));
    uint64_t *one = must_array(words, uint64_t);
    memcpy(found->nodes, cluster->present, words * sizeof *found->nodes);
    EACH (i, matchers) {
        must_have_memory(nodeset_compute(cluster, matchers[i], one));
        for (size_t w = 0; w < words; w++)
            found->nodes[w] &= one[w];
    }
    found->is_empty = true;
    for (size_t w = 0; w < words; w++)
        found->is_empty &= !found->nodes[w];
    free(one);
    return found;
}

static int64_t largest_capacity(const struct cluster *cluster, struct matching_nodes *among,
                                const struct resource *resource)
{
    const struct map_slot *known = map_find(&among->largest, MAP_KEY(resource));
    if (known)
        return known->number;
    int64_t largest = 0;
    for (size_t block = 0; block < cluster->block_count; block++) {
        EACH_BIT (lane, among->nodes[block]) {
            int64_t capacity = resource->capacity[block * BLOCK_NODES + lane];
            largest = capacity > largest ? capacity : largest;
        }
    }
    return must_slot(&among->largest, resource)->number = largest;
}

bool node_needs_cannot_be_met(struct cluster *cluster, struct node_needs needs,
                              struct largest_nodes *largest)
{
    /* The empty list is NULL, which cannot be a key. */
    const void *key = needs.matchers ? (const void *)needs.matchers : largest;
    struct map_slot *slot = must_slot(&largest->by_matchers, key);
    if (!slot->pointer)
        slot->pointer = find_matching(cluster, needs.matchers);
    struct matching_nodes *matching = slot->pointer;
    EACH_AMOUNT (i, needs.requests)
        if (needs.requests[i].value >
            largest_capacity(cluster, matching, cluster->resources.at[needs.requests[i].resource]))
            return true;
    return matching->is_empty;
}

void largest_nodes_clear(struct largest_nodes *largest)
{
    struct matching_nodes *matching;
    for (size_t cursor = 0; (matching = map_next_pointer(&largest->by_matchers, &cursor));) {
        map_free(&matching->largest);
        free(matching);
    }
    map_free(&largest->by_matchers);
}
