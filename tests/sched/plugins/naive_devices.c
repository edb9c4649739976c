/* Implements naive_devices.h. */
#include "sched/plugins/naive_devices.h"

struct naive {
    const struct cluster *cluster;
    const struct device_needs *needs;
    const struct node_def *node;
    struct naive_solution *solution;
    size_t grant_count, device_count;
    struct {
        const struct grant *grant;
        const char *node;
    } grants[NAIVE_MAX];
    struct reached {
        const struct device *device;
        const struct device_pool *pool;
        size_t wholes, shares;
        const struct allocated_device *uses[64];
    } devices[64];
    bool has_unready_pool;
};

static const struct grant *named_grant(const struct naive *n, const char *name)
{
    for (size_t i = 0; name && i < n->grant_count; i++)
        if (n->grants[i].grant->claim == name)
            return n->grants[i].grant;
    return NULL;
}

static void add_grants(struct naive *n, LIST(struct grant) grants, const char *node)
{
    EACH (i, grants) {
        bool is_new = true;
        for (size_t j = 0; grants[i]->claim && j < n->grant_count; j++)
            is_new &= n->grants[j].grant != grants[i];
        n->grants[n->grant_count].grant = grants[i];
        n->grants[n->grant_count].node = grants[i]->claim ? grants[i]->devices->node : node;
        n->grant_count += is_new;
    }
}

static void add_device(struct naive *n, const struct device_pool *pool, const struct device *device,
                       bool is_shared)
{
    struct reached *own = &n->devices[n->device_count++];
    own->device = device;
    own->pool = pool;
    own->wholes = own->shares = 0;
    for (size_t g = 0; g < n->grant_count; g++) {
        EACH (i, n->grants[g].grant->devices->devices) {
            const struct allocated_device *use = n->grants[g].grant->devices->devices[i];
            if (use->id != device->id || use->access == ACCESS_ADMIN ||
                (!is_shared && n->grants[g].node != n->node->name))
                continue;
            own->uses[own->wholes + own->shares] = use;
            ++*(use->access == ACCESS_SHARE && device->is_shareable ? &own->shares : &own->wholes);
        }
    }
}

static void load(struct naive *n, const struct cluster *cluster, LIST(struct grant) pins,
                 node_id node)
{
    n->cluster = cluster;
    n->node = cluster->nodes[node].def;
    n->grant_count = n->device_count = 0;
    n->has_unready_pool = false;
    add_grants(n, pins, NULL);
    for (node_id other = 0; other < cluster_slot_count(cluster); other++)
        EACH_TASK_ON (id, cluster, other)
            add_grants(n, task_grants(cluster, id), cluster->nodes[other].def->name);
    for (int pass = 0; pass < 4; pass++) {
        bool is_shared = pass % 2;
        LIST(struct device_pool) pools = is_shared ? cluster->shared_pools : n->node->device_pools;
        EACH (p, pools) {
            n->has_unready_pool |=
                pools[p]->state && matcher_matches(pools[p]->reach, n->node->labels);
            EACH (i, pools[p]->devices)
                if (pools[p]->devices[i]->is_tried_last == pass / 2 &&
                    matcher_matches(pools[p]->devices[i]->reach, n->node->labels))
                    add_device(n, pools[p], pools[p]->devices[i], is_shared);
        }
    }
}

static int64_t amount_of(LIST(struct device_amount) amounts, const char *name)
{
    EACH (i, amounts)
        if (amounts[i]->name == name)
            return amounts[i]->value;
    return 0;
}

static const struct capacity_request *request_for(const struct device_option *option,
                                                  const char *name)
{
    EACH (i, option->capacities)
        if (option->capacities[i]->name == name)
            return option->capacities[i];
    return NULL;
}

/* Returns more than the capacity if the policy allows no amount. */
static int64_t consumed(const struct device_option *option, const struct device_capacity *capacity)
{
    const struct capacity_request *request = request_for(option, capacity->name);
    const struct capacity_policy *policy = capacity->policy;
    if (!request)
        return policy && policy->default_value >= 0 ? policy->default_value : capacity->value;
    int64_t amount =
        request->out_of ? capacity->value * request->value / request->out_of : request->value;
    for (; policy && amount <= capacity->value; amount++) {
        bool is_valid = !policy->valid_values && amount >= policy->min && amount <= policy->max &&
                        (!policy->step || (amount - policy->min) % policy->step == 0);
        for (size_t i = 0; i < atom_size(policy->valid_values) / sizeof(int64_t); i++)
            is_valid |= policy->valid_values[i] == amount;
        if (is_valid)
            break;
    }
    return amount;
}

static size_t times_picked(const struct naive *n, const struct device *device, size_t only_claim)
{
    size_t count = 0;
    EACH_OF (const struct naive_pick, pick, n->solution->picks, n->solution->count)
        count += pick->device == device && (only_claim == SIZE_MAX || pick->claim == only_claim);
    return count;
}

static int64_t capacity_left(const struct naive *n, const struct reached *d,
                             const struct device_capacity *capacity, size_t picks)
{
    int64_t left = capacity->value;
    for (size_t i = 0; d->device->is_shareable && i < d->wholes + d->shares; i++)
        left -= amount_of(d->uses[i]->consumed, capacity->name);
    for (size_t i = 0; d->device->is_shareable && i < picks; i++)
        if (n->solution->picks[i].device == d->device)
            left -= consumed(n->solution->picks[i].option, capacity);
    return left;
}

/* Counts only the first `picks` picks. */
static bool has_capacity(const struct naive *n, const struct reached *d,
                         const struct device_option *option, size_t picks)
{
    size_t found = 0;
    EACH (i, d->device->capacities) {
        const struct device_capacity *capacity = d->device->capacities[i];
        const struct capacity_request *request = request_for(option, capacity->name);
        int64_t left = capacity_left(n, d, capacity, picks);
        found += request != NULL;
        if ((request || d->device->is_shareable) && left < consumed(option, capacity))
            return false;
        if (request && request->needs_some_free && d->device->is_shareable && left <= 0)
            return false;
    }
    return found == list_count(option->capacities);
}

static int64_t counter_left(const struct naive *n, const struct device_pool *pool, const char *name)
{
    int64_t left = amount_of(pool->counters, name);
    EACH_OF (const struct reached, d, n->devices, n->device_count) {
        size_t draws = (d->wholes || d->shares) + times_picked(n, d->device, SIZE_MAX);
        draws = d->device->is_shareable && draws ? 1 : draws;
        left -= d->pool == pool ? (int64_t)draws * amount_of(d->device->counters, name) : 0;
    }
    return left;
}

static bool is_in_use(const struct naive *n, const struct reached *d, struct naive_pick pick)
{
    size_t picks = times_picked(n, d->device, SIZE_MAX);
    if (d->device->is_shareable)
        return (d->wholes && !pick.option->is_admin) ||
               (pick.option->needs_unused && (picks || d->shares || d->wholes));
    return pick.option->is_admin ? times_picked(n, d->device, pick.claim) : d->wholes || picks;
}

static bool can_have(const struct naive *n, const struct reached *d, struct naive_pick pick)
{
    bool has_drawn =
        d->device->is_shareable && (d->wholes || d->shares || times_picked(n, d->device, SIZE_MAX));
    EACH (i, d->device->counters)
        if (!has_drawn &&
            counter_left(n, d->pool, d->device->counters[i]->name) < d->device->counters[i]->value)
            return false;
    EACH (i, d->device->counters && !has_drawn ? d->pool->counters : NULL)
        if (counter_left(n, d->pool, d->pool->counters[i]->name) < 0)
            return false;
    return !is_in_use(n, d, pick) && has_capacity(n, d, pick.option, n->solution->count) &&
           !taint_first_untolerated(d->device->taints, pick.option->tolerations);
}

static bool meets_constraints(const struct naive *n, struct naive_pick pick)
{
    EACH_BIT (i, pick.option->constraints) {
        const struct device_constraint *c = n->needs->claims[pick.claim]->constraints[i];
        const void *value = labels_value(pick.device->attributes, c->attribute);
        if (!value)
            return false;
        EACH_OF (const struct naive_pick, other, n->solution->picks, n->solution->count)
            if (other->claim == pick.claim && other->option->constraints & BIT(i) &&
                (labels_value(other->device->attributes, c->attribute) == value) == c->is_distinct)
                return false;
    }
    return true;
}

static bool stop(struct naive *n, enum reason reason)
{
    if (!n->solution->reason)
        n->solution->reason = reason;
    return false;
}

static bool is_selected(struct naive *n, const struct device_option *option,
                        const struct device *device)
{
    EACH (i, option->selectors) {
        enum selector_verdict verdict =
            option->selectors[i]->judge(option->selectors[i], device->description);
        if (verdict == SELECTOR_FALSE)
            return false;
        if (verdict != SELECTOR_TRUE)
            return stop(n,
                        verdict == SELECTOR_ERROR ? REASON_DEVICE_ERROR : REASON_DEVICES_UNDECIDED);
    }
    return true;
}

static bool is_one_of_all(struct naive *n, const struct device_option *option,
                          const struct reached *d)
{
    return is_selected(n, option, d->device) && has_capacity(n, d, option, 0);
}

static int64_t wanted_by(struct naive *n, const struct device_option *option)
{
    if (option->count != ALL_DEVICES)
        return option->count;
    if (n->has_unready_pool)
        stop(n, REASON_DEVICE_ERROR);
    int64_t count = 0;
    EACH_OF (const struct reached, d, n->devices, n->device_count)
        count += is_one_of_all(n, option, d);
    return count;
}

static bool is_skipped(const struct naive *n, const struct device_claim *claim, size_t request)
{
    const struct map_slot *slot =
        map_find(&n->cluster->resource_by_name, MAP_KEY(claim->requests[request]->unless_node_has));
    return named_grant(n, claim->name) || (slot && amounts_value(n->node->capacity, slot->number));
}

static bool solve_request(struct naive *n, size_t claim, size_t request);

static bool pick_devices(struct naive *n, struct naive_pick pick, size_t request, int64_t missing,
                         size_t from)
{
    struct naive_solution *solution = n->solution;
    bool wants_all = pick.option->count == ALL_DEVICES;
    if (!missing)
        return solve_request(n, pick.claim, request + 1);
    for (size_t i = from; i < n->device_count && !solution->reason; i++) {
        const struct reached *d = &n->devices[i];
        pick.device = d->device;
        if (d->pool->state == POOL_INVALID)
            return stop(n, REASON_DEVICE_ERROR);
        if (wants_all ? !is_one_of_all(n, pick.option, d)
                      : is_in_use(n, d, pick) || !is_selected(n, pick.option, d->device))
            continue;
        if (can_have(n, d, pick) && meets_constraints(n, pick)) {
            bool repeats = pick.option->may_repeat && d->device->is_shareable && !wants_all;
            solution->picks[solution->count++] = pick;
            if (pick_devices(n, pick, request, missing - 1, i + !repeats))
                return true;
            solution->count--;
        } else if (wants_all && can_have(n, d, pick)) {
            stop(n, REASON_DEVICE_ERROR);
        }
        if (wants_all)
            break;
    }
    return false;
}

static bool solve_request(struct naive *n, size_t claim, size_t request)
{
    if (claim == list_count(n->needs->claims))
        return true;
    const struct device_claim *def = n->needs->claims[claim];
    if (request == list_count(def->requests))
        return solve_request(n, claim + 1, 0);
    if (is_skipped(n, def, request))
        return solve_request(n, claim, request + 1);
    int64_t so_far = 0;
    EACH_OF (const struct naive_pick, pick, n->solution->picks, n->solution->count)
        so_far += pick->claim == claim;
    EACH (i, def->requests[request]->options) {
        struct naive_pick pick = {.option = def->requests[request]->options[i], .claim = claim};
        int64_t wanted = wanted_by(n, pick.option);
        if (wanted && (!def->max_devices || so_far + wanted <= def->max_devices) &&
            pick_devices(n, pick, request, wanted, 0))
            return true;
    }
    return false;
}

static void check_allocated(struct naive *n, const struct device_claim *claim)
{
    const struct grant *grant = named_grant(n, claim->name);
    int64_t users = 0;
    for (task_id id = 0; grant && id < n->cluster->tasks.count; id++) {
        LIST(struct grant) grants = task_grants(n->cluster, id);
        EACH (i, grants)
            users += grants[i]->claim == claim->name;
    }
    if (grant && (!matcher_matches(grant->usable_on, n->node->labels) ||
                  (claim->max_tasks && users >= claim->max_tasks)))
        n->solution->reason = REASON_CLAIM_ELSEWHERE;
}

static void check_size(struct naive *n, const struct device_claim *claim)
{
    int64_t fewest = 0;
    EACH (r, claim->requests) {
        if (is_skipped(n, claim, r))
            continue;
        int64_t least = INT64_MAX;
        EACH (i, claim->requests[r]->options) {
            int64_t wanted = wanted_by(n, claim->requests[r]->options[i]);
            least = wanted < least ? wanted : least;
        }
        fewest += least;
    }
    if (claim->max_devices && fewest > claim->max_devices)
        stop(n, REASON_DEVICE_ERROR);
}

void naive_solve(const struct cluster *cluster, LIST(struct grant) pins,
                 const struct device_needs *needs, node_id node, struct naive_solution *out)
{
    static struct naive n;
    load(&n, cluster, pins, node);
    n.needs = needs;
    n.solution = out;
    out->reason = REASON_NONE;
    out->count = 0;
    EACH (i, needs->claims)
        check_size(&n, needs->claims[i]);
    if (!out->reason && !solve_request(&n, 0, 0))
        stop(&n, REASON_DEVICES);
    EACH (i, needs->claims)
        if (!out->reason || out->reason == REASON_DEVICES_UNDECIDED)
            check_allocated(&n, needs->claims[i]);
}

bool naive_is_overcommitted(const struct cluster *cluster, LIST(struct grant) pins, node_id node)
{
    static struct naive n;
    static struct naive_solution nothing;
    load(&n, cluster, pins, node);
    n.solution = &nothing;
    bool is_over = false;
    EACH_OF (const struct reached, d, n.devices, n.device_count) {
        is_over |= d->wholes && d->wholes + d->shares > 1;
        EACH (i, d->device->capacities)
            is_over |= capacity_left(&n, d, d->device->capacities[i], 0) < 0;
        EACH (i, d->device->counters)
            is_over |= counter_left(&n, d->pool, d->device->counters[i]->name) < 0;
    }
    return is_over;
}

double naive_fullness(const struct cluster *cluster, LIST(struct grant) pins, node_id node)
{
    static struct naive n;
    load(&n, cluster, pins, node);
    struct {
        const char *name;
        int64_t used, total;
    } sums[NAIVE_MAX] = {{0}};
    size_t count = 0;
    EACH_OF (const struct reached, d, n.devices, n.device_count) {
        if (!d->device->is_shareable || !list_has(n.node->device_pools, d->pool))
            continue;
        EACH (c, d->device->capacities) {
            const struct device_capacity *capacity = d->device->capacities[c];
            size_t at = 0;
            while (at < count && sums[at].name != capacity->name)
                at++;
            count += at == count;
            sums[at].name = capacity->name;
            sums[at].total += capacity->value;
            for (size_t u = 0; u < d->wholes + d->shares; u++)
                sums[at].used += amount_of(d->uses[u]->consumed, capacity->name);
        }
    }
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += 100.0 * (double)sums[i].used / (double)sums[i].total / (double)count;
    return mean;
}
