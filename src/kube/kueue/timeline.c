/* Implements timeline.h. */
#include "kube/kueue/timeline.h"

#include "kube/kueue/cycles.h"
#include "kube/kueue/domains.h"
#include "kube/kueue/flavors.h"
#include "kube/kueue/queues.h"
#include "kube/kueue/usage.h"
#include "kube/translate/amounts.h"

void timeline_begin(struct kueue *kueue)
{
    kueue_reset(kueue);
    EACH_IN (i, &kueue->jobs)
        if (kueue_job_waits(kueue->jobs.at[i]))
            cycles_enqueue(kueue->jobs.at[i]);
}

bool timeline_includes(struct kueue *kueue, struct kueue_job *job)
{
    if (!kueue_job_waits(job) || !job->sets.count)
        return job->is_admitted;
    vec_free(&kueue->decided_for); /* its flavors change */
    return job->queue->def->is_strict_fifo || job->sets.at[0].min_size ||
           flavors_assign(kueue, job).fit != FLAVOR_NEVER_FITS;
}

const char *timeline_doubt(struct kueue *kueue, const struct kueue_job *job)
{
    const struct kueue_node *root = job->queue->root;
    const char *doubt = kueue->doubt ? kueue->doubt : root->doubt;
    if (!doubt && root->fair_sharing.is_on)
        doubt = queues_not_modelled(kueue->kube, "fair sharing");
    if (!doubt && domains_are_needed_by(job))
        doubt = kueue->domain_doubt;
    for (size_t i = 0; !doubt && i < kueue->jobs.count; i++) {
        const struct kueue_job *other = kueue->jobs.at[i];
        if (!kueue_job_waits(other) || other->queue->root != root)
            continue;
        doubt = other->queue->def->admission_check
                    ? queues_not_modelled(kueue->kube, "admission checks")
                    : other->doubt;
    }
    return doubt;
}

const void *timeline_asks(struct kueue *kueue, const struct kueue_job *job)
{
    struct text key = {0};
    EACH_OF (const struct kueue_set, set, job->sets.at, job->sets.count) {
        const int64_t words[] = {(intptr_t)set->topology, (intptr_t)set->requests,
                                 (intptr_t)set->spec->tolerations, set->size, set->min_size};
        text_append(&key, (const char *)words, sizeof words);
    }
    const void *atom = atom_bytes(kueue->kube->atoms, key.at, key.count);
    vec_free(&key);
    return atom;
}

bool timeline_may_get_full_flavor(const struct kueue_job *job)
{
    EACH (g, job->queue->def->groups)
        if (list_count(job->queue->def->groups[g]->flavors) > 1)
            return !domains_are_needed_by(job);
    return false;
}

static void drop_ended(struct kueue_job_list *list)
{
    size_t kept = 0;
    EACH_IN (i, list)
        if (!list->at[i]->has_ended)
            list->at[kept++] = list->at[i];
    list->count = kept;
}

void timeline_run(struct kueue *kueue)
{
    EACH_OF (struct kueue_node, node, kueue->nodes, kueue->node_count)
        while (node->parked.count)
            cycles_enqueue(node->parked.at[--node->parked.count]);
    EACH_OF (struct kueue_node, queue, kueue->nodes, kueue->queue_count) {
        drop_ended(&queue->admitted);
        drop_ended(&queue->active);
        if (queue->active.count)
            queue->active.at[queue->active.count - 1]->attempts = 0;
    }
    cycles_run(kueue);
    usage_forget_nodes(kueue);
}

void timeline_end(struct kueue *kueue, struct kueue_job *job)
{
    struct undo_log *log = &kueue->kube->undo_log;
    EACH_OF (const struct kueue_use, use, job->uses.at, job->is_admitted ? job->uses.count : 0) {
        for (struct quota_node *node = job->queue->quota; node; node = node->parent)
            UNDO_SAVE(log, node->accounts[use->column].used);
        quota_add_use(job->queue->quota, use->column, -use->amount);
    }
    UNDO_SAVE(log, job->is_admitted);
    UNDO_SAVE(log, job->has_ended);
    job->is_admitted = false;
    job->has_ended = true;
}

const struct job_topology *timeline_topology(struct kueue *kueue, const struct kueue_job *job)
{
    struct atoms *atoms = kueue->kube->atoms;
    const struct kueue_set *set = job->sets.at;
    const struct kueue_topology_request *request = job->sets.count == 1 ? set->topology : NULL;
    const struct kueue_topology *topology =
        job->sets.count == 1 ? domains_topology_of(kueue, set) : NULL;
    if (!topology || !domains_are_needed_by(job) || (request && request->slice_level))
        return NULL;
    int64_t tier =
        domains_tier_of(topology, request && request->mode == KUEUE_REQUIRED ? request->level
                                                                             : topology->levels[0]);
    return ATOM(atoms, struct job_topology, ATOM(atoms, struct domain_layout, topology->levels),
                ATOM(atoms, struct subgroup, .last_tier = tier));
}

bool timeline_admit_alone(struct kueue *kueue, struct kueue_job *job)
{
    EACH_OF (struct kueue_set, set, job->sets.at, job->sets.count) {
        set->count = set->size;
        memset(set->first_flavor, 0, sizeof set->first_flavor);
    }
    usage_note_engine_change(kueue);
    while (flavors_assign(kueue, job).fit != FLAVOR_FITS || domains_assign(kueue, job)) {
        bool has_more_flavors = false;
        EACH_OF (struct kueue_set, set, job->sets.at, job->sets.count) {
            for (size_t g = 0; g < KUEUE_MAX_GROUPS; g++) {
                if (set->next_flavor[g] > set->first_flavor[g]) {
                    set->first_flavor[g] = set->next_flavor[g];
                    has_more_flavors = true;
                }
            }
        }
        if (!has_more_flavors)
            return false;
    }
    if (timeline_topology(kueue, job))
        job->sets.at[0].shares.count = 0;
    job->is_admitted = true;
    kueue_decide_pods(kueue, job);
    job->is_admitted = false;
    return true;
}

const struct amount *timeline_spare_quota(struct kueue *kueue, const struct kueue_job *job)
{
    struct amount_list spare = {0};
    EACH (g, job->queue->def->groups) {
        const struct kueue_resource_group *group = job->queue->def->groups[g];
        EACH (r, group->resources) {
            millis least = -1;
            EACH (f, group->flavors) {
                size_t column =
                    queues_column(kueue, group->flavors[f]->flavor, group->resources[r]);
                EACH_OF (const struct kueue_use, use, job->uses.at, job->uses.count) {
                    millis left = quota_available(job->queue->quota, column) - use->amount;
                    if (use->column == column && (least < 0 || left < least))
                        least = left;
                }
            }
            /* An amount that is too large for the engine limits nothing. */
            if (least >= 0)
                (void)translate_amount(kueue->kube, group->resources[r], least, &spare);
        }
    }
    const struct amount *amounts = amounts_make(kueue->kube->atoms, spare.at, spare.count);
    vec_free(&spare);
    return amounts;
}
