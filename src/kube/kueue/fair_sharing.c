/* Implements fair_sharing.h. */
#include "kube/kueue/fair_sharing.h"

void fair_sharing_reset(const struct kueue *kueue, struct kueue_node *root)
{
    root->fair_sharing = (struct fair_sharing){
        root->fair_sharing.is_on, .has_changed = kueue->changes_queues || kueue->stops_pods};
}

void fair_sharing_begin_cycles(struct kueue_node *root)
{
    root->fair_sharing.tried = (struct tried_together){0};
}

void fair_sharing_note_attempt(const struct kueue_job *job, bool has_victims)
{
    const struct kueue_node *queue = job->queue;
    struct fair_sharing *state = &queue->root->fair_sharing;
    struct tried_together *tried = &state->tried;
    state->has_changed |= job->is_admitted;
    bool may_reclaim = queue->parent && queue->def->within_cohort != KUEUE_NEVER,
         kueue_agrees =
             job->workload && job->workload->was_refused && !state->has_changed && !has_victims;
    tried->are_several |= tried->last && tried->last != job;
    tried->one_is_admitted |= job->is_admitted;
    tried->one_is_contended |= job->is_contended;
    tried->last = job;
    state->could_differ |=
        (job->is_contended && may_reclaim && !kueue_agrees) ||
        (tried->are_several && tried->one_is_admitted && tried->one_is_contended) ||
        (queue->def->orders_by_usage && queue->def->is_strict_fifo && !job->is_admitted &&
         queue->active.count > 1);
}
