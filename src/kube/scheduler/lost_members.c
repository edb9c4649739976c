/* Opens a vacancy (sched/queue/vacancy.h) when a gang loses a pod that its controller will replace.
 * A standby does this too, so that the room is still kept after a change of leader. */
#include "base/util/timestamp.h"
#include "kube/objects/kinds.h"
#include "kube/scheduler/scheduler.h"
#include "sched/queue/vacancy.h"

#include <math.h>

/* A controller of a kind that we do not watch is taken to be alive. */
static bool is_controller_gone(const struct kube *kube, const struct pod *pod)
{
    const struct object *owner = store_get(&kube->store, pod->object.owner_kind, pod->object.owner);
    EACH_WATCHED_KIND (kind)
        if (*kind == pod->object.owner_kind && kind_is_workload(*kind))
            return !owner || owner->terminating;
    return false;
}

void lost_members_note_change(struct scheduler *s, const struct pod *old, const struct pod *fresh)
{
    struct kube *kube = s->kube;
    bool has_ended = !fresh || fresh->finished;
    if (!old || !(has_ended || fresh->object.terminating) || !old->batch.role ||
        pod_node_id(kube, old) == NO_NODE)
        return;
    /* The time runs from when the room is free, or will be at the latest. */
    int64_t now = time_micros() / 1000000;
    int64_t until = (has_ended || fresh->deleted_at < now ? now : fresh->deleted_at) +
                    (int64_t)ceil(s->gang_timeout_seconds);
    if (task_at(kube->cluster, old->engine.task)->terminating) {
        if (has_ended)
            vacancy_set_end(&kube->queue_tree, old->engine.task, until);
        return;
    }
    bool has_succeeded = fresh && fresh->finished && !fresh->has_failed;
    if (!has_succeeded && list_has(s->queue->scheduler_names, old->spec->scheduler) &&
        kube_task_def(kube, old).replaceable && !is_controller_gone(kube, old))
        must_succeed(vacancy_open(&kube->queue_tree, old->engine.task, until));
}

void lost_members_step_standby(struct scheduler *s)
{
    if (s->vacancies_checked_at == s->kube->cluster->now)
        return;
    s->vacancies_checked_at = s->kube->cluster->now;
    must_succeed(vacancies_close_ended(&s->kube->queue_tree));
}
