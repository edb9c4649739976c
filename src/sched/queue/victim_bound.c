/* Implements victim_bound.h. Each node offers some places for free, and more at a least number of
 * victims for each. The cheapest offers are taken first. */
#include "sched/queue/victim_bound.h"

#include "base/core/error.h"
#include "sched/queue/emulation.h"
#include "sched/queue/residents.h"

/* One request, and what a node has of its resource. */
struct supply {
    const struct resource *resource;
    int64_t request, free, evictable, largest;
};

struct bounder {
    struct preemptor *p;
    struct residents *index;
    struct supply supplies[MAX_BOUNDED_REQUESTS];
    size_t supply_count;
    int64_t copies, free_places;
    int64_t fewest_together; /* the fewest tasks that one eviction takes */
    bool has_own_rules, has_terminating;
    struct victim_bound bound;
};

static void judge(const struct bounder *b, task_id id, struct resident_verdict *out)
{
    const struct cluster *cluster = b->p->job->tree->cluster;
    struct victim victim = victim_of_task(cluster, id);
    out->may_evict = preemptor_may_evict(b->p, &victim);
    out->is_reclaim = out->may_evict && preemptor_reason_for(b->p, id) == EVICT_TO_RECLAIM;
    out->protection = victim.protection;
    out->priority = victim.priority;
    for (size_t i = 0; i < b->supply_count; i++)
        out->amounts[i] = task_amount(cluster, id, b->supplies[i].resource->number);
}

/* Returns the verdict on a task that is not terminating. It is that of its kind, unless it depends
 * on the task's job or grants. */
static const struct resident_verdict *verdict_on(struct bounder *b, const struct resident *task,
                                                 struct resident_verdict *own)
{
    const struct preemptor *p = b->p;
    struct resident_kind *kind = &b->index->kinds.at[task->kind];
    if (task->has_grants || task->job == p->job ||
        (p->by_share && kind->key.queue == p->job->entity.parent)) {
        judge(b, task->task, own);
        return own;
    }
    if (kind->search != b->index->search)
        judge(b, task->task, &kind->verdict);
    kind->search = b->index->search;
    return &kind->verdict;
}

static void lower(int64_t *least, int64_t value)
{
    *least = value < *least ? value : *least;
}

static void add_candidate(struct bounder *b, const struct resident *task,
                          const struct resident_verdict *verdict)
{
    const struct job *job = task->job;
    struct victim_bound *bound = &b->bound;
    bool is_in_gang = task->may_be_in_gang && job_is_gang(job);
    int64_t spec_priority =
        is_in_gang ? job->lowest_priority : b->index->kinds.at[task->kind].key.priority;
    lower(&bound->top_protection, verdict->protection);
    lower(&bound->top_priority, verdict->priority);
    lower(&bound->lowest_spec_priority, spec_priority);
    lower(&bound->lowest_priority, b->has_own_rules ? verdict->priority : spec_priority);
    if (b->fewest_together > 1)
        lower(&b->fewest_together,
              is_in_gang && victim_takes_whole_gang(task_at(job->tree->cluster, task->task))
                  ? job->staying
                  : 1);
    bound->may_reclaim |= verdict->is_reclaim;
    bound->has_gangs |= is_in_gang;
    vec_put(&b->index->starts, task->started);
    for (size_t i = 0; i < b->supply_count; i++) {
        struct supply *supply = &b->supplies[i];
        int64_t amount = verdict->amounts[i];
        supply->evictable += amount;
        supply->largest = amount > supply->largest ? amount : supply->largest;
    }
}

/* A queue gives back only tasks that use what it has too much of, but their gangs go with them. */
static bool may_go_with_gang(const struct bounder *b, task_id id, const struct job *job)
{
    if (b->copies == 1 || !b->p->reclaim_depths || b->has_own_rules || !job_is_gang(job) ||
        job->entity.parent == b->p->job->entity.parent)
        return false;
    const struct amount *requests = task_spec(job->tree->cluster, id)->requests;
    EACH_OF (const struct resource_usage, usage, job->entity.usages.at, job->entity.usages.count) {
        const struct resource_usage *of_queue =
            entity_usage(&job->entity.parent->entity, usage->resource);
        if (!amounts_value(requests, usage->resource) && of_queue->deserved != UNSET &&
            usage_staying(of_queue) > of_queue->deserved)
            return true;
    }
    return false;
}

/* Returns how many copies fit on the node, as it is or without its candidates. */
static int64_t places(const struct bounder *b, bool evicts)
{
    int64_t least = b->copies;
    EACH_OF (const struct supply, supply, b->supplies, b->supply_count) {
        int64_t room = supply->free + (evicts ? supply->evictable : 0);
        if (room < (wide)supply->request * least)
            least = room < supply->request ? 0 : room / supply->request;
    }
    return least;
}

/* Returns the fewest victims that could make that many places on the node. */
static int64_t victims_for(const struct bounder *b, int64_t count)
{
    int64_t most = 0;
    EACH_OF (const struct supply, supply, b->supplies, b->supply_count) {
        int64_t lacking = supply->request * count - supply->free;
        if (lacking > 0 && (lacking - 1) / supply->largest >= most)
            most = (lacking - 1) / supply->largest + 1;
    }
    return most;
}

static stow_status add_node(struct bounder *b, node_id node)
{
    struct queue_tree *tree = b->p->job->tree;
    const struct node_residents *tasks = &b->index->nodes.at[node];
    if (!tasks->is_current)
        TRY(residents_update(tree, node));
    if (!vec_reserve(&b->index->starts, b->index->starts.count + tasks->count))
        return STOW_ENOMEM;
    EACH_OF (struct supply, supply, b->supplies, b->supply_count) {
        supply->free = supply->resource->capacity[node] - supply->resource->used[node];
        supply->evictable = supply->largest = 0;
    }
    EACH_OF (const struct resident, task, tasks->at, tasks->count) {
        b->has_terminating |= task->is_terminating;
        if (task->is_terminating)
            continue;
        struct resident_verdict own;
        const struct resident_verdict *verdict = verdict_on(b, task, &own);
        if (verdict->may_evict ||
            (task->may_be_in_gang && may_go_with_gang(b, task->task, task->job)))
            add_candidate(b, task, verdict);
    }
    int64_t free = places(b, false);
    struct place_offer offer = {0, places(b, true) - free};
    for (int64_t more = 1; more <= offer.places; more++) {
        double each = (double)victims_for(b, free + more) / (double)more;
        offer.victims_each = more == 1 || each < offer.victims_each ? each : offer.victims_each;
    }
    b->free_places += free;
    return !offer.places || vec_push(&b->index->offers, offer) ? STOW_OK : STOW_ENOMEM;
}

static int cheapest_first(const void *left, const void *right)
{
    return ORDER(((const struct place_offer *)left)->victims_each,
                 ((const struct place_offer *)right)->victims_each);
}

static int latest_first(const void *left, const void *right)
{
    return ORDER(*(const int64_t *)right, *(const int64_t *)left);
}

/* Returns the fewest victims on the nodes, or -1 if the copies cannot fit. */
static int64_t take_offers(struct bounder *b)
{
    const double rounding = 1e-6;
    int64_t missing = b->copies - b->free_places;
    double victims = 0;
    if (b->index->offers.count > 1)
        vec_sort(&b->index->offers, cheapest_first);
    for (size_t i = 0; missing > 0 && i < b->index->offers.count; i++) {
        struct place_offer offer = b->index->offers.at[i];
        victims += offer.victims_each * (double)(offer.places < missing ? offer.places : missing);
        missing -= offer.places;
    }
    return missing > 0 ? -1 : (int64_t)(victims + 1 - rounding);
}

static void bound_starts(struct bounder *b, int64_t victims)
{
    struct residents *index = b->index;
    int64_t latest = INT64_MIN, earliest = INT64_MAX;
    EACH_OF (const int64_t, start, index->starts.at, index->starts.count) {
        latest = *start > latest ? *start : latest;
        lower(&earliest, *start);
    }
    b->bound.latest_start = b->bound.earliest_start = latest;
    if (victims == 1 || earliest == latest)
        return;
    if ((size_t)victims < index->starts.count) {
        vec_sort(&index->starts, latest_first);
        earliest = index->starts.at[victims - 1];
    }
    b->bound.earliest_start = earliest;
}

stow_status victim_bound_find(struct preemptor *p, const struct task_class *class,
                              const node_id *nodes, size_t node_count, int64_t copies,
                              struct victim_bound *out)
{
    struct residents *index = residents_open(p->job->tree);
    if (!index)
        return STOW_ENOMEM;
    struct bounder b = {p,
                        index,
                        .has_own_rules = job_eviction_rules(p->job) != NULL,
                        .copies = copies,
                        .fewest_together = INT64_MAX,
                        .bound = {true, 0, INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX}};
    b.index->offers.count = b.index->starts.count = 0;
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if (f->is_request && f->amount > 0 && b.supply_count < MAX_BOUNDED_REQUESTS)
            b.supplies[b.supply_count++] = (struct supply){f->subject, f->amount};
    for (size_t i = 0; i < node_count; i++)
        TRY(add_node(&b, nodes[i]));
    int64_t victims = b.has_terminating ? 0 : take_offers(&b);
    if (victims > 0) {
        b.bound.count = victims > b.fewest_together ? victims : b.fewest_together;
        bound_starts(&b, victims);
    }
    b.bound.is_possible = victims >= 0;
    *out = b.bound;
    return STOW_OK;
}

static stow_status bound_node(struct victim_search *search, node_id node, struct eviction_cost *out,
                              bool *is_possible)
{
    struct victim_bound b;
    TRY(victim_bound_find((struct preemptor *)search->strategy, search->class, &node, 1, 1, &b));
    *is_possible = b.is_possible;
    if (!b.count) {
        *out = (struct eviction_cost){{[ENTRY_BROKEN_BUDGETS] = -1}};
        return STOW_OK;
    }
    /* A cost has the start of the most important victim, which is the oldest unless a gang's is. */
    *out = (struct eviction_cost){
        {[ENTRY_TOP_PROTECTION] = b.top_protection,
         [ENTRY_TOP_PRIORITY] = b.top_priority,
         [ENTRY_PRIORITY_SUM] = b.count * (b.lowest_priority + PRIORITY_OFFSET),
         [ENTRY_VICTIM_COUNT] = b.count,
         [ENTRY_START_TIME] = ~(b.has_gangs ? b.latest_start : b.earliest_start)}};
    return STOW_OK;
}

void victim_bound_attach(struct preemptor *p)
{
    p->strategy.bound = p->only_waits ? NULL : bound_node;
    if (p->job->tree->residents)
        p->job->tree->residents->search++;
}
