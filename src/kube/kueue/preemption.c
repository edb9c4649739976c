/* Implements preemption.h. Kueue's counterpart is classicalPreemptions, in
 * pkg/scheduler/preemption.
 */
#include "kube/kueue/preemption.h"

#include "kube/kueue/domains.h"
#include "kube/kueue/usage.h"

/* Why a job may be preempted, in the order in which candidates are tried. */
enum ground {
    RECLAIMED,      /* the preemptor's side of their common cohort stays within its quota */
    OF_OTHER_QUEUE, /* it does not */
    OF_SAME_QUEUE,
};

struct candidate {
    struct kueue_job *job;
    const struct kueue_node *common; /* the lowest node above both jobs */
    enum ground ground;
    bool forbids_borrowing; /* the preemptor may not borrow if it preempts this job */
};

struct hunt {
    struct kueue *kueue;
    struct kueue_job *job;
    const struct kueue_use_list *uses;
    bool with_domains;
    VEC(struct candidate) candidates;
    size_t count_by_ground[OF_SAME_QUEUE + 1];
};

static bool borrows_what_is_needed(const struct hunt *h, const struct kueue_node *node)
{
    EACH_OF (const struct kueue_use, use, h->uses->at, h->uses->count)
        if (use->needs_preemption && quota_borrows_with(node->quota, use->column, 0))
            return true;
    return false;
}

/* Returns whether a queue borrows, and so does each cohort between it and `common`. */
static bool borrows_up_to(const struct hunt *h, const struct kueue_node *node,
                          const struct kueue_node *common)
{
    for (; node != common; node = node->parent)
        if (!borrows_what_is_needed(h, node))
            return false;
    return true;
}

static bool uses_what_is_needed(const struct hunt *h, const struct kueue_job *other)
{
    EACH_OF (const struct kueue_use, use, h->uses->at, h->uses->count)
        for (size_t i = 0; use->needs_preemption && i < other->uses.count; i++)
            if (other->uses.at[i].column == use->column)
                return true;
    return false;
}

static bool policy_allows(enum kueue_policy policy, const struct kueue_job *job,
                          const struct kueue_job *other)
{
    return policy == KUEUE_ANY || (policy != KUEUE_NEVER && job->priority > other->priority) ||
           (policy == KUEUE_LOWER_OR_NEWER_EQUAL_PRIORITY && job->priority == other->priority &&
            job->created < other->created);
}

static void add_candidates(struct hunt *h, const struct kueue_node *queue,
                           const struct kueue_node *common, enum ground ground)
{
    const struct kueue_queue *def = h->job->queue->def;
    enum kueue_policy policy = ground == OF_SAME_QUEUE ? def->within_queue : def->within_cohort;
    for (size_t i = 0; policy != KUEUE_NEVER && i < queue->admitted.count; i++) {
        struct kueue_job *other = queue->admitted.at[i];
        if (!policy_allows(policy, h->job, other) || !uses_what_is_needed(h, other))
            continue;
        bool may_borrow = def->may_preempt_to_borrow && other->priority < h->job->priority &&
                          other->priority <= def->borrowing_threshold;
        must_push(&h->candidates, (struct candidate){other, common, ground,
                                                     ground == OF_OTHER_QUEUE && !may_borrow});
        h->count_by_ground[ground]++;
    }
}

static bool is_below(const struct kueue_node *node, const struct kueue_node *ancestor)
{
    while (node && node != ancestor)
        node = node->parent;
    return node;
}

/* Returns whether `node`, which is the job's queue or above it, would stay within its quota. */
static bool stays_within_quota(const struct hunt *h, const struct kueue_node *node)
{
    EACH_OF (const struct kueue_use, use, h->uses->at, h->uses->count) {
        millis amount = use->amount;
        for (const struct kueue_node *at = h->job->queue; at != node; at = at->parent)
            amount -= quota_kept_unused(at->quota, use->column);
        if (quota_borrows_with(node->quota, use->column, amount > 0 ? amount : 0))
            return false;
    }
    return true;
}

static bool is_leaving(const struct kueue_job *job)
{
    return job->workload && job->workload->is_evicted && !job->evictions &&
           kueue_job_was_admitted(job);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (is_leaving(a->job) != is_leaving(b->job))
        return is_leaving(a->job) ? -1 : 1;
    if (a->ground != b->ground)
        return ORDER(a->ground, b->ground);
    if (a->job->priority != b->job->priority)
        return ORDER(a->job->priority, b->job->priority);
    return a->job->reserved_at != b->job->reserved_at
               ? ORDER(b->job->reserved_at, a->job->reserved_at)
               : ORDER(a->job->number, b->job->number);
}

static void list_candidates(struct hunt *h)
{
    const struct kueue_node *own = h->job->queue;
    add_candidates(h, own, own, OF_SAME_QUEUE);
    bool is_within_quota = false;
    for (const struct kueue_node *side = own;
         own->def->within_cohort != KUEUE_NEVER && side->parent; side = side->parent) {
        is_within_quota = is_within_quota || stays_within_quota(h, side);
        EACH_OF (const struct kueue_node, queue, h->kueue->nodes, h->kueue->queue_count)
            if (is_below(queue, side->parent) && !is_below(queue, side) &&
                borrows_up_to(h, queue, side->parent))
                add_candidates(h, queue, side->parent,
                               is_within_quota ? RECLAIMED : OF_OTHER_QUEUE);
    }
    vec_sort(&h->candidates, compare_candidates);
}

static bool fits(const struct hunt *h, bool may_borrow)
{
    const struct quota_node *quota = h->job->queue->quota;
    EACH_OF (const struct kueue_use, use, h->uses->at, h->uses->count)
        if (use->amount > quota_available(quota, use->column) ||
            (!may_borrow && quota_borrows_with(quota, use->column, use->amount)))
            return false;
    return !h->with_domains || !domains_assign(h->kueue, h->job);
}

/* Takes candidates away until the job fits, and then puts back those that were not needed. */
static bool try_candidates(struct hunt *h, bool may_borrow, struct kueue_job_list *out)
{
    bool is_enough = false;
    for (size_t i = 0; !is_enough && i < h->candidates.count; i++) {
        const struct candidate *candidate = &h->candidates.at[i];
        if ((may_borrow && candidate->forbids_borrowing) ||
            !borrows_up_to(h, candidate->job->queue, candidate->common))
            continue;
        usage_add_job(h->kueue, candidate->job, -1);
        must_push(out, candidate->job);
        is_enough = fits(h, may_borrow);
    }
    for (size_t i = is_enough ? out->count - 1 : 0; i--;) {
        usage_add_job(h->kueue, out->at[i], 1);
        if (fits(h, may_borrow))
            out->at[i] = out->at[--out->count];
        else
            usage_add_job(h->kueue, out->at[i], -1);
    }
    EACH_IN (i, out)
        usage_add_job(h->kueue, out->at[i], 1);
    out->count = is_enough ? out->count : 0;
    return is_enough;
}

static bool is_under_nominal(const struct hunt *h)
{
    const struct quota_account *accounts = h->job->queue->quota->accounts;
    EACH_OF (const struct kueue_use, use, h->uses->at, h->uses->count)
        if (use->needs_preemption && accounts[use->column].used >= accounts[use->column].nominal)
            return false;
    return true;
}

void preemption_choose_jobs(struct kueue *kueue, struct kueue_job *job,
                            const struct kueue_use_list *uses, bool with_domains,
                            struct kueue_job_list *out)
{
    struct hunt h = {kueue, job, uses, with_domains};
    out->count = 0;
    list_candidates(&h);
    bool may_preempt_to_borrow = job->queue->def->may_preempt_to_borrow;
    bool borrows_first = may_preempt_to_borrow || h.count_by_ground[RECLAIMED];
    if (h.candidates.count == h.count_by_ground[OF_SAME_QUEUE] ||
        (!may_preempt_to_borrow && !is_under_nominal(&h)))
        try_candidates(&h, true, out);
    else if (!try_candidates(&h, borrows_first, out))
        try_candidates(&h, !borrows_first, out);
    vec_free(&h.candidates);
}
