/* Implements the bounds, and checks the assignments of kind_packing.c against every rule. */
#include "sched/queue/mixed_gang.h"

#include "base/core/error.h"
#include "sched/engine/hold.h"
#include "sched/queue/backtrack.h"
#include "sched/queue/member.h"

enum {
    MAX_BOUNDED_RESOURCES = 16 /* further resources are taken to be plentiful */
};

/* What the members request of one resource, and what the nodes that they can use have free. */
struct resource_bound {
    const struct resource *resource;
    size_t members; /* that request it */
    int64_t least, most;
    wide requested, free;
};

struct bounds {
    struct resource_bound of[MAX_BOUNDED_RESOURCES];
    size_t count;
    uint64_t
        *usable; /* the nodes that pass some member's static filters, by position in the domain */
};

static uint32_t need_of(const struct parts *parts)
{
    uint32_t need = part_need(parts, WHOLE_JOB);
    return need ? need : 1;
}

static void add_request(struct bounds *b, const struct filter *request)
{
    size_t i = 0;
    while (i < b->count && b->of[i].resource != request->subject)
        i++;
    if (i == MAX_BOUNDED_RESOURCES)
        return;
    if (i == b->count)
        b->of[b->count++] = (struct resource_bound){request->subject, .least = INT64_MAX};
    struct resource_bound *own = &b->of[i];
    own->members++;
    own->least = (int64_t)wide_min(own->least, request->amount);
    own->most = (int64_t)wide_max(own->most, request->amount);
    own->requested += request->amount;
}

static stow_status add_members(struct bounds *b, const struct attempt *a, const node_id *nodes,
                               size_t count)
{
    struct cluster *cluster = a->tree->cluster;
    EACH_IN (m, &a->members) {
        struct task_class *class;
        TRY(task_class_of(cluster, a->members.at[m].task, &class));
        EACH_OF (const struct filter, f, class->filters, class->filter_count)
            if (f->is_request)
                add_request(b, f);
        if (m && task_at(cluster, a->members.at[m].task)->group->spec ==
                     task_at(cluster, a->members.at[m - 1].task)->group->spec)
            continue;
        for (size_t at = 0; at < count; at += BLOCK_NODES) {
            struct node_block block = {cluster, nodes + at, 0,
                                       (size_t)wide_min(count - at, BLOCK_NODES)};
            uint64_t lanes = bits_first(block.lanes) & ~b->usable[at / BLOCK_NODES];
            EACH_OF (const struct filter, f, class->filters, class->filter_count)
                lanes = lanes && f->is_static ? f->test(f, &block, lanes) : lanes;
            b->usable[at / BLOCK_NODES] |= lanes;
        }
    }
    return cache_status(cluster);
}

/* Returns whether the usable nodes have too little of a resource in total, or too little room even
 * if every member were as small as the smallest. */
static bool exceeds_bounds(struct bounds *b, const struct parts *parts, const node_id *nodes,
                           size_t count)
{
    wide room = 0, members = parts->members.count, spare = members - need_of(parts);
    for (size_t at = 0; at < count; at++) {
        wide copies = members;
        if (!bits_has(b->usable, at))
            continue;
        EACH_OF (struct resource_bound, own, b->of, b->count) {
            int64_t left = own->resource->capacity[nodes[at]] - own->resource->used[nodes[at]];
            own->free += left >= own->least ? left : 0;
            if (own->members == members && own->least)
                copies = wide_min(copies, left > 0 ? left / own->least : 0);
        }
        room += copies;
    }
    EACH_OF (const struct resource_bound, own, b->of, b->count)
        if (own->requested - spare * own->most > own->free)
            return true;
    return room < need_of(parts);
}

static stow_status check_totals(const struct parts *parts, uint32_t id, bool *is_ruled_out)
{
    const struct tree_domain *domain = &parts->domains->domains.at[id];
    const node_id *nodes = &parts->domains->nodes.at[domain->first_node];
    size_t count = domain->node_end - domain->first_node;
    struct bounds b = {.usable = calloc(count / BLOCK_NODES + 1, sizeof *b.usable)};
    stow_status status = b.usable ? add_members(&b, parts->attempt, nodes, count) : STOW_ENOMEM;
    *is_ruled_out = status == STOW_OK && exceeds_bounds(&b, parts, nodes, count);
    free(b.usable);
    return status;
}

/* Rules the domain out if too few members of one kind fit there even alone. Only a kind that has
 * anti-affinity across nodes is tried, since kind_packing.c sees all that limits the others. */
static stow_status check_kind_alone(struct parts *parts, const struct member_kind *kind,
                                    const uint64_t *among, bool *is_ruled_out)
{
    struct attempt *a = parts->attempt;
    struct task_class *class;
    bool only_conflicts, placed = true;
    task_id first = a->members.at[kind->members.at[0]].task;
    TRY(task_class_of(a->tree->cluster, first, &class));
    bool is_relative = class->has_relative_filter;
    TRY(task_only_conflicts(a->tree->cluster, first, &only_conflicts));
    if (!is_relative || !only_conflicts)
        return STOW_OK;
    struct parts_mark mark = parts_begin(parts);
    stow_status status = STOW_OK;
    size_t spare = a->members.count - need_of(parts);
    for (size_t i = spare; status == STOW_OK && placed && i < kind->members.count; i++)
        status = member_place(a, a->members.at[kind->members.at[i]].task, among, &placed);
    parts_roll_back(parts, mark);
    *is_ruled_out = !placed;
    return status;
}

/* Binds the members to the nodes that were found, as far as every rule allows. A member may fit
 * only after a later one, so passes repeat while they make progress. */
static stow_status bind_found(struct mixed_gang *gang, bool *meets_limit)
{
    struct attempt *a = gang->parts->attempt;
    struct cluster *cluster = a->tree->cluster;
    for (size_t before = SIZE_MAX; before != a->placed.count;) {
        before = a->placed.count;
        EACH_IN (m, &a->members) {
            task_id task = a->members.at[m].task;
            struct task_class *class;
            struct obstacle unused;
            bool fits;
            if (gang->nodes[m] == NO_NODE || task_at(cluster, task)->node != NO_NODE ||
                (a->placed.count && !part_need(gang->parts, WHOLE_JOB)))
                continue;
            if (limits_block_task(a->tree, task, COUNT_ALL, &unused)) {
                *meets_limit = true;
                continue;
            }
            TRY(task_class_of(cluster, task, &class));
            TRY(fits_with_holds(cluster, class, task, gang->nodes[m], &fits));
            if (!fits)
                continue;
            TRY(member_assign(a, task, gang->nodes[m]));
            TRY(parts_note_placed(gang->parts, (uint32_t)m));
        }
    }
    return STOW_OK;
}

static stow_status pack_kinds(struct mixed_gang *gang, uint32_t domain, bool *placed,
                              bool *is_ruled_out)
{
    struct parts *parts = gang->parts;
    const struct attempt *a = parts->attempt;
    enum packing packing;
    TRY(kind_packing_find(parts, &gang->kinds, domain, need_of(parts), &gang->packing_steps,
                          gang->nodes, &packing));
    *is_ruled_out = packing == PACKING_IMPOSSIBLE;
    if (packing != PACKING_FOUND || parts->all.count > 1)
        return STOW_OK;
    bool meets_limit = false;
    struct parts_mark mark = parts_begin(parts);
    stow_status status = bind_found(gang, &meets_limit);
    if ((*placed = status == STOW_OK && a->placed.count && !part_need(parts, WHOLE_JOB)))
        transaction_commit(a->tree->cluster);
    else
        parts_roll_back(parts, mark);
    *is_ruled_out = meets_limit && need_of(parts) == a->members.count;
    return status;
}

static stow_status begin(struct mixed_gang *gang)
{
    const struct attempt *a = gang->parts->attempt;
    if (!(gang->nodes = malloc(a->members.count * sizeof *gang->nodes)))
        return STOW_ENOMEM;
    gang->packing_steps = PACKING_STEPS;
    gang->backtrack_steps = a->members.count <= MAX_BACKTRACKED_MEMBERS ? BACKTRACK_STEPS : 0;
    return member_kinds_find(a, &gang->kinds);
}

stow_status mixed_gang_place(struct mixed_gang *gang, uint32_t domain, const uint64_t *among,
                             bool *placed)
{
    bool is_ruled_out;
    *placed = false;
    TRY(check_totals(gang->parts, domain, &is_ruled_out));
    if (!is_ruled_out && !gang->nodes)
        TRY(begin(gang));
    for (size_t k = 0; !is_ruled_out && k < gang->kinds.count; k++)
        TRY(check_kind_alone(gang->parts, &gang->kinds.at[k], among, &is_ruled_out));
    if (!is_ruled_out)
        TRY(pack_kinds(gang, domain, placed, &is_ruled_out));
    if (*placed || is_ruled_out)
        return STOW_OK;
    if (gang->backtrack_steps)
        TRY(backtrack_in_domain(gang->parts, domain, &gang->backtrack_steps, placed));
    gang->parts->attempt->is_undecided |= !*placed && !gang->backtrack_steps;
    return STOW_OK;
}

void mixed_gang_free(struct mixed_gang *gang)
{
    member_kinds_free(&gang->kinds);
    free(gang->nodes);
}
