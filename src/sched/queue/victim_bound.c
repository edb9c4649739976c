/* Implements victim_bound.h. Each node offers some places for free, and more at a least number of
 * victims for each. The cheapest offers are taken first. */
#include "sched/queue/victim_bound.h"

#include "base/core/error.h"
#include "sched/queue/emulation.h"

enum {
    VERDICT_BITS = 8,
    MAX_BOUNDED_REQUESTS = 8, /* leaving out the others only loosens the bound */
};

/* What preemptor_may_evict() says of the tasks that agree on everything that it reads. */
struct verdict {
    const struct queue *queue;
    const struct amount *requests;
    int64_t spec_priority, job_priority;
    uint64_t search; /* it holds for this value of the preemptor's `search` */
    int64_t protection, priority;
    uint8_t traits;
    bool may_evict, is_reclaim;
};

struct offer {
    double victims_each;
    int64_t places;
};

struct victim_bound_scratch {
    struct verdict verdicts[1 << VERDICT_BITS];
    VEC(struct offer) offers;
    VEC(int64_t) starts; /* of the candidates */
};

/* One request, and what a node has of its resource. */
struct supply {
    const struct resource *resource;
    int64_t request, free, evictable, largest;
};

struct bounder {
    struct preemptor *p;
    struct victim_bound_scratch *scratch;
    struct supply supplies[MAX_BOUNDED_REQUESTS];
    size_t supply_count;
    int64_t copies, free_places;
    int64_t fewest_together; /* the fewest tasks that one eviction takes */
    bool has_terminating;
    struct victim_bound bound;
};

static void judge(const struct preemptor *p, task_id id, struct verdict *out)
{
    struct victim victim = victim_of_task(p->job->tree->cluster, id);
    out->may_evict = preemptor_may_evict(p, &victim);
    out->is_reclaim = out->may_evict && preemptor_reason_for(p, id) == EVICT_TO_RECLAIM;
    out->protection = victim.protection;
    out->priority = victim.priority;
}

/* Returns the verdict on a task that is not terminating. It may allow what the task's own job does
 * not. */
static const struct verdict *verdict_on(struct bounder *b, task_id id, const struct job *job,
                                        struct verdict *own)
{
    const struct preemptor *p = b->p;
    const struct task *task = task_at(job->tree->cluster, id);
    const struct spec *spec = task->group->spec;
    const struct queue *queue = job->entity.parent;
    uint64_t hash = (MAP_KEY(queue) * 31 + MAP_KEY(spec->requests) + (uint64_t)spec->priority * 7 +
                     (uint64_t)job->def.priority * 1021 + task->traits) *
                    UINT64_C(0x9e3779b97f4a7c15);
    struct verdict *kept = &b->scratch->verdicts[hash >> (64 - VERDICT_BITS)];
    bool is_special = job == p->job || (p->by_share && queue == p->job->entity.parent);
    if (!is_special && kept->search == p->search && kept->queue == queue &&
        kept->requests == spec->requests && kept->spec_priority == spec->priority &&
        kept->job_priority == job->def.priority && kept->traits == task->traits)
        return kept;
    const struct eviction_rules *rules = job_eviction_rules(p->job);
    struct verdict *verdict = is_special || (rules && !rules->is_evictable(job)) ? own : kept;
    *verdict = (struct verdict){queue,     spec->requests,        spec->priority, job->def.priority,
                                p->search, .traits = task->traits};
    judge(p, id, verdict);
    return verdict;
}

static void lower(int64_t *least, int64_t value)
{
    *least = value < *least ? value : *least;
}

static void add_candidate(struct bounder *b, task_id id, const struct job *job,
                          const struct verdict *verdict)
{
    const struct cluster *cluster = job->tree->cluster;
    const struct task *task = task_at(cluster, id);
    struct victim_bound *bound = &b->bound;
    bool is_in_gang = job_is_gang(job);
    int64_t spec_priority = is_in_gang ? job->lowest_priority : verdict->spec_priority;
    lower(&bound->top_protection, verdict->protection);
    lower(&bound->top_priority, verdict->priority);
    lower(&bound->lowest_spec_priority, spec_priority);
    lower(&bound->lowest_priority,
          job_eviction_rules(b->p->job) ? verdict->priority : spec_priority);
    lower(&b->fewest_together, is_in_gang && victim_takes_whole_gang(task) ? job->staying : 1);
    bound->may_reclaim |= verdict->is_reclaim;
    bound->has_gangs |= is_in_gang;
    vec_put(&b->scratch->starts, task->started);
}

static void add_to_supplies(struct bounder *b, task_id id)
{
    EACH_OF (struct supply, supply, b->supplies, b->supply_count) {
        if (supply->free >= (wide)supply->request * b->copies)
            continue;
        int64_t amount = task_amount(b->p->job->tree->cluster, id, supply->resource->number);
        supply->evictable += amount;
        supply->largest = amount > supply->largest ? amount : supply->largest;
    }
}

/* A queue gives back only tasks that use what it has too much of, but their gangs go with them. */
static bool may_go_with_gang(const struct bounder *b, task_id id, const struct job *job)
{
    if (b->copies == 1 || !b->p->reclaim_depths || job_eviction_rules(b->p->job) ||
        !job_is_gang(job) || job->entity.parent == b->p->job->entity.parent)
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
    const struct cluster *cluster = tree->cluster;
    if (!vec_reserve(&b->scratch->starts,
                     b->scratch->starts.count + cluster->nodes[node].task_count))
        return STOW_ENOMEM;
    EACH_OF (struct supply, supply, b->supplies, b->supply_count) {
        supply->free = supply->resource->capacity[node] - supply->resource->used[node];
        supply->evictable = supply->largest = 0;
    }
    EACH_TASK_ON (id, cluster, node) {
        if (task_at(cluster, id)->terminating) {
            b->has_terminating = true;
            continue;
        }
        const struct job *job = queue_tree_job_of(tree, id);
        struct verdict own;
        const struct verdict *verdict = verdict_on(b, id, job, &own);
        if (verdict->may_evict || may_go_with_gang(b, id, job)) {
            add_candidate(b, id, job, verdict);
            add_to_supplies(b, id);
        }
    }
    int64_t free = places(b, false);
    struct offer offer = {0, places(b, true) - free};
    for (int64_t more = 1; more <= offer.places; more++) {
        double each = (double)victims_for(b, free + more) / (double)more;
        offer.victims_each = more == 1 || each < offer.victims_each ? each : offer.victims_each;
    }
    b->free_places += free;
    return !offer.places || vec_push(&b->scratch->offers, offer) ? STOW_OK : STOW_ENOMEM;
}

static int cheapest_first(const void *left, const void *right)
{
    return ORDER(((const struct offer *)left)->victims_each,
                 ((const struct offer *)right)->victims_each);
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
    if (b->scratch->offers.count > 1)
        vec_sort(&b->scratch->offers, cheapest_first);
    for (size_t i = 0; missing > 0 && i < b->scratch->offers.count; i++) {
        struct offer offer = b->scratch->offers.at[i];
        victims += offer.victims_each * (double)(offer.places < missing ? offer.places : missing);
        missing -= offer.places;
    }
    return missing > 0 ? -1 : (int64_t)(victims + 1 - rounding);
}

static void bound_starts(struct bounder *b, int64_t victims)
{
    struct victim_bound_scratch *scratch = b->scratch;
    int64_t latest = INT64_MIN, earliest = INT64_MAX;
    EACH_OF (const int64_t, start, scratch->starts.at, scratch->starts.count) {
        latest = *start > latest ? *start : latest;
        lower(&earliest, *start);
    }
    b->bound.latest_start = b->bound.earliest_start = latest;
    if (victims == 1 || earliest == latest)
        return;
    if ((size_t)victims < scratch->starts.count) {
        vec_sort(&scratch->starts, latest_first);
        earliest = scratch->starts.at[victims - 1];
    }
    b->bound.earliest_start = earliest;
}

stow_status victim_bound_find(struct preemptor *p, const struct task_class *class,
                              const node_id *nodes, size_t node_count, int64_t copies,
                              struct victim_bound *out)
{
    if (!p->bound_scratch && !(p->bound_scratch = calloc(1, sizeof *p->bound_scratch)))
        return STOW_ENOMEM;
    struct bounder b = {p, p->bound_scratch, .copies = copies, .fewest_together = INT64_MAX,
                        .bound = {true, 0, INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX}};
    b.scratch->offers.count = b.scratch->starts.count = 0;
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
}

void victim_bound_release(struct preemptor *p)
{
    struct victim_bound_scratch *scratch = p->bound_scratch;
    p->bound_scratch = NULL;
    if (scratch) {
        vec_free(&scratch->offers);
        vec_free(&scratch->starts);
    }
    free(scratch);
}
