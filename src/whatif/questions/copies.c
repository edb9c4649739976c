/* Implements copies.h from the struct copy_limit of each filter.
 *
 * Each node has room for a number of copies that no other node changes. Some filters also limit the
 * count in each domain of one topology. At most one of those is a spread constraint, whose limit
 * rises with the lowest count of any domain.
 *
 * Call the count that a domain would get without the spread constraint its reach. Placing ends when
 * no node is feasible. The constraint never blocks the domain with the lowest count, so that domain
 * is then at its reach, and the lowest count is the lowest reach. Every other domain is at its
 * reach or at the constraint's limit. None of this depends on the order.
 *
 * More nodes can only raise the count, so the scan ends once the nodes so far give `most`. */
#include "whatif/questions/copies.h"

#include "base/util/must.h"
#include "sched/engine/task_class.h"
#include "sched/engine/transaction.h"

struct filter_limit {
    const struct filter *filter;
    struct copy_limit limit; /* its `counter` is NULL unless that counts the copies */
    int64_t use;             /* for a request, how much of the resource each copy takes */
    bool is_by_domain;       /* the limit is shared by the nodes of a domain */
};

struct domain_room {
    uint32_t domain;
    int64_t copies; /* the sum over the nodes so far */
};

struct copies {
    struct cluster *cluster;
    int64_t most;
    struct filter_limit *limits;
    size_t limit_count;
    const struct topology *topology; /* that of the limits by domain, or NULL */
    const struct copy_limit *spread; /* or NULL */
    VEC(struct domain_room) domains;
    struct map domain_rows;
};

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

bool counter_matches_task(struct cluster *cluster, const struct counter *counter, task_id task)
{
    const struct counter_list *all = counters_of_group(cluster, task_at(cluster, task)->group);
    EACH_IN (i, all)
        if (all->at[i] == counter)
            return true;
    return false;
}

bool counter_covers_node(const struct counter *counter, node_id node)
{
    return counter_domain(counter, node) != NO_DOMAIN && bits_has(counter->scope, node);
}

/* Finds how each filter limits the copies of a pending task. Returns false if that is not known. */
static bool find_limits(struct copies *c, const struct task_class *class, task_id task,
                        bool has_own_volumes)
{
    for (size_t i = 0; i < c->limit_count; i++) {
        const struct filter *f = &class->filters[i];
        struct filter_limit *l = &c->limits[i];
        l->filter = f;
        if (f->is_request)
            l->use = task_amount(c->cluster, task, ((const struct resource *)f->subject)->number);
        else if (!f->is_set && !(f->limit_copies && f->limit_copies(f, c->cluster, &l->limit)))
            return false;
        if (!has_own_volumes && (l->limit.on_node || f->assign))
            return false;
        const struct counter *counter = l->limit.counter;
        if (!counter || !counter_matches_task(c->cluster, counter, task)) {
            l->limit.counter = NULL;
            continue;
        }
        l->is_by_domain = l->limit.is_above_lowest || counter->topology->shared_domains;
        if (!l->is_by_domain)
            continue;
        if ((c->topology && c->topology != counter->topology) ||
            (l->limit.is_above_lowest && (c->spread || l->limit.most < 1)))
            return false;
        c->topology = counter->topology;
        c->spread = l->limit.is_above_lowest ? &l->limit : c->spread;
    }
    return true;
}

/* Returns how many copies a node has room for, or COUNT_UNKNOWN if it has a hold or some counter
 * would miss them. The node must pass the filters that have no counter. */
static int64_t room_on_node(const struct copies *c, node_id node)
{
    if (c->cluster->nodes[node].hold_count)
        return COUNT_UNKNOWN;
    int64_t copies = c->most;
    EACH_OF (const struct filter_limit, l, c->limits, c->limit_count) {
        const struct counter *counter = l->limit.counter;
        const struct resource *r = l->filter->subject;
        if (counter && !counter_covers_node(counter, node))
            return COUNT_UNKNOWN;
        if (counter && !l->is_by_domain)
            copies = least(copies, l->limit.most - counter_at_node(counter, node));
        if (l->use > 0)
            copies =
                least(copies, 1 + (r->capacity[node] - r->used[node] - l->filter->amount) / l->use);
    }
    EACH_OF (const struct filter_limit, l, c->limits, c->limit_count)
        if (l->limit.on_node && copies > 0)
            copies = l->limit.on_node(l->filter, c->cluster, node, copies);
    return copies > 0 ? copies : 0;
}

static struct domain_room *domain_of(struct copies *c, node_id node)
{
    uint32_t domain = c->topology ? c->topology->domain_of[node] : NO_DOMAIN + 1;
    struct map_slot *slot = must(map_slot(&c->domain_rows, domain));
    if (!slot->number) {
        must_push(&c->domains, (struct domain_room){domain});
        slot->number = (int64_t)c->domains.count;
    }
    return &c->domains.at[slot->number - 1];
}

/* Returns how many copies a domain would get without the spread constraint. */
static int64_t room_in_domain(const struct copies *c, const struct domain_room *room)
{
    int64_t copies = room->copies;
    EACH_OF (const struct filter_limit, l, c->limits, c->limit_count)
        if (l->is_by_domain && !l->limit.is_above_lowest)
            copies =
                least(copies, l->limit.most - counter_in_domain(l->limit.counter, room->domain));
    return copies > 0 ? copies : 0;
}

/* Returns how many copies the nodes so far would get. */
static int64_t count_so_far(const struct copies *c)
{
    const struct counter *counter = c->spread ? c->spread->counter : NULL;
    int64_t lowest = counter ? counter->min_count : 0, count = 0;
    if (counter && c->domains.count == counter->domain_count) {
        lowest = INT32_MAX;
        EACH_OF (const struct domain_room, room, c->domains.at, c->domains.count)
            lowest =
                least(lowest, counter_in_domain(counter, room->domain) + room_in_domain(c, room));
    }
    EACH_OF (const struct domain_room, room, c->domains.at, c->domains.count) {
        int64_t copies = room_in_domain(c, room);
        if (counter)
            copies =
                least(copies, lowest + c->spread->most - counter_in_domain(counter, room->domain));
        count += copies > 0 ? copies : 0;
    }
    return least(count, c->most);
}

/* Returns the nodes of a block that pass the filters that have no counter. */
static uint64_t passing_nodes(const struct copies *c, node_id block)
{
    struct node_block nodes = {c->cluster, NULL, block * BLOCK_NODES, BLOCK_NODES};
    uint64_t passing = c->cluster->present[block];
    EACH_OF (const struct filter_limit, l, c->limits, c->limit_count)
        if (passing && !l->limit.counter)
            passing = l->filter->test(l->filter, &nodes, passing);
    return passing;
}

/* A node whose room is unknown is taken to have none, which gives a lower bound. */
static int64_t scan(struct copies *c)
{
    bool is_exact = true;
    size_t nodes_since_check = 0;
    for (node_id block = 0; block < c->cluster->block_count; block++) {
        uint64_t passing = passing_nodes(c, block);
        /* A domain counts toward the lowest count even if none of its nodes has room. */
        EACH_BIT (lane, passing | (c->spread ? c->spread->counter->scope[block] : 0)) {
            node_id node = block * BLOCK_NODES + (node_id)lane;
            int64_t copies = passing & BIT(lane) ? room_on_node(c, node) : 0;
            is_exact &= copies != COUNT_UNKNOWN;
            if (c->spread ? !counter_covers_node(c->spread->counter, node) : copies <= 0)
                continue;
            domain_of(c, node)->copies += copies > 0 ? copies : 0;
            if (copies <= 0 || ++nodes_since_check < c->domains.count)
                continue;
            nodes_since_check = 0;
            if (count_so_far(c) == c->most)
                return c->most;
        }
    }
    int64_t count = count_so_far(c);
    return is_exact || count == c->most ? count : COUNT_UNKNOWN;
}

/* Returns whether binding the copies could overflow an amount that no filter checks. */
static bool may_overflow(const struct cluster *cluster, const struct amount *amounts, int64_t most)
{
    EACH_AMOUNT (i, amounts)
        if ((wide)amounts[i].value * most + cluster->resources.at[amounts[i].resource]->largest >
            INT64_MAX)
            return true;
    return false;
}

int64_t copies_count(struct cluster *cluster, task_id task, int64_t most, bool has_own_volumes)
{
    struct task_class *class;
    must_succeed(task_class_of(cluster, task, &class));
    if (may_overflow(cluster, class->spec->requests, most) ||
        may_overflow(cluster, class->spec->charges, most))
        return COUNT_UNKNOWN;
    struct copies c = {cluster, most, must_array(class->filter_count, struct filter_limit),
                       class->filter_count};
    struct transaction transaction = transaction_begin(cluster);
    must_succeed(task_unbind(cluster, task));
    int64_t count = find_limits(&c, class, task, has_own_volumes) ? scan(&c) : COUNT_UNKNOWN;
    must_succeed(cache_status(cluster));
    transaction_rollback(cluster, transaction);
    free(c.limits);
    vec_free(&c.domains);
    map_free(&c.domain_rows);
    return count;
}
