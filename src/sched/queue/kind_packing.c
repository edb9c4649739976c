/* A state is a number whose digits are the counts of the kinds after the first. What a node can
 * take is found by binding members to it in a transaction. */
#include "sched/queue/kind_packing.h"

#include "base/core/error.h"
#include "sched/engine/choose.h"
#include "sched/engine/hold.h"
#include "sched/queue/member.h"

enum {
    MAX_STATES = 1 << 16,
    STEPS_PER_BIND = 64,
    UNREACHED = -1,
};

/* Members that fit on one node together. */
struct load {
    uint32_t state;
    uint32_t counts[MAX_KINDS];
};

/* A node that can take a member. Its loads are consecutive. */
struct packed_node {
    node_id node;
    size_t first_load;
};

struct table {
    const struct attempt *attempt;
    const struct member_kinds *kinds;
    int64_t *steps_left;
    uint32_t need, state_count, strides[MAX_KINDS];
    int32_t *most; /* by state */
    VEC(struct packed_node) nodes;
    VEC(struct load) loads;
    VEC(uint16_t) choices; /* by node and then by state: which of the node's loads gave `most` */
};

static task_id task_of(const struct attempt *a, const struct member_kind *kind, size_t index)
{
    return a->members.at[kind->members.at[index]].task;
}

static int commonest_first(const void *left, const void *right)
{
    const struct member_kind *a = left, *b = right;
    return a->members.count != b->members.count ? ORDER(b->members.count, a->members.count)
                                                : ORDER(a->members.at[0], b->members.at[0]);
}

stow_status member_kinds_find(const struct attempt *a, struct member_kinds *out)
{
    struct cluster *cluster = a->tree->cluster;
    *out = (struct member_kinds){0};
    EACH_IN (m, &a->members) {
        task_id task = a->members.at[m].task;
        size_t k = 0;
        for (; k < out->count; k++) {
            task_id known = task_of(a, &out->at[k], 0);
            bool is_alike = false;
            if (task_at(cluster, known)->owner == task_at(cluster, task)->owner)
                TRY(tasks_schedule_alike(cluster, known, task, &is_alike));
            if (is_alike)
                break;
        }
        if (k == MAX_KINDS) {
            out->count = 0;
            return STOW_OK;
        }
        out->count += k == out->count;
        if (!vec_push(&out->at[k].members, (uint32_t)m))
            return STOW_ENOMEM;
    }
    qsort(out->at, out->count, sizeof *out->at, commonest_first);
    return STOW_OK;
}

void member_kinds_free(struct member_kinds *kinds)
{
    for (size_t k = 0; k < MAX_KINDS; k++)
        vec_free(&kinds->at[k].members);
}

/* Binds the task to the node if it passes the local filters, and sets `*is_bound`. */
static stow_status bind_if_it_fits(const struct table *t, task_id task, node_id node,
                                   bool *is_bound)
{
    struct cluster *cluster = t->attempt->tree->cluster;
    struct task_class *class;
    TRY(task_class_of(cluster, task, &class));
    *is_bound = true;
    if (!class->has_relative_filter)
        TRY(fits_with_holds(cluster, class, task, node, is_bound));
    else
        EACH_OF (const struct filter, f, class->filters, class->filter_count)
            *is_bound = *is_bound &&
                        (f->relative || f->test(f, &(struct node_block){cluster, &node, 0, 1}, 1));
    *t->steps_left -= *is_bound ? STEPS_PER_BIND : 1;
    return *is_bound ? task_assign(cluster, task, node) : cache_status(cluster);
}

/* Adds the loads that extend `load` with members of this kind and the commoner ones. */
static stow_status list_loads(struct table *t, node_id node, size_t kind, struct load load)
{
    struct cluster *cluster = t->attempt->tree->cluster;
    const struct member_kind *own = &t->kinds->at[kind];
    struct transaction trial = transaction_begin(cluster);
    stow_status status = STOW_OK;
    for (bool is_bound = true; is_bound && *t->steps_left > 0;) {
        if (kind)
            status = list_loads(t, node, kind - 1, load);
        is_bound = status == STOW_OK && load.counts[kind] < own->members.count;
        if (is_bound)
            status =
                bind_if_it_fits(t, task_of(t->attempt, own, load.counts[kind]), node, &is_bound);
        is_bound &= status == STOW_OK;
        load.counts[kind] += is_bound;
        load.state += is_bound ? t->strides[kind] : 0;
    }
    transaction_rollback(cluster, trial);
    return kind || vec_push(&t->loads, load) ? status : STOW_ENOMEM;
}

static bool is_enough(const struct table *t, const uint32_t *counts)
{
    const struct attempt *a = t->attempt;
    uint64_t total = 0;
    for (size_t k = 0; k < t->kinds->count; k++)
        total += counts[k];
    for (size_t r = 0; total >= t->need && job_is_forming(a->job) && r < a->job->roles.count; r++) {
        const struct role *role = a->job->roles.at[r];
        uint64_t have = role->staying + role->finished;
        for (size_t k = 0; k < t->kinds->count; k++)
            if (task_role(task_at(a->tree->cluster, task_of(a, &t->kinds->at[k], 0))) == role)
                have += counts[k];
        if (have < role->min_members)
            return false;
    }
    return total >= t->need;
}

/* Extends every state by the loads of the last node. It goes from the highest state down, so that
 * the node is used once. Returns the lowest state that is enough, or UNREACHED. */
static int32_t extend_states(struct table *t, uint16_t *choices)
{
    const struct member_kinds *kinds = t->kinds;
    size_t first = t->nodes.at[t->nodes.count - 1].first_load;
    uint32_t counts[MAX_KINDS];
    int32_t enough = UNREACHED;
    for (size_t k = 0; k < kinds->count; k++)
        counts[k] = (uint32_t)kinds->at[k].members.count;
    for (uint32_t state = t->state_count; state--;) {
        int32_t best = UNREACHED;
        for (size_t i = first; i < t->loads.count; i++) {
            const struct load *load = &t->loads.at[i];
            size_t k = 1;
            while (k < kinds->count && load->counts[k] <= counts[k])
                k++;
            int32_t before = k == kinds->count ? t->most[state - load->state] : UNREACHED;
            if (before != UNREACHED && before + (int32_t)load->counts[0] > best) {
                best = before + (int32_t)load->counts[0];
                choices[state] = (uint16_t)(i - first);
            }
        }
        t->most[state] = (int32_t)wide_min(best, kinds->at[0].members.count);
        counts[0] = (uint32_t)t->most[state];
        if (best != UNREACHED && is_enough(t, counts))
            enough = (int32_t)state;
        for (size_t k = 1; k < kinds->count && !counts[k]--; k++)
            counts[k] = (uint32_t)kinds->at[k].members.count;
    }
    return enough;
}

static void write_assignment(const struct table *t, uint32_t state, node_id *nodes)
{
    size_t taken[MAX_KINDS] = {0};
    EACH_IN (m, &t->attempt->members)
        nodes[m] = NO_NODE;
    for (size_t n = t->nodes.count; n--;) {
        const struct load *load =
            &t->loads.at[t->nodes.at[n].first_load + t->choices.at[n * t->state_count + state]];
        state -= load->state;
        for (size_t k = 0; k < t->kinds->count; k++) {
            const struct member_kind *kind = &t->kinds->at[k];
            for (size_t i = 0; i < load->counts[k] && taken[k] < kind->members.count; i++)
                nodes[kind->members.at[taken[k]++]] = t->nodes.at[n].node;
        }
    }
}

static stow_status fill_table(struct table *t, const struct domain_tree *tree, uint32_t domain,
                              node_id *nodes, enum packing *out)
{
    for (uint32_t state = 0; state < t->state_count; state++)
        t->most[state] = state ? UNREACHED : 0;
    for (uint32_t at = tree->domains.at[domain].first_node; at < tree->domains.at[domain].node_end;
         at++) {
        struct packed_node node = {tree->nodes.at[at], t->loads.count};
        TRY(list_loads(t, node.node, t->kinds->count - 1, (struct load){0}));
        size_t load_count = t->loads.count - node.first_load;
        bool is_full = load_count == 1 && !t->loads.at[node.first_load].counts[0];
        *t->steps_left -= is_full ? 0 : (int64_t)(load_count + 1) * t->state_count;
        if (*t->steps_left <= 0)
            return STOW_OK;
        if (is_full) {
            t->loads.count--;
            continue;
        }
        if (!vec_push(&t->nodes, node) ||
            !vec_reserve(&t->choices, t->choices.count + t->state_count))
            return STOW_ENOMEM;
        int32_t enough = extend_states(t, t->choices.at + t->choices.count);
        t->choices.count += t->state_count;
        if (enough != UNREACHED) {
            write_assignment(t, (uint32_t)enough, nodes);
            *out = PACKING_FOUND;
            return STOW_OK;
        }
    }
    *out = PACKING_IMPOSSIBLE;
    return STOW_OK;
}

stow_status kind_packing_find(const struct parts *parts, const struct member_kinds *kinds,
                              uint32_t domain, uint32_t need, int64_t *steps_left, node_id *nodes,
                              enum packing *out)
{
    struct table t = {parts->attempt, kinds, steps_left, need, .state_count = 1};
    *out = PACKING_TOO_LARGE;
    for (size_t k = 1; k < kinds->count; k++) {
        t.strides[k] = t.state_count;
        if (t.state_count * (kinds->at[k].members.count + 1) > MAX_STATES)
            return STOW_OK;
        t.state_count *= (uint32_t)kinds->at[k].members.count + 1;
    }
    if (!kinds->count || *steps_left <= 0)
        return STOW_OK;
    t.most = malloc(t.state_count * sizeof *t.most);
    stow_status status = t.most ? fill_table(&t, parts->domains, domain, nodes, out) : STOW_ENOMEM;
    free(t.most);
    vec_free(&t.nodes);
    vec_free(&t.loads);
    vec_free(&t.choices);
    return status;
}
