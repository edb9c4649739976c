/* The search recurses through the parts. Each trial of a domain is a transaction. */
#include "sched/queue/domain_search.h"

#include "base/core/error.h"
#include "sched/queue/domain_cost.h"
#include "sched/queue/domain_room.h"
#include "sched/queue/emulation.h"
#include "sched/queue/member.h"
#include "sched/queue/mixed_gang.h"
#include "sched/queue/victim_bound.h"

/* The costs that a part has found, for its siblings of the same shape. Each costs a trial, and a
 * sibling changes only the domain that it takes. */
struct known_costs {
    const struct subgroup *subgroup; /* NULL if none is known */
    const struct spec *spec;
    uint32_t count;
    struct known_cost {
        struct domain_cost cost; /* a lower bound, if it is only bounded */
        bool is_known, is_bounded, works;
    } * of; /* by domain; NULL until a part evicts */
};

struct domain_search {
    struct attempt *attempt;
    struct parts parts;
    uint64_t *domain_nodes, *range_nodes; /* node sets */
    struct mixed_gang mixed;
    bool is_mixed;
    bool searches_exactly; /* where placing the members in turn fails */
    bool explains;
    struct known_costs known;
    struct obstacle limit; /* the last limit of a queue that stopped a member */
};

static stow_status place_part(struct domain_search *s, uint32_t part, uint32_t within,
                              bool *placed);

/* One part being placed in one domain. */
struct filling {
    const struct domain_room *room;
    uint32_t part, domain;
    size_t placed_before;
    bool is_for_roles; /* only the roles that are below their minimums get members */
    /* The rest is for the part's own members. */
    struct node_ranges ranges;
    size_t range;
    const uint64_t *domain_nodes, *range_nodes;
};

static bool is_done(const struct domain_search *s, const struct filling *f)
{
    return s->attempt->placed.count > f->placed_before && !part_need(&s->parts, f->part);
}

static bool is_wanted(const struct domain_search *s, const struct filling *f, task_id task)
{
    const struct task *member = task_at(s->attempt->tree->cluster, task);
    return member->node == NO_NODE &&
           (!f->is_for_roles || role_is_below_minimum(task_role(member)));
}

static void go_to_range(struct domain_search *s, struct filling *f, size_t range)
{
    f->range = range;
    if (range < f->ranges.count)
        f->range_nodes = parts_node_set(&s->parts, f->ranges.at[range], s->range_nodes);
}

/* Tries the planned ranges in turn, and then the whole domain, where alone it may evict. A member
 * that holds a node in the domain skips the ranges, so that it gets that node. */
static stow_status place_member(struct domain_search *s, struct filling *f, task_id task,
                                bool *placed)
{
    struct attempt *a = s->attempt;
    enum attempt_mode mode = a->mode;
    node_id held = task_at(a->tree->cluster, task)->held_node;
    bool skips = held != NO_NODE && (!f->domain_nodes || bits_has(f->domain_nodes, held));
    *placed = false;
    while (!*placed && !skips && f->range < f->ranges.count) {
        a->mode = ATTEMPT_WITHOUT_EVICTING;
        stow_status status = member_place(a, task, f->range_nodes, placed);
        a->mode = mode;
        TRY(status);
        skips = !*placed && a->obstacle.kind == OBSTACLE_LIMIT;
        if (!*placed && !skips)
            go_to_range(s, f, f->range + 1);
    }
    if (!*placed)
        TRY(member_place(a, task, f->domain_nodes, placed));
    if (!*placed && a->obstacle.kind == OBSTACLE_LIMIT)
        s->limit = a->obstacle;
    return STOW_OK;
}

static void forget_costs_around(const struct domain_search *s, node_id node)
{
    const struct domain_tree *tree = s->parts.domains;
    for (uint32_t domain = tree->domain_of.at[node]; s->known.of && domain;
         domain = tree->domains.at[domain].parent)
        s->known.of[domain] = (struct known_cost){0};
}

static stow_status place_own_members(struct domain_search *s, struct filling *f)
{
    struct attempt *a = s->attempt;
    struct cluster *cluster = a->tree->cluster;
    const struct tree_domain *domain = &s->parts.domains->domains.at[f->domain];
    const struct amount *requests = NULL;
    task_id failed = NO_TASK; /* the last member to fail, if none has been placed since */
    f->domain_nodes = parts_node_set(
        &s->parts, (struct node_range){domain->first_node, domain->node_end}, s->domain_nodes);
    go_to_range(s, f, 0);
    EACH_OWN_MEMBER (member, &s->parts, f->part) {
        task_id task = a->members.at[member].task;
        bool would_fail = false, placed;
        if (!is_wanted(s, f, task))
            continue;
        if (failed != NO_TASK)
            TRY(tasks_schedule_alike(cluster, failed, task, &would_fail));
        if (would_fail)
            continue;
        if (f->range && task_spec(cluster, task)->requests != requests)
            go_to_range(s, f, 0);
        requests = task_spec(cluster, task)->requests;
        a->parts = &s->parts;
        a->part = f->part;
        TRY(place_member(s, f, task, &placed));
        failed = placed ? NO_TASK : task;
        if (!placed)
            continue;
        forget_costs_around(s, task_at(cluster, task)->node);
        TRY(parts_note_placed(&s->parts, member));
        if (is_done(s, f))
            break;
    }
    return STOW_OK;
}

static bool is_explained(const struct domain_search *s)
{
    return s->explains && s->attempt->obstacle.shortage.subgroup;
}

/* Places the missing parts of one subgroup, and sets `*placed` if there are enough. */
static stow_status place_needed_parts(struct domain_search *s, const struct filling *f,
                                      const struct subgroup *subgroup, bool *placed)
{
    int64_t missing = part_missing_parts(&s->parts, f->part, subgroup), spare = -missing;
    EACH_CHILD_PART (child, &s->parts, f->part)
        spare += s->parts.all.at[child].subgroup == subgroup && part_need(&s->parts, child);
    EACH_CHILD_PART (child, &s->parts, f->part) {
        if (!missing || spare < 0 || is_explained(s))
            break;
        if (s->parts.all.at[child].subgroup != subgroup || !part_need(&s->parts, child))
            continue;
        TRY(place_part(s, child, f->domain, placed));
        missing -= *placed;
        spare -= !*placed;
    }
    *placed = !missing;
    return STOW_OK;
}

/* Places the part's own members, and then more in each of its children, until it has enough. */
static stow_status place_pass(struct domain_search *s, struct filling *f)
{
    const struct attempt *a = s->attempt;
    f->is_for_roles = f->part == WHOLE_JOB && !a->is_single_pass && job_is_forming(a->job) &&
                      job_has_role_below_minimum(a->job);
    if (s->parts.all.at[f->part].first_member != NONE_LISTED)
        TRY(place_own_members(s, f));
    EACH_CHILD_PART (child, &s->parts, f->part) {
        bool placed;
        if (is_done(s, f) || is_explained(s))
            break;
        if (s->parts.all.at[child].pending && is_wanted(s, f, part_first_pending(&s->parts, child)))
            TRY(place_part(s, child, f->domain, &placed));
    }
    return STOW_OK;
}

/* Brings the part to its minimum inside the domain, with at least one new member. After a failure,
 * the members that did fit stay bound. */
static stow_status fill_domain(struct domain_search *s, const struct domain_room *room,
                               uint32_t domain, bool *placed)
{
    const struct attempt *a = s->attempt;
    const struct part *part = &s->parts.all.at[room->part];
    struct filling f = {room, room->part, domain, a->placed.count};
    *placed = true;
    for (size_t i = 0; *placed && i < list_count(part->subgroup->subgroups); i++)
        TRY(place_needed_parts(s, &f, part->subgroup->subgroups[i], placed));
    if (!*placed)
        return STOW_OK;
    stow_status status = part->first_member == NONE_LISTED
                             ? STOW_OK
                             : domain_room_plan_fill(room, domain, part->pending, &f.ranges);
    for (size_t before = SIZE_MAX;
         status == STOW_OK && before != a->placed.count && !is_done(s, &f) && !is_explained(s);) {
        before = a->placed.count;
        status = place_pass(s, &f);
        if (a->is_single_pass && part->first_child == NONE_LISTED)
            break;
    }
    vec_free(&f.ranges);
    *placed = is_done(s, &f);
    return status;
}

/* Places the part in the domain, or changes nothing. With `cost`, it only finds what that would
 * cost. */
static stow_status try_domain(struct domain_search *s, const struct domain_room *room,
                              uint32_t domain, struct domain_cost *cost, bool *placed)
{
    struct attempt *a = s->attempt;
    struct parts_mark mark = parts_begin(&s->parts);
    if (room->part == WHOLE_JOB)
        a->serial = ++a->tree->serial;
    if (s->parts.all.at[room->part].first_child != NONE_LISTED)
        s->known.subgroup = NULL;
    stow_status status = fill_domain(s, room, domain, placed);
    if (status == STOW_OK && *placed && room->part == WHOLE_JOB)
        status = members_settle_victims(a, placed);
    if (room->evicts && a->evicted.count == mark.evicted && job_emulation(a->job))
        *placed = false; /* the emulation has ruled this domain out */
    if (status == STOW_OK && *placed && !cost) {
        transaction_commit(a->tree->cluster);
        return STOW_OK;
    }
    if (cost)
        *cost = domain_cost_of_victims(a, mark.evicted);
    a->fitted = a->placed.count > a->fitted ? a->placed.count : a->fitted;
    parts_roll_back(&s->parts, mark);
    return status;
}

/* The job's parts of one subgroup that have not begun. */
struct fresh_parts {
    int64_t count, pending, most_pending;
    int64_t begun; /* the subgroup's other parts that are incomplete */
    bool are_alike;
};

static stow_status count_fresh_parts(const struct domain_search *s, const struct subgroup *subgroup,
                                     struct fresh_parts *out)
{
    const struct attempt *a = s->attempt;
    task_id first = NO_TASK;
    *out = (struct fresh_parts){.are_alike = !subgroup->subgroups && !a->job->finished};
    EACH_CHILD_PART (child, &s->parts, WHOLE_JOB) {
        const struct part *part = &s->parts.all.at[child];
        if (part->subgroup != subgroup || part->bound) {
            out->begun += part->subgroup == subgroup && part_need(&s->parts, child);
            continue;
        }
        out->count++;
        out->pending += part->pending;
        out->most_pending = (int64_t)wide_max(out->most_pending, part->pending);
        EACH_OWN_MEMBER (member, &s->parts, child) {
            first = first == NO_TASK ? a->members.at[member].task : first;
            if (out->are_alike)
                TRY(tasks_schedule_alike(a->tree->cluster, first, a->members.at[member].task,
                                         &out->are_alike));
        }
    }
    out->are_alike &= first != NO_TASK;
    return out->are_alike ? task_only_conflicts(a->tree->cluster, first, &out->are_alike) : STOW_OK;
}

/* Parts that are alike fit one after another if they fit at all. So if too few of them fit in the
 * domain even alone, the job cannot. */
static stow_status check_parts_alone(struct domain_search *s, const struct subgroup *subgroup,
                                     uint32_t domain, bool *is_ruled_out)
{
    struct fresh_parts fresh;
    TRY(count_fresh_parts(s, subgroup, &fresh));
    if (!fresh.are_alike)
        return STOW_OK;
    wide members = wide_max(part_need(&s->parts, WHOLE_JOB), 1) -
                   ((wide)s->parts.members.count - fresh.pending);
    wide missing = wide_max(part_missing_parts(&s->parts, WHOLE_JOB, subgroup) - fresh.begun,
                            (members + fresh.most_pending - 1) / fresh.most_pending);
    struct parts_mark mark = parts_begin(&s->parts);
    stow_status status = STOW_OK;
    EACH_CHILD_PART (child, &s->parts, WHOLE_JOB) {
        bool placed;
        if (status != STOW_OK || missing <= 0 || missing > fresh.count)
            break;
        if (s->parts.all.at[child].subgroup != subgroup || s->parts.all.at[child].bound)
            continue;
        status = place_part(s, child, domain, &placed);
        missing -= placed;
        fresh.count--;
    }
    parts_roll_back(&s->parts, mark);
    *is_ruled_out = missing > 0;
    return status;
}

static stow_status search_exactly(struct domain_search *s, uint32_t domain, bool *placed)
{
    const struct tree_domain *at = &s->parts.domains->domains.at[domain];
    LIST(struct subgroup) subgroups = s->attempt->topology->whole->subgroups;
    bool is_ruled_out = false;
    for (size_t i = 0; !is_ruled_out && i < list_count(subgroups); i++)
        TRY(check_parts_alone(s, subgroups[i], domain, &is_ruled_out));
    if (is_ruled_out)
        return STOW_OK;
    s->attempt->parts = NULL;
    return mixed_gang_place(&s->mixed, domain,
                            parts_node_set(&s->parts,
                                           (struct node_range){at->first_node, at->node_end},
                                           s->domain_nodes),
                            placed);
}

/* Returns whether a limit of a queue has stopped members, and would in every domain and order. */
static bool is_stopped_by_limit(const struct domain_search *s)
{
    return s->limit.kind &&
           (!s->is_mixed || part_need(&s->parts, WHOLE_JOB) >= s->parts.all.at[WHOLE_JOB].pending);
}

static stow_status take_first_with_room(struct domain_search *s, struct domain_room *room,
                                        bool *placed)
{
    TRY(domain_room_find_candidates(room));
    for (size_t i = 0; !*placed && i < room->candidates.count; i++) {
        uint32_t domain = room->candidates.at[i].domain;
        TRY(try_domain(s, room, domain, NULL, placed));
        if (!*placed && s->searches_exactly && room->part == WHOLE_JOB && !is_stopped_by_limit(s))
            TRY(search_exactly(s, domain, placed));
        if (is_stopped_by_limit(s))
            break;
    }
    return STOW_OK;
}

/* Keeps the known costs if they are those of a part like this one, and sets `*is_shared` if its own
 * can serve others. */
static stow_status open_known_costs(struct domain_search *s, const struct domain_room *room,
                                    bool *is_shared)
{
    const struct part *part = &s->parts.all.at[room->part];
    const struct spec *spec = task_spec(s->attempt->tree->cluster, room->sizes.at[0].task);
    struct known_costs *known = &s->known;
    size_t count = s->parts.domains->domains.count;
    *is_shared = room->part != WHOLE_JOB && part->first_child == NONE_LISTED && !part->bound &&
                 room->sizes.count == 1 && room->sizes.at[0].has_one_spec &&
                 task_at(s->attempt->tree->cluster, room->sizes.at[0].task)->held_node == NO_NODE;
    if (!*is_shared ||
        (known->subgroup == part->subgroup && known->spec == spec && known->count == part->pending))
        return STOW_OK;
    free(known->of);
    *known =
        (struct known_costs){part->subgroup, spec, part->pending, calloc(count, sizeof *known->of)};
    return known->of ? STOW_OK : STOW_ENOMEM;
}

/* Gives a lower bound to each candidate whose cost is not known, if the members are all alike. */
static stow_status bound_costs(struct domain_search *s, const struct domain_room *room,
                               struct known_cost *of)
{
    struct attempt *a = s->attempt;
    const struct domain_tree *tree = s->parts.domains;
    if (a->mode != ATTEMPT_BY_EVICTING || a->job->def.uses_kube_scheduler ||
        room->sizes.count != 1 || !room->sizes.at[0].has_one_spec)
        return STOW_OK;
    bool may_succeed;
    struct task_class *class;
    int64_t need = (int64_t)wide_max(part_need(&s->parts, room->part), 1);
    TRY(preemptor_begin(&a->preemptor, a->tree, room->sizes.at[0].task, false, a->serial,
                        &may_succeed));
    victim_bound_attach(&a->preemptor);
    TRY(task_class_of(a->tree->cluster, room->sizes.at[0].task, &class));
    for (size_t i = 0; may_succeed && i < room->candidates.count; i++) {
        const struct tree_domain *domain = &tree->domains.at[room->candidates.at[i].domain];
        struct known_cost *known = &of[room->candidates.at[i].domain];
        struct victim_bound b;
        if (known->is_known || known->is_bounded)
            continue;
        TRY(victim_bound_find(&a->preemptor, class, tree->nodes.at + domain->first_node,
                              domain->node_end - domain->first_node, need, &b));
        known->is_bounded = true;
        known->cost = domain_cost_of_bound(&b);
    }
    return STOW_OK;
}

/* Writes the candidate where evicting costs least, or UNPINNED if it works in none. `of` has what
 * is known of each domain. */
static stow_status find_cheapest(struct domain_search *s, const struct domain_room *room,
                                 struct known_cost *of, uint32_t *best)
{
    struct domain_cost least = {0};
    *best = UNPINNED;
    for (size_t i = 0; i < room->candidates.count && (*best == UNPINNED || least.priority_sum);
         i++) {
        uint32_t domain = room->candidates.at[i].domain;
        if (*best != UNPINNED && of[domain].is_bounded &&
            !domain_cost_is_less(&of[domain].cost, &least))
            continue;
        struct known_cost found = of[domain];
        if (!found.is_known)
            TRY(try_domain(s, room, domain, &found.cost, &found.works));
        of[domain] = (struct known_cost){found.cost, .is_known = true, .works = found.works};
        if (!found.works || (*best != UNPINNED && !domain_cost_is_less(&found.cost, &least)))
            continue;
        if (*best == UNPINNED && found.cost.priority_sum) /* only now can a bound save a trial */
            TRY(bound_costs(s, room, of));
        *best = domain;
        least = found.cost;
    }
    return STOW_OK;
}

static stow_status take_cheapest(struct domain_search *s, struct domain_room *room, bool *placed)
{
    TRY(domain_room_find_candidates(room));
    if (room->candidates.count < 2)
        return room->candidates.count
                   ? try_domain(s, room, room->candidates.at[0].domain, NULL, placed)
                   : STOW_OK;
    bool is_shared;
    TRY(open_known_costs(s, room, &is_shared));
    for (;;) {
        uint32_t best;
        struct known_cost *own =
            is_shared ? NULL : calloc(s->parts.domains->domains.count, sizeof *own);
        stow_status status = is_shared || own
                                 ? find_cheapest(s, room, is_shared ? s->known.of : own, &best)
                                 : STOW_ENOMEM;
        free(own);
        TRY(status);
        if (best != UNPINNED)
            TRY(try_domain(s, room, best, NULL, placed));
        if (best == UNPINNED || *placed || !is_shared)
            return STOW_OK;
        /* A sibling's victims elsewhere have used up a budget or a guarantee. */
        s->known.of[best] = (struct known_cost){.is_known = true};
    }
}

/* Fills the roomiest domain as far as it goes. The innermost part that fails has the shortage. */
static stow_status explain_failure(struct domain_search *s, const struct domain_room *room)
{
    struct attempt *a = s->attempt;
    const struct part *part = &s->parts.all.at[room->part];
    uint32_t need = part_need(&s->parts, room->part), before = part->bound;
    task_id first = part_first_pending(&s->parts, room->part);
    struct domain_shortage shortage = {part->subgroup, first, before > 0,
                                       .need = before + (need ? need : 1)};
    bool fits = false;
    a->obstacle = (struct obstacle){OBSTACLE_NODES, first};
    if (need > part->pending) {
        a->obstacle = (struct obstacle){OBSTACLE_MEMBERS, .have = before + part->pending,
                                        .need = shortage.need};
    } else if (room->roomiest != UNPINNED) {
        TRY(fill_domain(s, room, room->roomiest, &fits));
        shortage.domain = room->roomiest;
    }
    if (is_explained(s))
        return STOW_OK;
    shortage.room = part->bound;
    shortage.is_allowed = room->roomiest != UNPINNED;
    if (fits)
        a->obstacle = (struct obstacle){OBSTACLE_NODES, first};
    a->obstacle.shortage = shortage;
    return STOW_OK;
}

/* Places a part in a domain inside `within`, or changes nothing unless the search explains. */
static stow_status place_part(struct domain_search *s, uint32_t part, uint32_t within, bool *placed)
{
    struct attempt *a = s->attempt;
    struct domain_room as_it_is = {&s->parts, part, within};
    struct domain_room if_empty = {&s->parts, part, within, .evicts = true};
    enum attempt_mode mode = a->mode;
    bool explains = s->explains;
    *placed = false;
    if (!s->parts.all.at[part].pending)
        return STOW_OK;
    a->mode = ATTEMPT_WITHOUT_EVICTING;
    s->explains = false;
    stow_status status = take_first_with_room(s, &as_it_is, placed);
    a->mode = mode;
    s->explains = explains;
    if (status == STOW_OK && !*placed && mode != ATTEMPT_WITHOUT_EVICTING)
        status = take_cheapest(s, &if_empty, placed);
    if (status == STOW_OK && !*placed && explains)
        status = explain_failure(s, &as_it_is);
    domain_room_free(&as_it_is);
    domain_room_free(&if_empty);
    return status;
}

static stow_status search(struct domain_search *s)
{
    struct attempt *a = s->attempt;
    uint32_t need = part_need(&s->parts, WHOLE_JOB), bound = s->parts.all.at[WHOLE_JOB].bound;
    if (need > a->members.count) {
        a->obstacle = (struct obstacle){OBSTACLE_MEMBERS, .have = (wide)a->members.count + bound,
                                        .need = (wide)need + bound};
        return STOW_OK;
    }
    s->is_mixed = members_are_mixed(a);
    /* Members of one spec still compete if they are in different parts, counting the job's own. */
    size_t groups = s->parts.all.count - (s->parts.all.at[WHOLE_JOB].first_member == NONE_LISTED);
    s->searches_exactly = (s->is_mixed || groups > 1) && !a->is_single_pass && !a->is_repeat;
    bool placed;
    TRY(place_part(s, WHOLE_JOB, ROOT_DOMAIN, &placed));
    if (placed)
        a->obstacle.kind = NO_OBSTACLE;
    else if (s->limit.kind && !s->explains)
        a->obstacle = s->limit;
    else if (!s->explains)
        a->obstacle = (struct obstacle){OBSTACLE_NODES, a->members.at[0].task};
    return STOW_OK;
}

stow_status domain_search_run(struct attempt *a, bool explains)
{
    size_t words = a->tree->cluster->block_count + 1;
    struct domain_search s = {a, .domain_nodes = malloc(2 * words * sizeof(uint64_t)),
                              .explains = explains};
    if (!s.domain_nodes)
        return STOW_ENOMEM;
    s.range_nodes = s.domain_nodes + words;
    s.mixed.parts = &s.parts;
    stow_status status = parts_init(&s.parts, a);
    if (status == STOW_OK)
        status = search(&s);
    a->parts = NULL;
    mixed_gang_free(&s.mixed);
    parts_free(&s.parts);
    free(s.known.of);
    free(s.domain_nodes);
    return status;
}
