/* Implements device_problem.h. */
#include "sched/plugins/device_problem.h"

#include "sched/engine/device_grants.h"

/* What some devices might do to a search. */
struct survey {
    bool matters, may_have_errors;
};

static void survey_option(struct cluster *cluster, const struct device_option *option,
                          const struct device_inventory *inventory, struct survey *survey)
{
    EACH_OF (const struct device_slot, slot, inventory->slots, inventory->slot_count) {
        if (slot > inventory->slots && slot[-1].device->description == slot->device->description)
            continue;
        enum selector_verdict verdict =
            device_judge(cluster, option->selectors, slot->device->description).verdict;
        survey->matters |= verdict != SELECTOR_FALSE;
        survey->may_have_errors |= verdict == SELECTOR_ERROR;
    }
}

/* `others` is how many more devices a node might reach. */
static struct survey survey_pools(const struct device_problem *problem,
                                  LIST(struct device_pool) pools,
                                  const struct device_inventory *inventory, uint32_t others)
{
    struct survey survey = {0};
    bool is_incomplete = false;
    EACH (i, pools) {
        survey.may_have_errors |= pools[i]->state == POOL_INVALID;
        is_incomplete |= pools[i]->state == POOL_INCOMPLETE;
    }
    EACH (c, problem->claims) {
        const struct device_claim *claim = problem->claims[c];
        wide fewest = 0;
        EACH (r, claim->requests) {
            wide least = INT64_MAX;
            EACH (o, claim->requests[r]->options) {
                const struct device_option *option = claim->requests[r]->options[o];
                bool wants_all = option->count == ALL_DEVICES;
                if (inventory)
                    survey_option(problem->cluster, option, inventory, &survey);
                survey.may_have_errors |= wants_all && (is_incomplete || option->constraints);
                least = wide_min(least, wants_all ? (inventory ? inventory->slot_count : 0) + others
                                                  : option->count);
            }
            fewest += least;
        }
        survey.may_have_errors |= claim->max_devices && fewest > claim->max_devices;
    }
    return survey;
}

void device_problem_survey(struct device_problem *problem)
{
    struct cluster *cluster = problem->cluster;
    const struct device_inventories *all = cluster->cache.devices;
    if (problem->surveyed_at >= all->defined_at)
        return;
    if (!problem->surveyed_at) {
        struct survey shared = survey_pools(problem, cluster->shared_pools, all->shared, 0);
        problem->reads_shared_pools = shared.matters;
        problem->may_have_errors = shared.may_have_errors;
    }
    uint32_t others = problem->reads_shared_pools ? all->shared->slot_count : 0;
    for (node_id node = 0; node < cluster_slot_count(cluster) && !problem->may_have_errors; node++)
        if (all->nodes[node].inventory && all->nodes[node].defined_at > problem->surveyed_at)
            problem->may_have_errors = survey_pools(problem, cluster->nodes[node].def->device_pools,
                                                    all->nodes[node].inventory, others)
                                           .may_have_errors;
    problem->surveyed_at = all->clock;
}

static struct device_problem *problem_of(struct cluster *cluster, LIST(struct device_claim) claims,
                                         enum device_order order)
{
    static const char creators[DEVICES_EMPTIEST_FIRST + 1];
    struct arena *arena = &cluster->cache.arena;
    void **entry = cache_entry(&cluster->cache, (struct cache_key){&creators[order], {claims}});
    if (!entry || *entry)
        return entry ? *entry : NULL;
    struct device_problem *problem = arena_array(arena, 1, sizeof *problem);
    if (!problem || !device_inventories_get(cluster))
        return NULL;
    *problem = (struct device_problem){
        cluster, claims, order, arena_array(arena, list_count(claims), sizeof(bool)),
        arena_array(arena, cluster_slot_count(cluster), sizeof *problem->outcomes)};
    return *entry = problem->is_allocated && problem->outcomes ? problem : NULL;
}

struct device_task device_task_of(struct cluster *cluster, const struct spec *spec)
{
    static const struct device_claims_settings defaults;
    const struct device_claims_settings *settings = &defaults;
    struct atoms *atoms = &cluster->atoms;
    struct device_task task = {0};
    EACH (i, spec->profile->plugins) {
        const struct plugin_config *config = spec->profile->plugins[i];
        if (config->clause != CLAUSE_DEVICES)
            continue;
        if (!config->weight)
            task.needs = spec_clause(spec, CLAUSE_DEVICES);
        settings = config->settings ? config->settings : settings;
    }
    if (!task.needs)
        return task;
    task.may_preempt = task.needs->may_preempt || settings->may_preempt;
    size_t begin = list_begin(atoms);
    EACH (i, task.needs->claims) {
        struct device_claim claim = *task.needs->claims[i];
        task.has_named_claims |= claim.name != NULL;
        claim.name = NULL;
        list_add(atoms, ATOM_OF(atoms, struct device_claim, &claim));
    }
    LIST(struct device_claim) claims = list_end(atoms, begin);
    if (!atoms->failed)
        task.problem = problem_of(
            cluster, claims,
            (enum device_order)(task.needs->order ? task.needs->order : settings->order));
    if (task.problem)
        device_problem_survey(task.problem);
    return task;
}

const struct device_task *prepare_device_task(struct preparation *p)
{
    if (!p->cluster->cache.devices)
        return NULL;
    struct device_task task = device_task_of(p->cluster, p->spec);
    struct device_task *kept =
        task.needs && prepare_checked(p, task.problem) ? prepare_array(p, 1, sizeof *kept) : NULL;
    if (kept)
        *kept = task;
    return kept;
}

void device_task_select(const struct device_task *task)
{
    struct device_problem *problem = task->problem;
    EACH (i, problem->claims) {
        const char *name = task->needs->claims[i]->name;
        bool is_allocated = name && device_claim_find(problem->cluster, name, NULL);
        if (problem->is_allocated[i] != is_allocated)
            problem->valid_from = ++problem->cluster->cache.devices->clock;
        problem->is_allocated[i] = is_allocated;
    }
}

bool device_problem_solve(const struct device_problem *problem, node_id node,
                          struct device_search *out)
{
    *out = (struct device_search){problem->cluster, problem->claims, node,
                                  problem->reads_shared_pools || problem->may_have_errors};
    return device_search_load(out, problem->is_allocated) &&
           device_search_order(out, problem->order) &&
           device_search_run(out, 0, out->request_count);
}

static bool has_no_devices(const struct device_problem *problem, node_id node)
{
    if (problem->cluster->cache.devices->nodes[node].inventory || problem->reads_shared_pools ||
        problem->may_have_errors)
        return false;
    EACH (c, problem->claims)
        EACH (r, problem->claims[c]->requests)
            if (!problem->is_allocated[c] && !problem->claims[c]->requests[r]->unless_node_has)
                return true;
    return false;
}

static struct device_outcome search_node(const struct device_problem *problem, node_id node)
{
    struct device_outcome outcome = {problem->cluster->cache.devices->clock};
    struct device_search search;
    if (has_no_devices(problem, node)) {
        outcome.reason = REASON_DEVICES;
    } else if (device_problem_solve(problem, node, &search)) {
        wide score = 0;
        EACH_OF (const struct search_request, request, search.requests, search.request_count)
            score += wide_max((wide)request->def->top_score - request->chosen, 0);
        outcome.score = (uint16_t)wide_min(score, UINT16_MAX);
        if (problem->order == DEVICES_FULLEST_FIRST)
            outcome.breakage = (float)device_search_breakage(&search);
    } else {
        enum device_cause cause = search.failure.cause;
        outcome.reason = !cause                            ? REASON_DEVICES
                         : cause < DEVICE_SELECTOR_UNKNOWN ? REASON_DEVICE_ERROR
                                                           : REASON_DEVICES_UNDECIDED;
    }
    return outcome;
}

/* Returns whether a search depends on more of the node than which shared devices it reaches. */
static bool depends_on_node(const struct device_problem *problem, node_id node)
{
    const struct device_inventories *all = problem->cluster->cache.devices;
    const struct device_inventory *own = all->nodes[node].inventory;
    EACH (c, problem->claims)
        EACH (r, problem->claims[c]->requests)
            if (problem->claims[c]->requests[r]->unless_node_has)
                return true;
    for (uint32_t i = 0; own && i < own->slot_count; i++)
        if (device_inventory_find(all->shared, own->slots[i].device->id))
            return true;
    return own && survey_pools(problem, NULL, own, 0).matters;
}

/* Returns the outcome of all nodes that reach the same shared devices as this one, or NULL if
 * memory runs out. Each matcher that the node meets leads from one entry of the cache to the next.
 */
static struct device_outcome *outcome_by_reach(const struct device_problem *problem, node_id node)
{
    static const char creator;
    struct cluster *cluster = problem->cluster;
    const struct device_inventory *shared = cluster->cache.devices->shared;
    void **entry = cache_entry(&cluster->cache, (struct cache_key){&creator, {problem}});
    matcher last = NULL;
    EACH_OF (const struct device_slot, slot, shared->slots, shared->slot_count) {
        matcher reach = slot->device->reach;
        if (entry && reach && reach != last &&
            matcher_matches(reach, cluster->nodes[node].def->labels))
            entry = cache_entry(&cluster->cache, (struct cache_key){&creator, {entry, reach}});
        last = reach;
    }
    if (entry && !*entry)
        *entry = arena_array(&cluster->cache.arena, 1, sizeof(struct device_outcome));
    cluster->cache.is_invalid |= !entry || !*entry;
    return entry ? *entry : NULL;
}

/* Returns the outcome that the node shares with others, which may be out of date, or NULL. */
static struct device_outcome *common_outcome(struct device_problem *problem, node_id node)
{
    struct cluster *cluster = problem->cluster;
    const struct device_inventories *all = cluster->cache.devices;
    if (!problem->reads_shared_pools || problem->may_have_errors)
        return NULL;
    if (!problem->links &&
        !(problem->links = arena_array(&cluster->cache.arena, cluster_slot_count(cluster),
                                       sizeof *problem->links))) {
        cluster->cache.is_invalid = true;
        return NULL;
    }
    struct outcome_link *link = &problem->links[node];
    if (link->found_at < all->nodes[node].changed_at)
        *link = (struct outcome_link){
            depends_on_node(problem, node) ? NULL : outcome_by_reach(problem, node), all->clock};
    return link->common;
}

void device_problem_refresh(struct device_problem *problem, node_id node)
{
    const struct device_inventories *all = problem->cluster->cache.devices;
    struct device_outcome *common = common_outcome(problem, node);
    if (common && (common->found_at < all->shared_changed_at ||
                   common->found_at < problem->valid_from || !common->found_at))
        *common = search_node(problem, node);
    problem->outcomes[node] = common ? *common : search_node(problem, node);
    problem->outcomes[node].found_at = all->clock;
}

void device_problem_find_errors(struct device_problem *problem)
{
    struct cluster *cluster = problem->cluster;
    size_t slots = cluster_slot_count(cluster);
    if (problem->errors_found_at == cluster->cache.devices->clock)
        return;
    if (!problem->error_nodes &&
        !(problem->error_nodes = arena_array(&cluster->cache.arena, slots, sizeof(node_id)))) {
        cluster->cache.is_invalid = true;
        return;
    }
    problem->errors_found_at = cluster->cache.devices->clock;
    problem->error_count = 0;
    for (node_id node = 0; node < slots; node++)
        if (cluster->nodes[node].def &&
            device_outcome_on(problem, node)->reason == REASON_DEVICE_ERROR)
            problem->error_nodes[problem->error_count++] = node;
}
