/* Filter: all of a task's claims must get their devices. There is one filter for each of the four
 * reasons of device_claims.h, and they share one search of each node.
 *
 * The filters are local, unless the task has a named claim, can use a shared pool, or might meet an
 * error on some node. Such a class is scanned for each choice, but only changed nodes are searched.
 */
#include "base/core/error.h"
#include "sched/engine/device_grants.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"
#include "sched/plugins/device_problem.h"
#include "sched/plugins/plugins.h"

#include <assert.h>

struct device_filters {
    struct device_task task;
    bool reports_errors;
    size_t filters_before_errors; /* in the task class */
};

/* Finds a claim that is allocated, and that the task cannot use on the node. */
static struct device_failure check_allocated_claims(const struct device_task *task, node_id node)
{
    const struct cluster *cluster = task->problem->cluster;
    EACH (i, task->needs->claims) {
        const struct device_claim *claim = task->needs->claims[i];
        size_t users;
        const struct grant *grant =
            claim->name ? device_claim_find(cluster, claim->name, &users) : NULL;
        if (grant && !matcher_matches(grant->usable_on, cluster->nodes[node].def->labels))
            return (struct device_failure){DEVICE_CLAIM_ELSEWHERE, node, i};
        if (grant && claim->max_tasks && users >= (size_t)claim->max_tasks)
            return (struct device_failure){DEVICE_CLAIM_FULL, node, i};
    }
    return (struct device_failure){DEVICE_CAUSE_NONE, node};
}

static uint64_t filter_by_allocated_claims(const struct filter *filter,
                                           const struct node_block *block, uint64_t candidates)
{
    const struct device_task *task = filter->state;
    bool has_allocated = false;
    device_task_select(task);
    EACH (i, task->needs->claims)
        has_allocated |= task->problem->is_allocated[i];
    EACH_BIT (lane, has_allocated ? candidates : 0)
        if (check_allocated_claims(task, block_node(block, lane)).cause)
            candidates &= ~BIT(lane);
    return candidates;
}

/* Returns the first node that passes all filters before `errors`, and whose search is an error.
 * kube-scheduler gives up the whole attempt there. */
static node_id first_error_node(const struct filter *errors)
{
    const struct device_filters *own = errors->state;
    struct device_problem *problem = own->task.problem;
    device_task_select(&own->task);
    device_problem_find_errors(problem);
    EACH_OF (const node_id, node, problem->error_nodes, problem->error_count) {
        const struct filter *earlier = errors - own->filters_before_errors;
        while (earlier < errors && !filter_rejects_node(problem->cluster, earlier, *node))
            earlier++;
        if (earlier == errors)
            return *node;
    }
    return NO_NODE;
}

static uint64_t filter_by_errors(const struct filter *filter, const struct node_block *block,
                                 uint64_t candidates)
{
    (void)block;
    return first_error_node(filter) == NO_NODE ? candidates : 0;
}

/* REASON_DEVICES also stands in for an error on a node that an earlier filter rejects. */
static uint64_t filter_by_search(const struct filter *filter, const struct node_block *block,
                                 uint64_t candidates)
{
    const struct device_task *task = filter->state;
    bool rejects_undecided = filter->reason == REASON_DEVICES_UNDECIDED;
    device_task_select(task);
    EACH_BIT (lane, candidates) {
        int reason = device_outcome_on(task->problem, block_node(block, lane))->reason;
        if (reason && (reason == REASON_DEVICES_UNDECIDED) == rejects_undecided)
            candidates &= ~BIT(lane);
    }
    return candidates;
}

static uint64_t has_devices(const struct filter *filter, const struct node_block *block,
                            uint64_t candidates)
{
    const struct device_task *task = filter->state;
    EACH_BIT (lane, task->problem->reads_shared_pools ? 0 : candidates)
        if (!block->cluster->nodes[block_node(block, lane)].def->device_pools)
            candidates &= ~BIT(lane);
    return candidates;
}

static uint64_t filter_by_node_resource(const struct filter *filter, const struct node_block *block,
                                        uint64_t candidates)
{
    const struct resource *resource = filter->subject;
    EACH_BIT (lane, candidates) {
        node_id node = block_node(block, lane);
        if (resource->capacity[node] &&
            resource->capacity[node] - resource->used[node] < filter->amount)
            candidates &= ~BIT(lane);
    }
    return candidates;
}

/* Adds the task's grants to the open list. Returns false, and adds none, if it does not fit. */
static bool add_grants(const struct device_task *task, node_id node)
{
    struct cluster *cluster = task->problem->cluster;
    struct device_search search;
    device_task_select(task);
    if (!device_problem_solve(task->problem, node, &search)) {
        if (cluster->cache.is_invalid)
            atoms_fail(&cluster->atoms);
        return false;
    }
    EACH (i, task->needs->claims) {
        const char *name = task->needs->claims[i]->name;
        list_add(&cluster->atoms, task->problem->is_allocated[i]
                                      ? device_claim_find(cluster, name, NULL)
                                      : device_search_grant(&search, (uint32_t)i, name));
    }
    return true;
}

static void assign(const struct filter *filter, struct cluster *cluster, node_id node)
{
    (void)cluster;
    add_grants(filter->state, node);
}

static bool grants_are_free(const struct filter *filter, node_id node, LIST(struct grant) grants)
{
    const struct device_task *task = filter->state;
    return device_grants_are_free(task->problem->cluster, node, grants);
}

/* A holder that waits for its victims reserves the devices that it will get once they have gone. */
static stow_status choose_for_holder(struct cluster *cluster, task_id holder, node_id node,
                                     LIST(struct grant) *out)
{
    struct device_task task = device_task_of(cluster, task_spec(cluster, holder));
    if (!task.problem) {
        TRY(atoms_check(&cluster->atoms));
        return task.needs ? STOW_ENOMEM : STOW_OK;
    }
    stow_status status = STOW_OK;
    struct transaction transaction = transaction_begin(cluster);
    for (task_id id = cluster->nodes[node].first_task, next; status == STOW_OK && id != NO_TASK;
         id = next) {
        next = task_at(cluster, id)->on_node.next;
        if (task_at(cluster, id)->terminating && task_at(cluster, id)->has_grants)
            status = task_unbind(cluster, id);
    }
    size_t begin = list_begin(&cluster->atoms);
    add_grants(&task, node);
    *out = list_end(&cluster->atoms, begin);
    transaction_rollback(cluster, transaction);
    TRY(atoms_check(&cluster->atoms));
    return status;
}

static bool is_current(const struct filter *filter)
{
    const struct device_filters *own = filter->state;
    device_problem_survey(own->task.problem);
    return own->reports_errors == own->task.problem->may_have_errors;
}

static void add_search_filters(struct preparation *p, struct device_filters *own)
{
    struct filter filter = {.state = own, .relative = true};
    /* Unless the task may preempt for devices, a node must pass as it is, as in kube-scheduler. */
    filter.is_static = !own->task.may_preempt;
    if (own->reports_errors) {
        own->filters_before_errors = prepared_filter_count(p);
        filter.test = filter_by_errors;
        filter.reason = REASON_DEVICE_ERROR;
        add_filter(p, filter);
    }
    filter.test = filter_by_search;
    filter.relative = device_task_is_relative(&own->task);
    filter.resolvable = own->task.may_preempt;
    filter.resolvable_on = has_devices;
    filter.reason = REASON_DEVICES;
    add_filter(p, filter);
    if (own->task.has_named_claims)
        add_filter(p, (struct filter){.test = filter_by_allocated_claims,
                                      .state = own,
                                      .reason = REASON_CLAIM_ELSEWHERE,
                                      .relative = true,
                                      .is_static = true});
    filter.reason = REASON_DEVICES_UNDECIDED;
    filter.assign = assign;
    filter.grants_are_free = grants_are_free;
    filter.is_current = is_current;
    add_filter(p, filter);
}

static void prepare(struct preparation *p)
{
    struct device_filters *own = p->clause ? prepare_array(p, 1, sizeof *own) : NULL;
    if (!own)
        return;
    assert(p->config->clause == CLAUSE_DEVICES && !p->config->weight);
    own->task = device_task_of(p->cluster, p->spec);
    if (!prepare_checked(p, own->task.problem))
        return;
    p->cluster->cache.devices->choose_for_holder = choose_for_holder;
    own->reports_errors = own->task.problem->may_have_errors;
    const struct amount *amounts = own->task.needs->node_resources;
    EACH_AMOUNT (i, amounts)
        add_filter(p, (struct filter){.test = filter_by_node_resource,
                                      .reason = REASON_RESOURCE,
                                      .subject = p->cluster->resources.at[amounts[i].resource],
                                      .amount = amounts[i].value,
                                      .resolvable = true});
    add_search_filters(p, own);
    if (own->reports_errors || device_task_is_relative(&own->task))
        reads_everything(p);
}

const struct plugin device_claims_plugin = {prepare};

struct device_failure device_failure_on(struct cluster *cluster, const struct filter *filter,
                                        node_id node)
{
    (void)cluster;
    const struct device_filters *own = filter->state;
    if (own->reports_errors) {
        /* That of errors is the first of the filters, which are consecutive in the class. */
        while (filter->reason != REASON_DEVICE_ERROR)
            filter--;
        node_id error_node = first_error_node(filter);
        node = error_node == NO_NODE ? node : error_node;
    }
    struct device_search search;
    device_task_select(&own->task);
    if (!device_problem_solve(own->task.problem, node, &search) && !search.failure.cause)
        device_search_explain(&search);
    struct device_failure allocated = check_allocated_claims(&own->task, node);
    bool may_fit = !search.failure.cause || search.failure.cause >= DEVICE_SELECTOR_UNKNOWN;
    return may_fit && allocated.cause ? allocated : search.failure;
}
