/* Splits a job's members into parts, and keeps each part's counts through trials. */
#include "sched/queue/parts.h"

#include "base/core/bits.h"
#include "base/core/error.h"

static bool belongs_to(const struct subgroup *subgroup, label_list labels)
{
    EACH (i, subgroup->keys)
        if (!labels_value(labels, subgroup->keys[i]))
            return false;
    return selector_matches(subgroup->selector, labels);
}

const struct job_topology *job_topology_anywhere(struct atoms *atoms)
{
    return ATOM(atoms, struct job_topology, .whole = ATOM(atoms, struct subgroup, .last_tier = 0));
}

int64_t member_last_tier(const struct subgroup *whole, label_list labels)
{
    int64_t own = whole->last_tier ? whole->last_tier : ROOT_TIER;
    EACH (i, whole->subgroups)
        if (belongs_to(whole->subgroups[i], labels))
            return (int64_t)wide_min(own, member_last_tier(whole->subgroups[i], labels));
    return own;
}

bool members_share_part(const struct subgroup *whole, label_list a, label_list b)
{
    EACH (i, whole->subgroups) {
        const struct subgroup *subgroup = whole->subgroups[i];
        if (!belongs_to(subgroup, a) && !belongs_to(subgroup, b))
            continue;
        bool is_same = belongs_to(subgroup, a) && belongs_to(subgroup, b);
        EACH (k, subgroup->keys)
            is_same &= labels_value(a, subgroup->keys[k]) == labels_value(b, subgroup->keys[k]);
        return is_same && members_share_part(subgroup, a, b);
    }
    return true;
}

static bool add_part(struct parts *parts, const struct subgroup *subgroup, const void *key,
                     uint32_t parent)
{
    uint32_t id = (uint32_t)parts->all.count;
    if (!vec_push(&parts->all,
                  (struct part){subgroup, key, parent, NONE_LISTED, NONE_LISTED, NONE_LISTED,
                                NONE_LISTED, NONE_LISTED, .pin = UNPINNED}))
        return false;
    if (parent == NONE_LISTED)
        return true;
    struct part *above = &parts->all.at[parent];
    *(above->first_child == NONE_LISTED ? &above->first_child
                                        : &parts->all.at[above->last_child].next_sibling) = id;
    above->last_child = id;
    return true;
}

/* Moves `*part` down to the innermost part of a task with these labels, adding the new ones. */
static stow_status descend(struct parts *parts, label_list labels, uint32_t *part)
{
    struct atoms *atoms = &parts->attempt->tree->cluster->atoms;
    LIST(struct subgroup) subgroups = parts->all.at[*part].subgroup->subgroups;
    EACH (i, subgroups) {
        if (!belongs_to(subgroups[i], labels))
            continue;
        size_t begin = list_begin(atoms);
        list_add(atoms, parts->all.at[*part].key);
        list_add(atoms, subgroups[i]);
        EACH (k, subgroups[i]->keys)
            list_add(atoms, labels_value(labels, subgroups[i]->keys[k]));
        const void *key = list_end(atoms, begin);
        TRY(atoms_check(atoms));
        struct map_slot *slot = map_slot(&parts->by_key, MAP_KEY(key));
        if (!slot || (!slot->number && !add_part(parts, subgroups[i], key, *part)))
            return STOW_ENOMEM;
        slot->number = slot->number ? slot->number : (int64_t)parts->all.count - 1;
        *part = (uint32_t)slot->number;
        return descend(parts, labels, part);
    }
    return STOW_OK;
}

stow_status parts_find(struct parts *parts, label_list labels, uint32_t *part)
{
    *part = WHOLE_JOB;
    return descend(parts, labels, part);
}

static void count_bound(const struct parts *parts, struct part *part, node_id node)
{
    uint32_t domain = parts->domains->domain_of.at[node];
    part->pin = part->pin == UNPINNED ? domain : domain_join(parts->domains, part->pin, domain);
    part->bound++;
}

static stow_status add_bound_member(struct parts *parts, const struct task *task)
{
    uint32_t part;
    TRY(parts_find(parts, task->group->labels, &part));
    for (; part != NONE_LISTED; part = parts->all.at[part].parent) {
        count_bound(parts, &parts->all.at[part], task->node);
        parts->all.at[part].was_bound++;
    }
    return STOW_OK;
}

static stow_status add_pending_member(struct parts *parts, const struct task *task)
{
    uint32_t part, member = (uint32_t)parts->members.count;
    TRY(parts_find(parts, task->group->labels, &part));
    if (!vec_push(&parts->members, (struct part_member){part, NONE_LISTED}))
        return STOW_ENOMEM;
    struct part *own = &parts->all.at[part];
    *(own->first_member == NONE_LISTED ? &own->first_member
                                       : &parts->members.at[own->last_member].next) = member;
    own->last_member = member;
    for (; part != NONE_LISTED; part = parts->all.at[part].parent)
        parts->all.at[part].pending++;
    return STOW_OK;
}

stow_status parts_init(struct parts *parts, struct attempt *a)
{
    const struct cluster *cluster = a->tree->cluster;
    *parts = (struct parts){a, queue_tree_domains(a->tree, a->topology->layout)};
    if (!parts->domains || !add_part(parts, a->topology->whole, a->topology, NONE_LISTED))
        return STOW_ENOMEM;
    /* The parts that have started are added first, so they are completed first. */
    EACH_MEMBER (id, a->job) {
        if (task_at(cluster, id)->node != NO_NODE && !task_at(cluster, id)->terminating)
            TRY(add_bound_member(parts, task_at(cluster, id)));
    }
    EACH_IN (i, &a->members)
        TRY(add_pending_member(parts, task_at(cluster, a->members.at[i].task)));
    return STOW_OK;
}

void parts_free(struct parts *parts)
{
    vec_free(&parts->all);
    vec_free(&parts->members);
    map_free(&parts->by_key);
    vec_free(&parts->changes);
}

struct parts_mark parts_begin(const struct parts *parts)
{
    const struct attempt *a = parts->attempt;
    return (struct parts_mark){transaction_begin(a->tree->cluster),
                               parts->changes.count,
                               a->placed.count,
                               a->evicted.count,
                               a->displaced.count,
                               a->voters};
}

void parts_roll_back(struct parts *parts, struct parts_mark mark)
{
    struct attempt *a = parts->attempt;
    transaction_rollback(a->tree->cluster, mark.transaction);
    while (parts->changes.count > mark.changes) {
        struct part_change change = parts->changes.at[--parts->changes.count];
        struct part *part = &parts->all.at[change.part];
        part->pin = change.pin;
        part->bound--;
        part->pending++;
    }
    a->placed.count = mark.placed;
    a->evicted.count = mark.evicted;
    a->displaced.count = mark.displaced;
    a->voters = mark.voters;
}

stow_status parts_note_placed(struct parts *parts, uint32_t member)
{
    const struct attempt *a = parts->attempt;
    for (uint32_t id = parts->members.at[member].part; id != NONE_LISTED;
         id = parts->all.at[id].parent) {
        struct part *part = &parts->all.at[id];
        if (!vec_push(&parts->changes, (struct part_change){id, part->pin}))
            return STOW_ENOMEM;
        count_bound(parts, part, task_at(a->tree->cluster, a->members.at[member].task)->node);
        part->pending--;
    }
    return STOW_OK;
}

bool parts_allow_domain(const struct parts *parts, uint32_t part, uint32_t domain)
{
    const struct domain_tree *tree = parts->domains;
    for (; part != NONE_LISTED; part = parts->all.at[part].parent) {
        const struct part *at = &parts->all.at[part];
        uint32_t pin = at->pin == UNPINNED ? domain : domain_join(tree, at->pin, domain);
        if (at->subgroup->last_tier && tree->domains.at[pin].tier > at->subgroup->last_tier)
            return false;
    }
    return true;
}

const uint64_t *parts_node_set(const struct parts *parts, struct node_range range, uint64_t *set)
{
    const struct cluster *cluster = parts->attempt->tree->cluster;
    if (range.end - range.first == cluster->node_count)
        return NULL;
    memset(set, 0, cluster->block_count * sizeof *set);
    for (uint32_t at = range.first; at < range.end; at++)
        bits_add(set, parts->domains->nodes.at[at]);
    return set;
}

/* Returns how many more members the job needs for its own minimum and those of its roles. */
static int64_t job_need(const struct job *job)
{
    if (!job_is_forming(job))
        return 0;
    int64_t of_roles = 0, of_job = (int64_t)job->def.min_members - job->staying - job->finished;
    EACH_IN (i, &job->roles) {
        const struct role *role = job->roles.at[i];
        if (role_is_below_minimum(role))
            of_roles += role->min_members - role->staying - role->finished;
    }
    return of_roles > of_job ? of_roles : of_job;
}

/* Counts the parts of a subgroup that are missing, and finds the least that one of them needs.
 * Members that have finished are in no part, so a job that has any has had its parts. */
static uint32_t count_missing(const struct parts *parts, uint32_t part,
                              const struct subgroup *subgroup, int64_t *least_need)
{
    int64_t missing = parts->attempt->job->finished ? 0 : subgroup->min_parts;
    *least_need = subgroup->min_members > 1 ? subgroup->min_members : 1;
    EACH_CHILD_PART (child, parts, part) {
        if (missing <= 0)
            break;
        if (parts->all.at[child].subgroup != subgroup)
            continue;
        uint32_t need = part_need(parts, child);
        missing -= !need;
        *least_need = need && need < *least_need ? need : *least_need;
    }
    return (uint32_t)missing;
}

uint32_t part_missing_parts(const struct parts *parts, uint32_t part,
                            const struct subgroup *subgroup)
{
    int64_t unused;
    return count_missing(parts, part, subgroup, &unused);
}

uint32_t part_need(const struct parts *parts, uint32_t id)
{
    const struct part *part = &parts->all.at[id];
    const struct job *job = parts->attempt->job;
    int64_t own = id == WHOLE_JOB ? job_need(job) : part->subgroup->min_members - part->bound;
    if (id != WHOLE_JOB && own > part->pending && own <= (int64_t)part->pending + job->finished)
        own = part->pending;
    wide of_parts = 0;
    EACH (i, part->subgroup->subgroups) {
        int64_t least;
        uint32_t missing = count_missing(parts, id, part->subgroup->subgroups[i], &least);
        of_parts += (wide)missing * least;
    }
    return (uint32_t)wide_min(wide_max(own, of_parts), INT32_MAX);
}

task_id part_first_pending(const struct parts *parts, uint32_t part)
{
    const struct attempt *a = parts->attempt;
    EACH_OWN_MEMBER (member, parts, part)
        if (task_at(a->tree->cluster, a->members.at[member].task)->node == NO_NODE)
            return a->members.at[member].task;
    EACH_CHILD_PART (child, parts, part)
        if (parts->all.at[child].pending)
            return part_first_pending(parts, child);
    return NO_TASK;
}
