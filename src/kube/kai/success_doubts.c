/* Checks an attempt that has succeeded against the rules of KAI that the queue tree lacks. */
#include "kube/kai/doubts.h"

#include "kube/objects/kinds.h"
#include "kube/translate/card_pools.h"
#include "sched/engine/transaction.h"

#define AMD_GPU "amd.com/gpu"
#define MIG_PREFIX "nvidia.com/mig-"

/* Returns the GPUs that KAI counts for a resource other than nvidia.com/gpu. A MIG device counts as
 * its number of slices. */
static double gpus_of_quantity(const struct quantity *quantity)
{
    double count = (double)quantity_millis(quantity) / 1000;
    return text_is(quantity->name, AMD_GPU) ? count
           : text_begins(quantity->name, MIG_PREFIX)
               ? count * (double)strtol(quantity->name + strlen(MIG_PREFIX), NULL, 10)
               : 0;
}

static double gpus_of_other_resources(const struct pod_spec *spec)
{
    double gpus = 0;
    EACH (c, spec->containers)
        EACH (i, spec->containers[c]->requests)
            gpus += gpus_of_quantity(spec->containers[c]->requests[i]);
    return gpus;
}

bool kai_has_uncounted_gpus(const struct pod_spec *spec)
{
    return pod_spec_has_kai_fraction(spec) || spec->device_claims ||
           gpus_of_other_resources(spec) > 0;
}

/* KAI rounds a share that is given in MiB up to hundredths of the node's card. */
static double portion_of(struct kube *kube, const struct card_request *request, node_id node)
{
    LIST(struct device) cards = cards_on(kube->cluster, node);
    int64_t whole = cards ? card_of_device(cards[0])->mebibytes : 0;
    if (request->parts || !whole)
        return request->parts ? (double)request->parts / WHOLE_CARD : 1;
    return wide_to_double(((wide)request->mebibytes * 100 + whole - 1) / whole) / 100;
}

/* Returns at least what KAI counts for a bound task besides its request for nvidia.com/gpu. Each
 * device of a claim counts as a GPU. */
static double uncounted_gpus_of(struct kube *kube, task_id task)
{
    const struct pod *pod = kube_pod_of_task(kube, task);
    const struct card_needs *needs = pod->engine.translation->cards;
    double gpus = gpus_of_other_resources(pod->spec);
    if (needs && needs->requests && pod_spec_has_kai_fraction(pod->spec)) {
        const struct card_request *request = needs->requests[0];
        gpus +=
            (double)request->count * portion_of(kube, request, task_at(kube->cluster, task)->node);
    }
    if (!pod->spec->device_claims)
        return gpus;
    LIST(struct grant) grants = task_grants(kube->cluster, task);
    EACH (i, grants)
        gpus += grants[i]->devices ? (double)list_count(grants[i]->devices->devices) : 0;
    return gpus;
}

struct gpu_use {
    double all, non_preemptible;
};

static void add_gpu_use(const struct kai_state *kai, const struct sched_entity *entity,
                        struct gpu_use *use)
{
    if (!entity->is_job) {
        EACH_CHILD (child, (const struct queue *)entity)
            add_gpu_use(kai, child, use);
        return;
    }
    const struct job *job = (const struct job *)entity;
    double gpus = wide_to_double(entity_sum(entity, kai->resources[KAI_GPU], USAGE_ALLOCATED));
    EACH_MEMBER (id, job)
        if (task_at(kai->kube->cluster, id)->node != NO_NODE)
            gpus += uncounted_gpus_of(kai->kube, id);
    use->all += gpus;
    use->non_preemptible += batch_job_of(job)->is_preemptible ? 0 : gpus;
}

static const char *check_uncounted_gpus(struct kai_state *kai, const struct attempt *a)
{
    const double rounding = 1e-6;
    bool is_preemptible = batch_job_of(a->job)->is_preemptible, has_gpus = false;
    for (size_t i = 0; kai->has_uncounted_gpus && i < a->placed.count; i++)
        has_gpus |= uncounted_gpus_of(kai->kube, a->placed.at[i].task) > 0 ||
                    amounts_value(task_spec(a->tree->cluster, a->placed.at[i].task)->requests,
                                  kai->resources[KAI_GPU]);
    EACH_QUEUE_ABOVE(queue, a->job)
    {
        struct kai_bounds bounds =
            ((const struct kai_queue_state *)queue->context)->bounds[KAI_GPU];
        struct gpu_use use = {0};
        bounds.quota = is_preemptible ? -1 : bounds.quota;
        if (has_gpus && (bounds.limit >= 0 || bounds.quota >= 0))
            add_gpu_use(kai, &queue->entity, &use);
        bool is_over_limit = bounds.limit >= 0 && use.all > bounds.limit + rounding;
        if (is_over_limit || (bounds.quota >= 0 && use.non_preemptible > bounds.quota + rounding))
            return atom_format(
                kai->kube->atoms,
                "may exceed the GPU %s of queue %s, where KAI also counts fractions, "
                "claims, MIG and AMD devices",
                is_over_limit ? "limit" : "quota", queue->entity.name);
    }
    return NULL;
}

static bool has_bounds(const struct job *job, bool of_quotas)
{
    EACH_QUEUE_ABOVE(queue, job)
    if (queue->def.limit ||
        (of_quotas && ((const struct kai_queue_state *)queue->context)->quota_cap))
        return true;
    return false;
}

static const char *check_unlisted(struct kai_state *kai, const struct attempt *a)
{
    struct kube *kube = kai->kube;
    const struct batch_job *job = batch_job_of(a->job);
    if (job->unlisted_priority_class && has_bounds(a->job, true))
        return atom_format(kube->atoms,
                           "its PriorityClass %s decides whether it must stay within quota, and is "
                           "not in the dump; %s",
                           job->unlisted_priority_class,
                           kube_how_to_add(kube, KIND_PRIORITY_CLASS));
    return kai->pod_without_queue && has_bounds(a->job, !job->is_preemptible)
               ? atom_format(kube->atoms,
                             "its queue has a limit, and may be that of the pod %s; %s",
                             kai->pod_without_queue, kube_how_to_add(kube, KIND_KAI_GROUP))
               : NULL;
}

static const char *check_evictions(struct kai_state *kai, const struct attempt *a)
{
    bool reclaims = false, preempts = false;
    EACH_OF (const struct move, victim, a->evicted.at, a->evicted.count) {
        const struct job *job = queue_tree_job_of(a->tree, victim->task);
        if (victim->reason == EVICT_ALREADY_TERMINATING)
            continue;
        *(victim->reason == EVICT_TO_RECLAIM ? &reclaims : &preempts) = true;
        if (batch_job_of(job)->unmodelled)
            return atom_format(kai->kube->atoms, "needs to evict %s, whose PodGroup is in doubt",
                               task_at(a->tree->cluster, victim->task)->name);
        EACH_QUEUE_ABOVE(queue, job)
        if (((const struct kai_queue_state *)queue->context)->has_min_runtime)
            return atom_format(kai->kube->atoms,
                               "needs evictions, which a minimum runtime of queue %s may delay",
                               queue->entity.name);
    }
    if (reclaims && preempts)
        return "needs victims both in its own queue and in another, and KAI seeks only one kind at "
               "a time";
    if (reclaims && kai->has_uncounted_gpus)
        return "needs to reclaim, and KAI's fair shares also count fractions, claims, MIG and AMD "
               "devices";
    return (reclaims || preempts) && kai->batch->config.kai.evicts_otherwise
               ? "needs evictions, which KAI's configuration restricts by minimum runtimes, past "
                 "usage or saturation"
               : NULL;
}

/* KAI reads a node's conditions, which no toleration overrides. */
static const char *check_node_conditions(struct kai_state *kai, const struct attempt *a)
{
    struct kube *kube = kai->kube;
    EACH_IN (i, &a->placed) {
        label_list labels = kube->cluster->nodes[a->placed.at[i].node].def->labels;
        LIST(struct taint) taints = labels_value(labels, kube->names.taints);
        bool is_out = labels_value(labels, kube->names.cordon);
        EACH (t, taints)
            is_out |= text_begins(taints[t]->key, "node.kubernetes.io/") &&
                      text_is_one_of(strchr(taints[t]->key, '/') + 1,
                                     "not-ready unreachable memory-pressure disk-pressure "
                                     "pid-pressure network-unavailable");
        if (is_out)
            return atom_format(kube->atoms,
                               "goes to %s, but KAI avoids a cordoned or unhealthy node whatever "
                               "the pod tolerates",
                               kube_node_name(kube, a->placed.at[i].node));
    }
    return NULL;
}

/* The members that an attempt has placed in one part of a job. */
struct placed_part {
    int64_t count, with_gpus;
    int64_t largest[KAI_RESOURCES];
    uint32_t domain; /* the lowest that has them all */
    bool is_mixed;
};

static struct placed_part placed_in(const struct kai_state *kai, const struct attempt *a,
                                    const struct domain_tree *tree, selector members)
{
    struct placed_part part = {0};
    EACH_OF (const struct move, move, a->placed.at, a->placed.count) {
        const struct task *task = task_at(a->tree->cluster, move->task);
        if (!selector_matches(members, task->group->labels))
            continue;
        for (size_t i = 0; i < KAI_RESOURCES; i++) {
            int64_t own = amounts_value(task->group->spec->requests, kai->resources[i]);
            part.is_mixed |= part.count && own != part.largest[i];
            part.with_gpus += i == KAI_GPU && own;
            part.largest[i] = own > part.largest[i] ? own : part.largest[i];
        }
        uint32_t domain = tree->domain_of.at[move->node];
        part.domain = part.count++ ? domain_join(tree, part.domain, domain) : domain;
    }
    return part;
}

/* Unless only some members have GPUs, KAI takes a domain only if that has room for as many copies
 * of the largest member. The members are unbound. */
static bool has_room_for_largest(const struct kai_state *kai, const struct attempt *a,
                                 const struct domain_tree *tree, const struct subgroup *subgroup)
{
    EACH (i, subgroup->subgroups)
        if (!has_room_for_largest(kai, a, tree, subgroup->subgroups[i]))
            return false;
    struct placed_part part = placed_in(kai, a, tree, subgroup->selector);
    if (!subgroup->last_tier || !part.is_mixed || (part.with_gpus && part.with_gpus < part.count))
        return true;
    const struct tree_domain *domain = &tree->domains.at[part.domain];
    while (domain->name && domain->tier < subgroup->last_tier)
        domain = &tree->domains.at[domain->parent];
    wide room = 0;
    for (uint32_t at = domain->name ? domain->first_node : domain->own_end; at < domain->node_end;
         at++) {
        wide copies = part.count;
        for (size_t i = 0; i < KAI_RESOURCES; i++) {
            const struct resource *resource = a->tree->cluster->resources.at[kai->resources[i]];
            node_id node = tree->nodes.at[at];
            if (part.largest[i])
                copies = wide_min(copies, (resource->capacity[node] - resource->used[node]) /
                                              part.largest[i]);
        }
        room += wide_max(copies, 0);
    }
    return room >= part.count;
}

static const char *check_members(struct kai_state *kai, const struct attempt *a)
{
    struct cluster *cluster = a->tree->cluster;
    const struct job_topology *topology = a->job->def.topology;
    if (a->was_gathered || a->was_reordered)
        return "its gang fits only if its members are tried in another order or domain than the "
               "first, and KAI tries them once";
    if (!topology || a->placed.count < 2)
        return NULL;
    const struct domain_tree *tree = queue_tree_domains(a->tree, topology->layout);
    must_have_memory(tree);
    struct transaction trial = transaction_begin(cluster);
    EACH_IN (i, &a->placed)
        must_succeed(task_unbind(cluster, a->placed.at[i].task));
    bool has_room = has_room_for_largest(kai, a, tree, topology->whole);
    transaction_rollback(cluster, trial);
    return has_room ? NULL
                    : "its gang's members differ in size, and KAI takes a domain only if that has "
                      "room for as many of the largest";
}

const char *kai_doubt_success(struct kai_state *kai, const struct attempt *a)
{
    static const char *(*const checks[])(struct kai_state *, const struct attempt *) = {
        check_unlisted, check_evictions, check_node_conditions, check_members,
        check_uncounted_gpus};
    const char *reason = NULL;
    for (size_t i = 0; !reason && i < COUNT_OF(checks); i++)
        reason = checks[i](kai, a);
    return reason;
}
