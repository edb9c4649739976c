/* Filter: a task's fraction of a device must fit on a single device, and whole devices must be
 * entirely unused. This file also chooses the device, and scores nodes for a device_scorer. */
#include "sched/plugins/device_fit.h"

#include "sched/plugins/plugins.h"

#include <assert.h>
#include <math.h>

enum {
    NO_CHOICE = -1,
    UNUSED_DEVICE = MAX_SHARED_DEVICES, /* an unused device; other choices index `milli_left` */
};

struct device_request {
    struct device_scorer scorer;
    struct resource_vector size;
};

/* Returns the fullest device that can take the request, or NO_CHOICE. */
static int fullest_device(const struct free_resources *available, struct resource_vector size)
{
    int best = available->whole_devices >= size_in_devices(size) ? UNUSED_DEVICE : NO_CHOICE;
    for (int i = 0, least = DEVICE_MILLI;
         size_is_fraction(size) && i < (int)available->partial_count; i++)
        if (available->milli_left[i] >= size.milli && available->milli_left[i] < least)
            least = available->milli_left[best = i];
    return best;
}

/* Returns the device that the scorer likes best, and writes its score. Overwrites `available`. */
static int best_device(const struct device_request *request, node_id node,
                       struct free_resources *available, double *score)
{
    const struct device_scorer *scorer = &request->scorer;
    struct resource_vector size = request->size;
    int best = NO_CHOICE;
    *score = -INFINITY;
    if (available->cpu < size.cpu || available->memory < size.memory ||
        fullest_device(available, size) == NO_CHOICE)
        return best;
    double before = scorer->waste(scorer->model, node, available);
    available->cpu -= size.cpu;
    available->memory -= size.memory;
    for (size_t i = 0; size_is_fraction(size) && i < available->partial_count; i++) {
        if (available->milli_left[i] < size.milli)
            continue;
        available->milli_left[i] = (int16_t)(available->milli_left[i] - size.milli);
        double own = scorer->score(before - scorer->waste(scorer->model, node, available));
        available->milli_left[i] = (int16_t)(available->milli_left[i] + size.milli);
        best = own > *score ? (int)i : best;
        *score = own > *score ? own : *score;
    }
    if (available->whole_devices < size_in_devices(size))
        return best;
    available->whole_devices -= size_in_devices(size);
    if (size_is_fraction(size))
        available->milli_left[available->partial_count++] = (int16_t)(DEVICE_MILLI - size.milli);
    double own = scorer->score(before - scorer->waste(scorer->model, node, available));
    best = own > *score ? UNUSED_DEVICE : best;
    *score = own > *score ? own : *score;
    return best;
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct device_request *request = score->state;
    for (size_t lane = 0; lane < block->lanes; lane++) {
        node_id node = block_node(block, lane);
        struct free_resources available;
        double own;
        /* Most nodes that are scored again are full by now, so check that first. */
        if (devices_free_on(request->scorer.devices, node) < request->size.milli ||
            resource_free_on(request->scorer.devices->cpu, node) < request->size.cpu)
            continue;
        free_resources_read(request->scorer.devices, node, &available);
        if (best_device(request, node, &available, &own) != NO_CHOICE)
            totals[lane] += score->weight * own;
    }
}

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t candidates)
{
    const struct device_request *request = filter->state;
    EACH_BIT (lane, candidates) {
        struct free_resources available;
        free_resources_read(request->scorer.devices, block_node(block, lane), &available);
        if (fullest_device(&available, request->size) == NO_CHOICE)
            candidates &= ~BIT(lane);
    }
    return candidates;
}

static const struct grant *grant_of_share(struct atoms *atoms, const struct device *device,
                                          int64_t milli)
{
    const struct device_amount *amount =
        ATOM(atoms, struct device_amount, device->capacities[0]->name, milli);
    const struct allocated_device *share =
        ATOM(atoms, struct allocated_device, device->id, list_of_one(atoms, amount), ACCESS_SHARE);
    return ATOM(atoms, struct grant,
                .devices = ATOM(atoms, struct device_allocation, list_of_one(atoms, share),
                                .is_tied_to_node = true));
}

static void assign(const struct filter *filter, struct cluster *cluster, node_id node)
{
    const struct device_request *request = filter->state;
    const struct devices *devices = request->scorer.devices;
    struct free_resources available = {0};
    double score;
    free_resources_read(devices, node, &available);
    int choice = fullest_device(&available, request->size),
        scored = request->scorer.waste ? best_device(request, node, &available, &score) : NO_CHOICE;
    choice = scored == NO_CHOICE ? choice : scored; /* a profile may allow CPU overcommit */
    assert(choice == UNUSED_DEVICE || (choice >= 0 && (size_t)choice < available.partial_count));
    const struct device_slot *slot = cluster->cache.devices->nodes[node].inventory->slots +
                                     (choice == UNUSED_DEVICE ? 0 : available.slot_of[choice]);
    while (choice == UNUSED_DEVICE && device_slot_is_used(slot))
        slot++;
    list_add(&cluster->atoms, grant_of_share(&cluster->atoms, slot->device, request->size.milli));
}

static bool grants_are_free(const struct filter *filter, node_id node, LIST(struct grant) grants)
{
    const struct device_request *request = filter->state;
    const struct devices *devices = request->scorer.devices;
    const struct device_inventory *inventory =
        devices->fractions_in->cache.devices->nodes[node].inventory;
    struct free_resources available;
    free_resources_read(devices, node, &available);
    EACH (i, grants) {
        const struct device_allocation *own = grants[i]->devices;
        const struct device_slot *slot =
            own && own->devices ? device_inventory_find(inventory, own->devices[0]->id) : NULL;
        if (slot)
            return device_slot_is_used(slot)
                       ? inventory->supplies[slot->first_capacity].free >= request->size.milli
                       : available.whole_devices > 0;
    }
    return false;
}

void add_device_fit(struct preparation *p, struct device_scorer scorer)
{
    struct device_request *request = prepare_array(p, 1, sizeof *request);
    if (!request ||
        (scorer.devices->fractions_in && !prepare_checked(p, device_inventories_get(p->cluster))))
        return;
    *request = (struct device_request){scorer, size_of_spec(scorer.devices, p->spec)};
    if (scorer.devices->fractions_in && !scorer.devices->are_claimed && request->size.milli)
        add_filter(p,
                   (struct filter){.test = filter_nodes,
                                   .state = request,
                                   .reason = REASON_RESOURCE,
                                   .subject = scorer.devices->device,
                                   .amount = request->size.milli,
                                   .resolvable = true,
                                   .assign = size_is_fraction(request->size) ? assign : NULL,
                                   .grants_are_free =
                                       size_is_fraction(request->size) ? grants_are_free : NULL});
    if (scorer.waste)
        add_score(p, (struct score){.local = score_nodes, .is_slow = true, .state = request});
}

static void prepare(struct preparation *p)
{
    struct devices *devices = prepare_array(p, 1, sizeof *devices);
    if (!devices)
        return;
    reads_node_definitions(p);
    *devices = devices_find(p->cluster, p->config->settings);
    add_device_fit(p, (struct device_scorer){devices});
}

const struct plugin device_fit_plugin = {prepare};
