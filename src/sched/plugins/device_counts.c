/* Implements device_counts.h, from the candidates that a search would start with. */
#include "sched/plugins/device_counts.h"

#include "sched/plugins/device_problem.h"

const struct device_needs *device_needs_of(struct cluster *cluster, const struct spec *spec)
{
    return device_task_of(cluster, spec).needs;
}

bool device_may_be_selected(struct cluster *cluster, LIST(struct device_selector) selectors,
                            const struct device *device)
{
    return device_judge(cluster, selectors, device->description).verdict != SELECTOR_FALSE;
}

static bool load(const struct device_task *task, node_id node, struct device_search *out)
{
    const struct device_problem *problem = task->problem;
    device_task_select(task);
    *out = (struct device_search){problem->cluster, problem->claims, node,
                                  problem->reads_shared_pools};
    return device_search_load(out, problem->is_allocated);
}

int64_t device_shortfall(struct cluster *cluster, const struct spec *spec, node_id node)
{
    struct device_task task = device_task_of(cluster, spec);
    struct device_search s;
    if (!task.problem || !load(&task, node, &s))
        return INT64_MAX;
    wide sum = 0;
    EACH_OF (const struct search_request, request, s.requests, s.request_count) {
        wide least = INT64_MAX;
        EACH_OF (const struct search_option, option, request->options, request->option_count) {
            wide missing = wide_max(option->wanted, 1);
            EACH_OF (const struct candidate, c, option->candidates, option->candidate_count)
                missing -= c->kind == CANDIDATE_SUITS && candidate_has_room(&s, c);
            least = wide_min(least, wide_max(missing, 0));
        }
        sum += least;
    }
    return (int64_t)wide_min(sum, INT64_MAX);
}

/* Returns how many times the option could have the candidate, up to `most`. */
static wide uses_of(const struct device_search *s, const struct device_option *option,
                    const struct candidate *candidate, wide most)
{
    if (!candidate_device(s, candidate)->is_shareable)
        return option->is_admin ? most : 1;
    EACH_OF (const struct draw, draw, candidate->draws, candidate->share_count)
        if (draw->amount)
            most = wide_min(most, s->supplies[draw->supply].free / draw->amount);
    return most;
}

static wide copies_of_request(const struct device_search *s, const struct search_request *request,
                              wide most)
{
    wide copies = 0;
    EACH_OF (const struct search_option, option, request->options, request->option_count) {
        wide uses = 0;
        EACH_OF (const struct candidate, c, option->candidates, option->candidate_count)
            uses += uses_of(s, option->def, c, INT32_MAX);
        copies += option->def->count == ALL_DEVICES ? uses : uses / option->def->count;
    }
    return wide_min(copies, most);
}

static int64_t count_copies(const struct device_task *task, node_id node, wide most)
{
    struct device_search s;
    if (!load(task, node, &s) || !device_search_run(&s, 0, s.request_count))
        return s.failure.cause >= DEVICE_SELECTOR_UNKNOWN ? (int64_t)most : 0;
    device_search_run(&s, 0, 0); /* undoes the solution */
    EACH_OF (const struct search_request, request, s.requests, s.request_count)
        if (!task->needs->claims[request->claim]->name)
            most = copies_of_request(&s, request, most);
    const struct amount *amounts = task->needs->node_resources;
    EACH_AMOUNT (i, amounts) {
        int64_t capacity = s.cluster->resources.at[amounts[i].resource]->capacity[node];
        if (capacity && amounts[i].value)
            most = wide_min(most, capacity / amounts[i].value);
    }
    return (int64_t)most;
}

/* Returns an inventory of the same devices with none in use. Returns NULL if `inventory` is NULL,
 * or when memory runs out. */
static struct device_inventory *unused_copy(struct cluster *cluster, struct arena *arena,
                                            const struct device_inventory *inventory)
{
    if (!inventory)
        return NULL;
    struct device_inventory *copy = arena_array(arena, 1, sizeof *copy);
    struct device_slot *slots = arena_array(arena, inventory->slot_count + 1, sizeof *slots);
    struct device_supply *supplies = arena_array(arena, inventory->supply_count, sizeof *supplies);
    if (!copy || !slots || !supplies) {
        cluster->cache.is_invalid = true;
        return NULL;
    }
    for (uint32_t i = 0; i < inventory->slot_count; i++) {
        slots[i] = inventory->slots[i];
        slots[i].whole_users = slots[i].share_users = 0;
    }
    for (uint32_t i = 0; i < inventory->supply_count; i++) {
        supplies[i] = inventory->supplies[i];
        supplies[i].free = supplies[i].total;
    }
    *copy = *inventory;
    copy->slots = slots;
    copy->supplies = supplies;
    return copy;
}

/* The search reads the cache's inventories, so unused copies stand in for them meanwhile. It
 * records no outcome. */
int64_t device_copies_if_unused(struct cluster *cluster, const struct spec *spec, node_id node,
                                int64_t most)
{
    struct device_task task = device_task_of(cluster, spec);
    if (!task.problem)
        return most;
    struct device_inventories *all = cluster->cache.devices;
    struct device_inventory *own = all->nodes[node].inventory, *shared = all->shared;
    struct arena arena = {0};
    all->nodes[node].inventory = unused_copy(cluster, &arena, own);
    if (task.problem->reads_shared_pools)
        all->shared = unused_copy(cluster, &arena, shared);
    int64_t copies = count_copies(&task, node, most);
    all->nodes[node].inventory = own;
    all->shared = shared;
    arena_free(&arena);
    return copies;
}
