/* Models the room that YuniKorn keeps for the pending pods of a dump: a whole node for each pod
 * that fits nowhere, and the placeholders of a gang that fits only in part.
 *
 * Each such hold is a task in no job, which holds a node at the highest priority. Before each
 * attempt, the holds that do not apply to it release their nodes, and the others take theirs
 * again. */
#include "kube/batch/yunikorn.h"

#include "base/core/error.h"
#include "kube/translate/message.h"
#include "sched/engine/diagnosis.h"
#include "sched/engine/transaction.h"
#include "sched/plugins/clauses.h"
#include "sched/queue/attempt.h"

enum {
    RESERVATION_DELAY_SECONDS = 2,
    LONGEST_HOLD_SECONDS = 2 * 60 * 60,
};

static stow_status take_hold(struct cluster *cluster, const struct yunikorn_hold *hold)
{
    return task_hold(cluster, hold->task, hold->node, cluster->now + LONGEST_HOLD_SECONDS);
}

static stow_status add_hold(struct batch_state *b, struct yunikorn_hold hold,
                            const struct amount *requests)
{
    struct kube *kube = b->kube;
    const struct task *owner = task_at(kube->cluster, hold.owner);
    struct spec_draft draft = {owner->group->spec->profile, requests, .priority = INT32_MAX};
    struct task_def def = {owner->name, spec_make(kube->atoms, &draft), .started = NEVER,
                           .traits = TRAIT_PLACEHOLDER};
    hold.owner_arrival = owner->arrival;
    TRY(task_add(kube->cluster, &def, &hold.task));
    UNDO_SAVE(&kube->undo_log, b->yunikorn_holds.count);
    must_push(&b->yunikorn_holds, hold);
    return take_hold(kube->cluster, &hold);
}

static bool could_ever_hold(const struct cluster *cluster, node_id node,
                            const struct amount *requests)
{
    EACH_AMOUNT (i, requests)
        if (cluster->resources.at[requests[i].resource]->capacity[node] < requests[i].value)
            return false;
    return true;
}

/* Returns how much the node has free beyond the requests, as YuniKorn's FitInScore() does. */
static double excess(const struct cluster *cluster, node_id node, const struct amount *requests)
{
    double sum = 0;
    EACH_AMOUNT (i, requests) {
        const struct resource *resource = cluster->resources.at[requests[i].resource];
        int64_t available = resource->capacity[node] - resource->used[node];
        if (available > requests[i].value)
            sum += (double)(available - requests[i].value) / (double)available;
    }
    return sum;
}

/* Returns whether a hold has the whole node. Such a hold takes every pod slot. */
static bool is_reserved(const struct cluster *cluster, node_id node, int64_t pods)
{
    for (task_id id = cluster->nodes[node].first_holder; id != NO_TASK;
         id = task_next_holder(cluster, id))
        if (amounts_value(task_spec(cluster, id)->requests, pods) == EVERY_POD_SLOT)
            return true;
    return false;
}

/* Reserves the node with the least excess, as tryNodes() does, if the pod's other constraints allow
 * that node. */
static stow_status reserve_node(struct batch_state *b, task_id task)
{
    struct cluster *cluster = b->kube->cluster;
    const struct amount *requests = task_spec(cluster, task)->requests;
    struct amount all_pod_capacity = {.value = EVERY_POD_SLOT};
    TRY(cluster_resource(cluster, b->kube->names.pods, &all_pod_capacity.resource));
    node_id best = NO_NODE;
    double least = 0;
    for (node_id node = 0; node < cluster_slot_count(cluster); node++) {
        if (!cluster->nodes[node].def || !could_ever_hold(cluster, node, requests))
            continue;
        double own = excess(cluster, node, requests);
        if ((best == NO_NODE || own < least) &&
            !is_reserved(cluster, node, all_pod_capacity.resource) &&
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
    return is_resolvable ? add_hold(b, (struct yunikorn_hold){.owner = task, .node = best},
                                    amounts_make(b->kube->atoms, &all_pod_capacity, 1))
                         : STOW_OK;
}

/* Returns whether the pod has waited long enough to reserve a node. Without --now the clock is the
 * newest pod's creation time, and every pod has surely waited long enough since then. */
static bool has_waited(const struct kube *kube, task_id task)
{
    int64_t created = task_queueing(kube->cluster, task).created;
    return created &&
           (!kube->input.has_now || created + RESERVATION_DELAY_SECONDS <= kube->cluster->now);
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
        TRY(add_hold(b,
                     (struct yunikorn_hold){
                         .owner = owner, .node = a->placed.at[i].node, .is_placeholder = true},
                     task_spec(cluster, a->placed.at[i].task)->requests));
    return STOW_OK;
}

/* Returns whether the hold keeps this attempt off its node. Identical pods of one job share their
 * reservations, since only the first of them may be tried. */
static bool applies_to(const struct yunikorn_hold *hold, const struct attempt *a)
{
    const struct cluster *cluster = a->tree->cluster;
    const struct task *owner = task_at(cluster, hold->owner);
    if (a->tree->ignores_emulation || !owner->group || owner->removed ||
        owner->arrival != hold->owner_arrival || owner->node != NO_NODE ||
        !cluster->nodes[hold->node].def)
        return false;
    if (task_role(owner)->job != a->job)
        return hold->is_placeholder || a->job->def.emulation;
    return !hold->is_placeholder && owner->group->spec != task_spec(cluster, a->members.at[0].task);
}

stow_status yunikorn_apply_holds(void *context, const struct attempt *a)
{
    struct batch_state *b = context;
    struct cluster *cluster = b->kube->cluster;
    EACH_OF (const struct yunikorn_hold, hold, b->yunikorn_holds.at, b->yunikorn_holds.count) {
        bool is_held = task_at(cluster, hold->task)->held_node != NO_NODE;
        if (is_held != applies_to(hold, a))
            TRY(is_held ? task_hold(cluster, hold->task, NO_NODE, 0) : take_hold(cluster, hold));
    }
    return STOW_OK;
}

const char *yunikorn_describe_hold(struct batch_state *b, task_id holder)
{
    struct kube *kube = b->kube;
    EACH_OF (const struct yunikorn_hold, hold, b->yunikorn_holds.at, b->yunikorn_holds.count) {
        if (hold->task == holder)
            return atom_format(kube->atoms, "YuniKorn has %s %s for %s",
                               hold->is_placeholder ? "a placeholder on" : "reserved all of",
                               kube_node_name(kube, hold->node),
                               task_at(kube->cluster, holder)->name);
    }
    return NULL;
}
