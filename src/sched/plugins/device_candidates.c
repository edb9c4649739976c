/* Sets up a search: lists the devices that a node reaches, and those that each option could take.
 * It also finds the errors that kube-scheduler's allocator reports before it searches. */
#include "base/core/error.h"
#include "base/core/mix.h"
#include "sched/plugins/device_search.h"

/* The cache's entries point into this, at the index of a verdict. */
static char verdicts[SELECTOR_UNKNOWN + 1];

static enum selector_verdict judge_one(struct cluster *cluster, const struct device_selector *test,
                                       const void *description)
{
    void **entry = cache_entry(&cluster->cache, (struct cache_key){verdicts, {test, description}});
    if (entry && !*entry)
        *entry = &verdicts[test->judge(test, description)];
    if (entry && !cluster->atoms.failed)
        return (enum selector_verdict)((char *)*entry - verdicts);
    cluster->cache.is_invalid = true;
    return SELECTOR_UNKNOWN;
}

struct judgement device_judge(struct cluster *cluster, LIST(struct device_selector) selectors,
                              const void *description)
{
    EACH (i, selectors) {
        enum selector_verdict verdict = judge_one(cluster, selectors[i], description);
        if (verdict != SELECTOR_TRUE)
            return (struct judgement){verdict, (uint32_t)i};
    }
    return (struct judgement){SELECTOR_TRUE};
}

bool device_search_stop(struct device_search *s, enum device_cause cause,
                        const struct search_request *request, const struct search_option *option,
                        const struct candidate *candidate)
{
    s->failure = (struct device_failure){cause, s->node, request->claim, request->index,
                                         (size_t)(option - request->options)};
    if (candidate) {
        s->failure.device = candidate_device(s, candidate);
        s->failure.pool = s->devices[candidate->device].slot->pool;
    }
    return false;
}

bool device_search_stop_at(struct device_search *s, const struct search_request *request,
                           const struct search_option *option, const struct candidate *candidate)
{
    if (candidate->kind == CANDIDATE_INVALID_POOL)
        return device_search_stop(s, DEVICE_POOL_NOT_READY, request, option, candidate);
    device_search_stop(s,
                       candidate->kind == CANDIDATE_SELECTOR_ERROR ? DEVICE_SELECTOR_ERROR
                                                                   : DEVICE_SELECTOR_UNKNOWN,
                       request, option, candidate);
    s->failure.selector =
        device_judge(s->cluster, option->def->selectors, s->failure.device->description).selector;
    return false;
}

static void add_devices(struct device_search *s, const struct device_inventory *inventory,
                        const struct device_inventory *own, bool tried_last)
{
    label_list labels = s->cluster->nodes[s->node].def->labels;
    bool is_shared = inventory != own, is_reached = true, is_overdrawn = false;
    matcher reach = NULL;
    const struct device_pool *pool = NULL;
    for (uint32_t i = 0; inventory && i < inventory->slot_count; i++) {
        const struct device *device = inventory->slots[i].device;
        if ((device->is_tried_last != 0) != tried_last)
            continue;
        if (is_shared && device->reach != reach)
            is_reached = matcher_matches(reach = device->reach, labels);
        if (!is_reached || (is_shared && device_inventory_find(own, device->id)))
            continue;
        if (pool != inventory->slots[i].pool)
            is_overdrawn = device_pool_is_overdrawn(inventory, &inventory->slots[i]);
        pool = inventory->slots[i].pool;
        s->devices[s->device_count++] = (struct search_device){
            &inventory->slots[i], is_shared && own ? own->supply_count : 0,
            .is_in_shared_pool = is_shared, .is_in_overdrawn_pool = is_overdrawn};
    }
}

static bool load_devices(struct device_search *s)
{
    const struct device_inventories *all = s->cluster->cache.devices;
    const struct device_inventory *both[] = {all->nodes[s->node].inventory,
                                             s->uses_shared_pools ? all->shared : NULL};
    size_t devices = 0, supplies = 0;
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        devices += both[i] ? both[i]->slot_count : 0;
        supplies += both[i] ? both[i]->supply_count : 0;
    }
    if (!(s->devices = search_array(s, devices, sizeof *s->devices)) ||
        !(s->supplies = search_array(s, supplies, sizeof *s->supplies)))
        return false;
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        if (!both[i])
            continue;
        memcpy(s->supplies + s->supply_count, both[i]->supplies,
               both[i]->supply_count * sizeof *s->supplies);
        s->supply_count += both[i]->supply_count;
    }
    for (size_t i = 0; i < 2 * COUNT_OF(both); i++)
        add_devices(s, both[i % 2], both[0], i / 2);
    return true;
}

/* Returns what a share consumes of a capacity, or -1 if the capacity's policy does not allow it. */
static wide consumption(const struct device_capacity *capacity,
                        const struct capacity_request *request)
{
    const struct capacity_policy *policy = capacity->policy;
    if (!request)
        return policy && policy->default_value >= 0 ? policy->default_value : capacity->value;
    wide amount =
        request->out_of ? (wide)capacity->value * request->value / request->out_of : request->value;
    if (!policy)
        return amount;
    size_t valid_count = atom_size(policy->valid_values) / sizeof *policy->valid_values;
    EACH_OF (const int64_t, valid, policy->valid_values, valid_count)
        if (amount <= *valid)
            return *valid;
    if (valid_count)
        return -1;
    amount = wide_max(amount, policy->min);
    if (policy->step)
        amount += (policy->step - (amount - policy->min) % policy->step) % policy->step;
    return amount <= policy->max ? amount : -1;
}

/* Returns whether the device has the capacity that the option needs, and adds the draws on it. */
static bool load_capacities(const struct device_search *s, const struct device_option *option,
                            struct candidate *candidate, struct draw *draws)
{
    const struct search_device *own = &s->devices[candidate->device];
    const struct device *device = own->slot->device;
    EACH (i, option->capacities) {
        size_t at = list_find(device->capacities, option->capacities[i]->name);
        if (at == list_count(device->capacities))
            return false;
        wide amount = consumption(device->capacities[at], option->capacities[i]);
        if (amount < 0 || amount > device->capacities[at]->value)
            return false;
    }
    for (uint32_t i = 0; device->is_shareable && i < list_count(device->capacities); i++) {
        size_t at = list_find(option->capacities, device->capacities[i]->name);
        const struct capacity_request *request =
            at < list_count(option->capacities) ? option->capacities[at] : NULL;
        int64_t amount = (int64_t)consumption(device->capacities[i], request);
        struct draw draw = {own->first_supply + own->slot->first_capacity + i, amount,
                            !amount && request && request->needs_some_free ? 1 : amount};
        if (s->supplies[draw.supply].free < draw.least_free)
            return false;
        draws[candidate->share_count++] = draw;
    }
    return true;
}

/* A shareable device draws on its counters only for its first share. */
static size_t counters_to_draw(const struct device_slot *slot)
{
    return slot->device->is_shareable && device_slot_is_used(slot)
               ? 0
               : list_count(slot->device->counters);
}

/* Returns whether the device has the capacity that the option needs. */
static bool load_draws(struct device_search *s, const struct device_option *option,
                       struct candidate *candidate)
{
    const struct search_device *own = &s->devices[candidate->device];
    const struct device *device = own->slot->device;
    size_t shares = device->is_shareable ? list_count(device->capacities) : 0;
    size_t counters = counters_to_draw(own->slot);
    if (!shares && !counters && !option->capacities)
        return true;
    struct draw *draws = search_array(s, shares + counters, sizeof *draws);
    if (!draws || !load_capacities(s, option, candidate, draws))
        return false;
    candidate->draws = draws;
    candidate->draw_count = candidate->share_count;
    EACH_OF (const struct counter_draw, counter, own->slot->counters, counters)
        draws[candidate->draw_count++] =
            (struct draw){own->first_supply + counter->supply, counter->amount, counter->amount};
    return true;
}

/* Fills in a candidate, given the selectors' verdict. Returns false if the search can ignore it. */
static bool load_candidate(struct device_search *s, struct search_option *option,
                           enum selector_verdict verdict, struct candidate *candidate)
{
    const struct device_option *def = option->def;
    const struct device_slot *slot = s->devices[candidate->device].slot;
    bool wants_all = def->count == ALL_DEVICES;
    bool is_free = (def->is_admin || !device_slot_is_taken(slot)) &&
                   !(def->needs_unused && slot->device->is_shareable && device_slot_is_used(slot));
    if (slot->pool->state == POOL_INVALID) {
        candidate->kind = CANDIDATE_INVALID_POOL;
        return true;
    }
    if (verdict != SELECTOR_TRUE) {
        candidate->kind =
            verdict == SELECTOR_ERROR ? CANDIDATE_SELECTOR_ERROR : CANDIDATE_SELECTOR_UNKNOWN;
        return verdict != SELECTOR_FALSE && (is_free || wants_all);
    }
    bool is_tolerated =
        !slot->device->taints || !taint_first_untolerated(slot->device->taints, def->tolerations);
    option->selected++;
    option->tolerated += is_tolerated;
    bool is_blocked = s->devices[candidate->device].is_in_overdrawn_pool && counters_to_draw(slot);
    candidate->kind = is_free && is_tolerated && !is_blocked ? CANDIDATE_SUITS : CANDIDATE_REFUSED;
    return (wants_all || candidate->kind == CANDIDATE_SUITS) && load_draws(s, def, candidate);
}

static const struct device_pool *pool_that_is_not_ready(const struct device_search *s)
{
    const struct node_def *node = s->cluster->nodes[s->node].def;
    LIST(struct device_pool) shared = s->cluster->shared_pools;
    EACH (i, node->device_pools)
        if (node->device_pools[i]->state != POOL_COMPLETE)
            return node->device_pools[i];
    EACH (i, shared)
        if (shared[i]->state != POOL_COMPLETE && matcher_matches(shared[i]->reach, node->labels))
            return shared[i];
    return NULL;
}

static bool load_option(struct device_search *s, struct search_request *request,
                        struct search_option *option)
{
    const struct device_option *def = option->def;
    bool wants_all = def->count == ALL_DEVICES;
    const struct device_pool *not_ready = wants_all ? pool_that_is_not_ready(s) : NULL;
    if (not_ready) {
        device_search_stop(s, DEVICE_POOL_NOT_READY, request, option, NULL);
        s->failure.pool = not_ready;
        return false;
    }
    if (!(option->candidates = search_array(s, s->device_count, sizeof *option->candidates)))
        return false;
    enum selector_verdict verdict = SELECTOR_TRUE;
    for (uint32_t i = 0; i < s->device_count; i++) {
        const void *description = s->devices[i].slot->device->description;
        if (!i || description != s->devices[i - 1].slot->device->description)
            verdict = device_judge(s->cluster, def->selectors, description).verdict;
        struct candidate candidate = {i};
        if (!load_candidate(s, option, verdict, &candidate))
            continue;
        if (candidate.kind > CANDIDATE_REFUSED && wants_all)
            return device_search_stop_at(s, request, option, &candidate);
        request->may_stop |= candidate.kind > CANDIDATE_REFUSED;
        option->candidates[option->candidate_count++] = candidate;
    }
    option->constraints = def->constraints;
    option->wanted = wants_all ? option->candidate_count : def->count;
    request->may_stop |= wants_all && def->constraints;
    return !s->failure.cause;
}

/* Numbers each value of an attribute after the first device that has it. */
static const uint32_t *number_values(struct device_search *s, const char *attribute)
{
    uint64_t mask = bits_first(bits_needed(2 * (uint64_t)s->device_count));
    uint32_t *value_of = search_array(s, s->device_count, sizeof *value_of);
    struct {
        const void *value;
        uint32_t number;
    } *table = search_array(s, mask + 1, sizeof *table);
    for (uint32_t i = 0; value_of && table && i < s->device_count; i++) {
        const void *value = labels_value(s->devices[i].slot->device->attributes, attribute);
        uint64_t at = mix(0, MAP_KEY(value)) & mask;
        while (table[at].value && table[at].value != value)
            at = (at + 1) & mask;
        if (value && !table[at].value) {
            table[at].value = value;
            table[at].number = i + 1;
        }
        value_of[i] = table[at].number;
    }
    return table ? value_of : NULL;
}

/* Constraints on one attribute share their numbers, even across claims. */
static const uint32_t *values_of(struct device_search *s, const char *attribute)
{
    EACH_OF (const struct search_request, request, s->requests, s->request_count) {
        LIST(struct device_constraint) earlier = s->claims[request->claim]->constraints;
        size_t at = list_find(earlier, attribute);
        if (at < list_count(earlier))
            return request->constraints[at].value_of;
    }
    return number_values(s, attribute);
}

static struct search_constraint *load_constraints(struct device_search *s,
                                                  LIST(struct device_constraint) defs)
{
    struct search_constraint *constraints = search_array(s, list_count(defs), sizeof *constraints);
    for (size_t i = 0; constraints && i < list_count(defs); i++)
        constraints[i] = (struct search_constraint){
            values_of(s, defs[i]->attribute),
            search_array(s, s->device_count + 1, sizeof(uint32_t)), 0, defs[i]->is_distinct != 0};
    return s->failure.cause ? NULL : constraints;
}

static bool is_skipped(const struct device_search *s, const struct claim_request *request)
{
    const struct map_slot *slot =
        request->unless_node_has
            ? map_find(&s->cluster->resource_by_name, MAP_KEY(request->unless_node_has))
            : NULL;
    return slot && s->cluster->resources.at[slot->number]->capacity[s->node] > 0;
}

static bool load_claim(struct device_search *s, uint32_t index)
{
    const struct device_claim *claim = s->claims[index];
    struct search_constraint *constraints = load_constraints(s, claim->constraints);
    wide fewest = 0;
    if (!constraints)
        return false;
    EACH (r, claim->requests) {
        const struct claim_request *def = claim->requests[r];
        if (is_skipped(s, def))
            continue;
        uint32_t count = (uint32_t)list_count(def->options);
        struct search_request *request = &s->requests[s->request_count++];
        *request = (struct search_request){def,   search_array(s, count, sizeof *request->options),
                                           count, constraints,
                                           index, (uint32_t)r};
        wide least = INT64_MAX;
        for (uint32_t i = 0; request->options && i < count; i++) {
            request->options[i].def = def->options[i];
            if (!load_option(s, request, &request->options[i]))
                return false;
            least = wide_min(least, request->options[i].wanted);
        }
        fewest += least;
    }
    if (!s->failure.cause && claim->max_devices && fewest > claim->max_devices)
        s->failure = (struct device_failure){DEVICE_OVER_CLAIM_LIMIT, s->node, index,
                                             .wanted = (int64_t)wide_min(fewest, INT64_MAX)};
    return !s->failure.cause;
}

/* Returns the most devices that a search can pick. */
static size_t most_picks(const struct device_search *s)
{
    wide most = 0;
    EACH_OF (const struct search_request, request, s->requests, s->request_count)
        EACH_OF (const struct search_option, option, request->options, request->option_count)
            most += option->wanted;
    return (size_t)wide_min(most, MAX_TASK_DEVICES);
}

bool device_search_load(struct device_search *s, const bool *is_allocated)
{
    arena_reset(&s->cluster->cache.devices->scratch);
    s->failure.node = s->node;
    size_t requests = 0;
    EACH (i, s->claims)
        requests += is_allocated[i] ? 0 : list_count(s->claims[i]->requests);
    if (requests > MAX_TASK_DEVICES) {
        s->failure.cause = DEVICE_SEARCH_LIMIT;
        return false;
    }
    if (!load_devices(s) || !(s->requests = search_array(s, requests, sizeof *s->requests)))
        return false;
    EACH (i, s->claims)
        if (!is_allocated[i] && !load_claim(s, (uint32_t)i))
            return false;
    s->picks = search_array(s, most_picks(s), sizeof *s->picks);
    s->picks_of_claim = search_array(s, list_count(s->claims), sizeof *s->picks_of_claim);
    return !s->failure.cause;
}
