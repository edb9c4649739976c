/* The room that YuniKorn keeps for what waits in a dump: a whole node for each pod that fits
 * nowhere, and the placeholders of a gang that fits only in part.
 *
 * Each is a blocker: a task in no job that holds a node, above every priority. Before each try,
 * the blockers that do not bind it let go of their nodes, and the others hold theirs again. */
#include "kube/batch/yunikorn.h"

#include "base/core/error.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"
#include "sched/plugins/clauses.h"
#include "sched/queue/attempt.h"

enum {
    RESERVATION_DELAY_SECONDS = 2,
    LONGEST_HOLD_SECONDS = 2 * 60 * 60,
};

static stow_status hold(struct cluster *cluster, const struct blocker *blocker)
{
    return task_hold(cluster, blocker->task, blocker->node, cluster->now + LONGEST_HOLD_SECONDS);
}

static stow_status add_blocker(struct batch_state *b, struct blocker blocker,
                               const struct amount *requests)
{
    struct kube *kube = b->kube;
    const struct task *owner = task_at(kube->cluster, blocker.owner);
    struct spec_draft draft = {owner->group->spec->profile, requests, .priority = INT32_MAX};
    struct task_def def = {owner->name, spec_make(kube->atoms, &draft), .started = NEVER,
                           .traits = TRAIT_PLACEHOLDER};
    blocker.owner_arrival = owner->arrival;
    TRY(task_add(kube->cluster, &def, &blocker.task));
    UNDO_SAVE(&kube->undo_log, b->yunikorn_holds.count);
    must_push(&b->yunikorn_holds, blocker);
    return hold(kube->cluster, &blocker);
}

static bool could_ever_hold(const struct cluster *cluster, node_id node,
                            const struct amount *requests)
{
    EACH_AMOUNT(i, requests)
    if (cluster->resources.at[requests[i].resource]->capacity[node] < requests[i].value)
        return false;
    return true;
}

/* YuniKorn's FitInScore(), over what is asked for: how much the node has free beyond that. */
static double excess(const struct cluster *cluster, node_id node, const struct amount *requests)
{
    double sum = 0;
    EACH_AMOUNT(i, requests)
    {
        const struct resource *resource = cluster->resources.at[requests[i].resource];
        int64_t available = resource->capacity[node] - resource->used[node];
        if (available > requests[i].value)
            sum += (double)(available - requests[i].value) / (double)available;
    }
    return sum;
}

static bool is_reserved(const struct cluster *cluster, node_id node, int64_t pods)
{
    for (task_id id = cluster->nodes[node].first_holder; id != NO_TASK;
         id = task_next_holder(cluster, id))
        if (amounts_value(task_spec(cluster, id)->requests, pods) == UINT32_MAX)
            return true;
    return false;
}

/* As in tryNodes(): the node with the least excess, if the pod's other rules allow that one. */
static stow_status reserve_node(struct batch_state *b, task_id task)
{
    struct cluster *cluster = b->kube->cluster;
    const struct amount *requests = task_spec(cluster, task)->requests;
    struct amount every_slot = {.value = UINT32_MAX};
    TRY(cluster_resource(cluster, b->kube->names.pods, &every_slot.resource));
    node_id best = NO_NODE;
    double least = 0;
    for (node_id node = 0; node < cluster_slot_count(cluster); node++) {
        if (!cluster->nodes[node].def || !could_ever_hold(cluster, node, requests))
            continue;
        double own = excess(cluster, node, requests);
        if ((best == NO_NODE || own < least) && !is_reserved(cluster, node, every_slot.resource) &&
            !labels_value(cluster->nodes[node].def->labels, b->kube->names.cordon)) {
            best = node;
            least = own;
        }
    }
    if (best == NO_NODE)
        return STOW_OK;
    struct task_class *class;
    bool is_resolvable;
    TRY(task_class_of(cluster, task, &class));
    TRY(diagnose_node(cluster, class, task, best, NULL, &is_resolvable));
    return is_resolvable ? add_blocker(b, (struct blocker){.owner = task, .node = best},
                                       amounts_make(b->kube->atoms, &every_slot, 1))
                         : STOW_OK;
}

/* Without --now, the clock shows the newest pod, which has surely waited longer than that. */
static bool has_waited(const struct kube *kube, task_id task)
{
    int64_t created = task_at(kube->cluster, task)->created;
    return created && (!kube->has_now || created + RESERVATION_DELAY_SECONDS <= kube->cluster->now);
}

static bool has_timed_out(const struct job *gang)
{
    int64_t since = gang->progress.partly_fit_at;
    return since && since + gang->def.hold_timeout <= gang->tree->cluster->now;
}

stow_status yunikorn_rebuild_holds(void *context, struct attempt *a)
{
    struct batch_state *b = context;
    struct cluster *cluster = b->kube->cluster;
    task_id owner = NO_TASK;
    for (size_t i = a->members.count; i--;)
        owner = kube_pod_of_task(b->kube, a->members.at[i].task) ? a->members.at[i].task : owner;
    if (owner == NO_TASK || (a->is_gang ? !a->job->def.has_placeholders || has_timed_out(a->job)
                                        : !has_waited(b->kube, owner)))
        return STOW_OK;
    struct transaction trial = transaction_begin(cluster);
    stow_status status = attempt_run_partial(a);
    transaction_rollback(cluster, trial);
    TRY(status);
    if (!a->is_gang)
        return a->obstacle.kind == OBSTACLE_NODES ? reserve_node(b, owner) : STOW_OK;
    for (size_t i = 0; a->obstacle.kind && i < a->placed.count; i++)
        TRY(add_blocker(
            b,
            (struct blocker){.owner = owner, .node = a->placed.at[i].node, .is_placeholder = true},
            task_spec(cluster, a->placed.at[i].task)->requests));
    return STOW_OK;
}

/* Like pods of one job share their reservations, since only the first of them may have a turn. */
static bool binds(const struct blocker *blocker, const struct attempt *a)
{
    const struct cluster *cluster = a->tree->cluster;
    const struct task *owner = task_at(cluster, blocker->owner);
    if (a->tree->ignores_emulation || !owner->group || owner->removed ||
        owner->arrival != blocker->owner_arrival || owner->node != NO_NODE ||
        !cluster->nodes[blocker->node].def)
        return false;
    if (task_role(owner)->job != a->job)
        return blocker->is_placeholder || a->job->def.emulation;
    return !blocker->is_placeholder &&
           owner->group->spec != task_spec(cluster, a->members.at[0].task);
}

stow_status yunikorn_apply_holds(void *context, const struct attempt *a)
{
    struct batch_state *b = context;
    struct cluster *cluster = b->kube->cluster;
    EACH_OF (const struct blocker, blocker, b->yunikorn_holds.at, b->yunikorn_holds.count) {
        bool holds = task_at(cluster, blocker->task)->held_node != NO_NODE;
        if (holds != binds(blocker, a))
            TRY(holds ? task_hold(cluster, blocker->task, NO_NODE, 0) : hold(cluster, blocker));
    }
    return STOW_OK;
}

const char *yunikorn_describe_hold(struct batch_state *b, task_id holder)
{
    struct kube *kube = b->kube;
    EACH_OF (const struct blocker, blocker, b->yunikorn_holds.at, b->yunikorn_holds.count) {
        if (blocker->task == holder)
            return atom_format(kube->atoms, "YuniKorn has %s %s for %s",
                               blocker->is_placeholder ? "a placeholder on" : "reserved all of",
                               kube_node_name(kube, blocker->node),
                               task_at(kube->cluster, holder)->name);
    }
    return NULL;
}
