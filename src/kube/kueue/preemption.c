/* Implements preemption.h. Kueue's counterpart is classicalPreemptions, in
 * pkg/scheduler/preemption. Each queue keeps its admitted jobs in order, and those lists are merged
 * only as far as candidates are needed. */
#include "kube/kueue/preemption.h"

#include "base/core/heap.h"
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

/* The admitted jobs of one queue that have yet to be tried. */
struct source {
    struct heap_entry entry;
    const struct kueue_node *queue;
    size_t next;
    struct candidate first;
};

struct hunt {
    struct kueue *kueue;
    struct kueue_job *job;
    const struct kueue_use_list *uses;
    bool with_domains;
    VEC(struct source) sources;
    bool has_ground[OF_SAME_QUEUE + 1];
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
            job->queued_at < other->queued_at);
}

int preemption_compare_victims(const void *left, const void *right)
{
    const struct kueue_job *a = *(struct kueue_job *const *)left,
                           *b = *(struct kueue_job *const *)right;
    return a->is_leaving != b->is_leaving     ? ORDER(b->is_leaving, a->is_leaving)
           : a->priority != b->priority       ? ORDER(a->priority, b->priority)
           : a->reserved_at != b->reserved_at ? ORDER(b->reserved_at, a->reserved_at)
                                              : ORDER(a->number, b->number);
}

static bool source_precedes(const struct heap_entry *left, const struct heap_entry *right)
{
    const struct candidate *a = &CONTAINER_OF(left, struct source, entry)->first,
                           *b = &CONTAINER_OF(right, struct source, entry)->first;
    return a->ground != b->ground && a->job->is_leaving == b->job->is_leaving
               ? a->ground < b->ground
               : preemption_compare_victims((const void *)&a->job, (const void *)&b->job) < 0;
}

/* Moves on to the next job that may be preempted, and returns whether there is one. */
static bool advance(const struct hunt *h, struct source *source)
{
    const struct kueue_queue *def = h->job->queue->def;
    enum ground ground = source->first.ground;
    enum kueue_policy policy = ground == OF_SAME_QUEUE ? def->within_queue : def->within_cohort;
    while (policy != KUEUE_NEVER && source->next < source->queue->admitted.count) {
        struct kueue_job *other = source->queue->admitted.at[source->next++];
        if (policy != KUEUE_ANY && other->priority > h->job->priority && !other->is_leaving)
            return false;
        if (!policy_allows(policy, h->job, other) || !uses_what_is_needed(h, other))
            continue;
        bool may_borrow = def->may_preempt_to_borrow && other->priority < h->job->priority &&
                          other->priority <= def->borrowing_threshold;
        source->first.job = other;
        source->first.forbids_borrowing = ground == OF_OTHER_QUEUE && !may_borrow;
        return true;
    }
    return false;
}

static void add_source(struct hunt *h, const struct kueue_node *queue,
                       const struct kueue_node *common, enum ground ground)
{
    struct source source = {.queue = queue, .first = {NULL, common, ground}};
    if (!advance(h, &source))
        return;
    must_push(&h->sources, source);
    h->has_ground[ground] = true;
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

static void list_sources(struct hunt *h)
{
    const struct kueue_node *own = h->job->queue;
    add_source(h, own, own, OF_SAME_QUEUE);
    bool is_within_quota = false;
    for (const struct kueue_node *side = own;
         own->def->within_cohort != KUEUE_NEVER && side->parent; side = side->parent) {
        is_within_quota = is_within_quota || stays_within_quota(h, side);
        EACH_OF (const struct kueue_node, queue, h->kueue->nodes, h->kueue->queue_count)
            if (is_below(queue, side->parent) && !is_below(queue, side) &&
                borrows_up_to(h, queue, side->parent))
                add_source(h, queue, side->parent, is_within_quota ? RECLAIMED : OF_OTHER_QUEUE);
    }
}

static bool fits(const struct hunt *h, bool may_borrow)
{
    const struct quota_node *quota = h->job->queue->quota;
    EACH_OF (const struct kueue_use, use, h->uses->at, h->uses->count)
        if (use->amount > quota_available(quota, use->column) ||
            (!may_borrow && quota_borrows_with(quota, use->column, use->amount)))
            return false;
    return !h->with_domains || domains_have_room(h->kueue, h->job);
}

/* Takes candidates away in order, and returns true once the job fits. A queue that has stopped
 * borrowing has no more candidates, and nor has one whose priorities have become too high. */
static bool take_until_fit(struct hunt *h, bool may_borrow, struct kueue_job_list *out)
{
    struct heap order = {.precedes = source_precedes};
    EACH_OF (struct source, source, h->sources.at, h->sources.count) {
        *source = (struct source){.queue = source->queue, .first = source->first};
        if (advance(h, source))
            must_have_memory(heap_add(&order, &source->entry, 0, 0));
    }
    bool is_enough = false;
    for (struct heap_entry *entry; !is_enough && (entry = heap_first(&order));) {
        struct source *source = CONTAINER_OF(entry, struct source, entry);
        bool is_forbidden = may_borrow && source->first.forbids_borrowing,
             has_more = borrows_up_to(h, source->queue, source->first.common) &&
                        (!is_forbidden || source->first.job->is_leaving);
        if (has_more && !is_forbidden) {
            usage_add_job(h->kueue, source->first.job, -1);
            must_push(out, source->first.job);
            is_enough = fits(h, may_borrow);
        }
        if (has_more && advance(h, source))
            heap_update(entry);
        else
            heap_remove(entry);
    }
    vec_free(&order);
    return is_enough;
}

/* Takes candidates away until the job fits, and then puts back those that were not needed. */
static bool try_candidates(struct hunt *h, bool may_borrow, struct kueue_job_list *out)
{
    bool is_enough = take_until_fit(h, may_borrow, out);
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
    list_sources(&h);
    bool may_preempt_to_borrow = job->queue->def->may_preempt_to_borrow;
    bool borrows_first = may_preempt_to_borrow || h.has_ground[RECLAIMED];
    if (!(h.has_ground[RECLAIMED] || h.has_ground[OF_OTHER_QUEUE]) ||
        (!may_preempt_to_borrow && !is_under_nominal(&h)))
        try_candidates(&h, true, out);
    else if (!try_candidates(&h, borrows_first, out))
        try_candidates(&h, !borrows_first, out);
    vec_free(&h.sources);
}
