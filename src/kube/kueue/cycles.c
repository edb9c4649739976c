/* Implements cycles.h. Kueue's counterpart is Scheduler.schedule, in pkg/scheduler. */
#include "kube/kueue/cycles.h"

#include "kube/kueue/domains.h"
#include "kube/kueue/fair_sharing.h"
#include "kube/kueue/flavors.h"
#include "kube/kueue/preemption.h"
#include "kube/kueue/queues.h"
#include "kube/kueue/usage.h"

enum {
    MAX_ATTEMPTS = 64, /* with other flavors, each time that a job is queued */
    MAX_EVICTIONS = 4, /* of one job in one run */
};

/* The first job of a queue, and what it would get. */
struct entry {
    struct kueue_job *job;
    struct flavor_rank rank;
    struct kueue_job_list victims;
    struct kueue_use_list reserved; /* what it keeps from later jobs of this cycle */
    int64_t admissions;             /* the count of them when it was nominated */
};

static int compare_jobs(const struct kueue_job *a, const struct kueue_job *b)
{
    return a->priority != b->priority     ? ORDER(b->priority, a->priority)
           : a->queued_at != b->queued_at ? ORDER(a->queued_at, b->queued_at)
                                          : ORDER(a->number, b->number);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->rank.borrowing != b->rank.borrowing ? ORDER(a->rank.borrowing, b->rank.borrowing)
                                                  : compare_jobs(a->job, b->job);
}

static void restart_flavors(struct kueue_job *job)
{
    EACH_OF (struct kueue_set, set, job->sets.at, job->sets.count)
        memset(set->first_flavor, 0, sizeof set->first_flavor);
}

static int next_job_last(const void *a, const void *b)
{
    return compare_jobs(*(struct kueue_job *const *)b, *(struct kueue_job *const *)a);
}

void cycles_enqueue(struct kueue_job *job)
{
    kueue_insert_job(&job->queue->active, job, next_job_last);
    job->attempts = 0;
    restart_flavors(job);
}

static void remove_job(struct kueue_job_list *list, const struct kueue_job *job)
{
    size_t i = list->count - 1;
    while (list->at[i] != job)
        i--;
    memmove((void *)(list->at + i), (void *)(list->at + i + 1),
            (--list->count - i) * sizeof(struct kueue_job *));
}

/* Returns an atom of all that decides which domains a job with flavors gets, or NULL if it needs
 * none. */
static const void *domain_request(struct kueue *kueue, const struct kueue_job *job)
{
    struct text key = {0};
    if (!domains_are_needed_by(job))
        return NULL;
    EACH_OF (const struct kueue_set, set, job->sets.at, job->sets.count) {
        const void *const asks[] = {job->queue,
                                    set->name,
                                    set->topology,
                                    set->requests,
                                    set->spec->tolerations,
                                    set->spec->node_selector,
                                    set->spec->required_nodes};
        text_append(&key, (const char *)asks, sizeof asks);
        text_append(&key, (const char *)set->flavors, sizeof set->flavors);
        text_append(&key, (const char *)&set->count, sizeof set->count);
    }
    const void *request = atom_bytes(kueue->kube->atoms, key.at, key.count);
    vec_free(&key);
    return request;
}

/* Works like domains_assign(). Until a job is evicted the room only shrinks, so a job that asks for
 * what another did not get needs no search. */
static const char *assign_domains(struct kueue *kueue, struct kueue_job *job)
{
    const void *request = domain_request(kueue, job);
    const char *refusal = request ? map_get(&kueue->full_domains, request) : NULL;
    if (!refusal && (refusal = domains_assign(kueue, job)) && request && !job->doubt)
        must_slot(&kueue->full_domains, request)->constant = refusal;
    return refusal;
}

/* Returns whether the job would find domains if no other job had any. */
static bool fits_empty_domains(struct kueue *kueue, struct kueue_job *job)
{
    struct map_slot *known = must_slot(&kueue->empty_domains, domain_request(kueue, job));
    if (known->number)
        return known->number > 0;
    EACH_IN (i, &kueue->jobs)
        if (kueue->jobs.at[i]->is_admitted)
            usage_add_on_nodes(kueue, kueue->jobs.at[i], 0, -1);
    bool fits = !domains_assign(kueue, job);
    EACH_IN (i, &kueue->jobs)
        if (kueue->jobs.at[i]->is_admitted)
            usage_add_on_nodes(kueue, kueue->jobs.at[i], 0, 1);
    known->number = job->doubt ? 0 : fits ? 1 : -1;
    return fits;
}

/* Returns whether the job can be admitted with its sets' present counts, perhaps by preempting. */
static bool try_counts(struct kueue *kueue, struct entry *entry)
{
    struct kueue_job *job = entry->job;
    entry->victims.count = 0;
    entry->admissions = kueue->admissions;
    entry->rank = flavors_assign(kueue, job);
    const char *no_domains = entry->rank.fit == FLAVOR_FITS ? assign_domains(kueue, job) : NULL;
    job->lacks_nodes = no_domains;
    if (no_domains) {
        job->refusal = no_domains;
        job->is_contended = true;
        entry->rank.fit = FLAVOR_PREEMPTS;
    }
    if (entry->rank.fit == FLAVOR_FITS || entry->rank.fit == FLAVOR_NEVER_FITS)
        return entry->rank.fit == FLAVOR_FITS;
    bool has_domains = domains_are_needed_by(job);
    EACH_IN (i, &job->uses)
        job->uses.at[i].needs_preemption |= has_domains;
    preemption_choose_jobs(kueue, job, &job->uses, has_domains, &entry->victims);
    if (!entry->victims.count && has_domains && !fits_empty_domains(kueue, job))
        entry->rank.fit = FLAVOR_NEVER_FITS;
    return entry->victims.count;
}

/* Only a job of one set is admitted in part. Kueue bisects for its count. */
static void nominate(struct kueue *kueue, struct entry *entry)
{
    struct kueue_job *job = entry->job;
    EACH_IN (i, &job->sets)
        job->sets.at[i].count = job->sets.at[i].size;
    struct kueue_set *set = job->sets.at;
    if (try_counts(kueue, entry) || job->sets.count != 1 || !set->min_size)
        return;
    int64_t spare = set->size - set->min_size, low = 0, high = spare + 1;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        set->count = set->size - middle;
        if (try_counts(kueue, entry))
            high = middle;
        else
            low = middle + 1;
    }
    set->count = low > spare ? set->size : set->size - low;
    try_counts(kueue, entry);
}

/* A job that waits for quota which it could not reclaim later keeps others from borrowing it. */
static void reserve(struct entry *entry)
{
    const struct kueue_node *queue = entry->job->queue;
    if (entry->rank.fit == FLAVOR_NEVER_FITS || queue->def->within_cohort == KUEUE_ANY)
        return;
    EACH_OF (const struct kueue_use, use, entry->job->uses.at, entry->job->uses.count) {
        const struct quota_account *account = &queue->quota->accounts[use->column];
        millis most = account->nominal - account->used;
        if (entry->rank.borrowing)
            most = account->borrowing_limit == NO_QUOTA_LIMIT ? use->amount
                                                              : most + account->borrowing_limit;
        millis amount = most < 0 ? 0 : most < use->amount ? most : use->amount;
        must_push(&entry->reserved, (struct kueue_use){use->column, amount});
        quota_add_use(queue->quota, use->column, amount);
    }
}

/* Handles a job that cannot be admitted, and returns whether the next cycle will differ. */
static bool put_back(struct kueue_job *job)
{
    bool has_more_flavors = false;
    EACH_OF (struct kueue_set, set, job->sets.at, job->sets.count) {
        memcpy(set->first_flavor, set->next_flavor, sizeof set->first_flavor);
        for (size_t g = 0; g < KUEUE_MAX_GROUPS; g++)
            has_more_flavors |= set->next_flavor[g] != 0;
    }
    if (has_more_flavors && ++job->attempts < MAX_ATTEMPTS)
        return true;
    restart_flavors(job);
    if (job->queue->def->is_strict_fifo) {
        job->attempts = MAX_ATTEMPTS;
        return false;
    }
    remove_job(&job->queue->active, job);
    must_push(&job->queue->root->parked, job);
    return true;
}

static void evict(struct kueue *kueue, struct kueue_job *victim, struct kueue_job *preemptor)
{
    struct kueue_node *root = victim->queue->root;
    remove_job(&victim->queue->admitted, victim);
    victim->is_admitted = victim->is_leaving = false;
    map_free(&kueue->full_domains);
    victim->preemptor = preemptor;
    if (++victim->evictions == MAX_EVICTIONS)
        victim->doubt = queues_not_modelled(kueue->kube, "jobs that preempt each other");
    else if (!victim->fixed_refusal)
        cycles_enqueue(victim);
    while (root->parked.count)
        cycles_enqueue(root->parked.at[--root->parked.count]);
}

/* Admits the job, unless an earlier one of this cycle has taken its quota, room or victims. */
static bool admit(struct kueue *kueue, const struct entry *entry)
{
    struct kueue_job *job = entry->job;
    EACH_IN (i, &entry->victims)
        if (!entry->victims.at[i]->is_admitted)
            return false;
    EACH_IN (i, &entry->victims)
        usage_add_job(kueue, entry->victims.at[i], -1);
    bool fits = true;
    EACH_OF (const struct kueue_use, use, job->uses.at, job->uses.count)
        fits &= use->amount <= quota_available(job->queue->quota, use->column);
    bool has_domains = !entry->victims.count && entry->admissions == kueue->admissions;
    fits = fits && (has_domains || !domains_assign(kueue, job));
    EACH_IN (i, &entry->victims) {
        if (fits)
            evict(kueue, entry->victims.at[i], job);
        else
            usage_add_job(kueue, entry->victims.at[i], 1);
    }
    if (!fits)
        return false;
    usage_add_job(kueue, job, 1);
    remove_job(&job->queue->active, job);
    job->is_admitted = true;
    job->reserved_at = INT64_MAX / 2 + kueue->admissions++;
    kueue_insert_job(&job->queue->admitted, job, preemption_compare_victims);
    return true;
}

/* Returns whether the next cycle will differ. */
static bool process(struct kueue *kueue, struct entry *entry)
{
    struct kueue_job *job = entry->job;
    bool is_changed;
    if (entry->rank.fit != FLAVOR_FITS && !entry->victims.count) {
        reserve(entry);
        is_changed = put_back(job);
    } else if (!(is_changed = admit(kueue, entry))) {
        job->is_contended = true;
        job->refusal =
            atom_text(kueue->kube->atoms,
                      "the quota that it needs is kept for the first job of another queue");
    }
    job->queue->root->is_contended |= job->is_contended;
    fair_sharing_note_attempt(job, entry->victims.count);
    return is_changed;
}

void cycles_run(struct kueue *kueue)
{
    VEC(struct entry) entries = {0};
    usage_note_engine_change(kueue);
    EACH_OF (struct kueue_node, node, kueue->nodes, kueue->node_count)
        fair_sharing_begin_cycles(node);
    for (bool is_changed = true; is_changed;) {
        is_changed = false;
        entries.count = 0;
        EACH_OF (struct kueue_node, queue, kueue->nodes, kueue->queue_count)
            if (queue->active.count)
                must_push(&entries, (struct entry){queue->active.at[queue->active.count - 1]});
        EACH_IN (i, &entries)
            nominate(kueue, &entries.at[i]);
        vec_sort(&entries, compare_entries);
        EACH_IN (i, &entries)
            is_changed |= process(kueue, &entries.at[i]);
        EACH_OF (struct entry, entry, entries.at, entries.count) {
            EACH_OF (const struct kueue_use, use, entry->reserved.at, entry->reserved.count)
                quota_add_use(entry->job->queue->quota, use->column, -use->amount);
            vec_free(&entry->reserved);
            vec_free(&entry->victims);
        }
    }
    vec_free(&entries);
    map_free(&kueue->full_domains);
    map_free(&kueue->empty_domains);
}

void cycles_explain_blocked(struct kueue *kueue)
{
    EACH_OF (struct kueue_node, queue, kueue->nodes, kueue->queue_count) {
        for (size_t i = 0; i + 1 < queue->active.count; i++) {
            const struct kueue_job *head = queue->active.at[queue->active.count - 1];
            struct kueue_job *job = queue->active.at[i];
            job->is_contended = queue->root->is_contended = true;
            job->lacks_nodes = false;
            job->refusal = atom_format(kueue->kube->atoms,
                                       "%s is ahead of it in the ClusterQueue %s, and waits",
                                       head->name, queue->name);
        }
    }
}
