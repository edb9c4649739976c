/* One pass over the nodes gives each domain's room, so that only promising domains get a trial. */
#include "sched/queue/domain_room.h"

#include "base/core/error.h"
#include "base/core/mix.h"
#include "sched/engine/hold.h"
#include "sched/queue/emulation.h"
#include "sched/queue/member.h"

enum {
    MAX_COUNTED_SIZES = 8, /* members of further sizes are taken to fit anywhere */
    MAX_ROOM_OF_NODE = 1 << 20,
};

static struct cluster *cluster_of(const struct domain_room *r)
{
    return r->parts->attempt->tree->cluster;
}

static const struct tree_domain *domain_at(const struct domain_room *r, uint32_t domain)
{
    return &r->parts->domains->domains.at[domain];
}

static struct domain_count *count_of(const struct domain_room *r, uint32_t domain)
{
    return &r->counts.at[domain - r->top];
}

static bool add_member(struct domain_room *r, task_id task)
{
    const struct spec *spec = task_spec(cluster_of(r), task);
    const struct task *own = task_at(cluster_of(r), task);
    EACH_OF (struct member_size, size, r->sizes.at, r->sizes.count) {
        const struct spec *known = task_spec(cluster_of(r), size->task);
        if (known->requests != spec->requests || known->profile != spec->profile)
            continue;
        size->count++;
        size->has_one_spec &= known == spec;
        size->meet_holds_alike &=
            known == spec && own->held_node == NO_NODE &&
            own->group->time_limit == task_at(cluster_of(r), size->task)->group->time_limit;
        return true;
    }
    return vec_push(&r->sizes, (struct member_size){task, 1, true, own->held_node == NO_NODE});
}

static stow_status add_members(struct domain_room *r, uint32_t part)
{
    EACH_OWN_MEMBER (member, r->parts, part) {
        task_id task = r->parts->attempt->members.at[member].task;
        if (task_at(cluster_of(r), task)->node == NO_NODE && !add_member(r, task))
            return STOW_ENOMEM;
    }
    EACH_CHILD_PART (child, r->parts, part)
        TRY(add_members(r, child));
    return STOW_OK;
}

static int commonest_first(const void *left, const void *right)
{
    const struct member_size *a = left, *b = right;
    return a->count != b->count ? ORDER(b->count, a->count) : ORDER(a->task, b->task);
}

/* Removes the lanes whose nodes are held against the members. */
static stow_status drop_held_lanes(const struct task_class *class, const struct member_size *size,
                                   const struct node_block *block, uint64_t *lanes)
{
    if (!block->cluster->holders.count || !size->meet_holds_alike || class->has_relative_filter)
        return STOW_OK;
    EACH_BIT (lane, *lanes) {
        bool fits = true;
        if (block->cluster->nodes[block->listed[lane]].hold_count)
            TRY(fits_with_holds(block->cluster, class, size->task, block->listed[lane], &fits));
        *lanes &= ~((uint64_t)!fits << lane);
    }
    return STOW_OK;
}

/* Adds the room of some nodes to the entries of their lowest domains. */
static stow_status count_block(const struct domain_room *r, const struct task_class *class,
                               const struct member_size *size, const struct node_block *block,
                               bool as_if_empty, int64_t *rooms)
{
    uint64_t lanes = bits_first(block->lanes);
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        if (lanes && (f->is_static ? size->has_one_spec : f->is_request && !as_if_empty))
            lanes = f->test(f, block, lanes);
    if (!as_if_empty)
        TRY(drop_held_lanes(class, size, block, &lanes));
    int64_t copies[BLOCK_NODES];
    EACH_BIT (lane, lanes)
        copies[lane] = MAX_ROOM_OF_NODE;
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        const struct resource *resource = f->subject;
        EACH_BIT (lane, f->is_request ? lanes : 0) {
            node_id node = block->listed[lane];
            int64_t left = resource->capacity[node] - (as_if_empty ? 0 : resource->used[node]);
            if ((wide)copies[lane] * f->amount > left)
                copies[lane] = left / f->amount;
        }
    }
    EACH_BIT (lane, lanes)
        rooms[r->parts->domains->domain_of.at[block->listed[lane]] - r->top] += copies[lane];
    return STOW_OK;
}

/* Writes each domain's room for members of one size. */
static stow_status count_size(const struct domain_room *r, const struct member_size *size,
                              bool as_if_empty, int64_t *rooms)
{
    const struct tree_domain *top = domain_at(r, r->top);
    struct task_class *class;
    memset(rooms, 0, r->counts.count * sizeof *rooms);
    if (top->first_node == top->node_end)
        return STOW_OK;
    TRY(task_class_of(cluster_of(r), size->task, &class));
    for (uint32_t at = top->first_node; at < top->node_end; at += BLOCK_NODES) {
        struct node_block block = {cluster_of(r), &r->parts->domains->nodes.at[at], 0,
                                   (size_t)wide_min(top->node_end - at, BLOCK_NODES)};
        TRY(count_block(r, class, size, &block, as_if_empty, rooms));
    }
    for (uint32_t domain = top->end; --domain > r->top;)
        rooms[domain_at(r, domain)->parent - r->top] += rooms[domain - r->top];
    return cache_status(cluster_of(r));
}

static stow_status count_sizes(struct domain_room *r, int64_t *rooms)
{
    EACH_IN (s, &r->sizes) {
        const struct member_size *size = &r->sizes.at[s];
        if (!s) {
            TRY(count_size(r, size, false, rooms));
            EACH_IN (i, &r->counts)
                r->counts.at[i] = (struct domain_count){rooms[i]};
        }
        if (s < MAX_COUNTED_SIZES && (s || r->evicts))
            TRY(count_size(r, size, r->evicts, rooms));
        EACH_IN (i, &r->counts)
            r->counts.at[i].fits +=
                s < MAX_COUNTED_SIZES && rooms[i] < size->count ? (uint32_t)rooms[i] : size->count;
    }
    return STOW_OK;
}

static stow_status count_all(struct domain_room *r)
{
    size_t count = domain_at(r, r->top)->end - r->top;
    TRY(add_members(r, r->part));
    vec_sort(&r->sizes, commonest_first);
    int64_t *rooms = vec_reserve(&r->counts, count) ? malloc(count * sizeof *rooms) : NULL;
    if (!rooms)
        return STOW_ENOMEM;
    r->counts.count = count;
    stow_status status = count_sizes(r, rooms);
    free(rooms);
    return status;
}

/* One resource in one domain. */
struct domain_total {
    wide capacity, used, idle, requested;
};

static struct domain_total total_of(const struct domain_room *r, uint32_t domain, int64_t number)
{
    const struct resource *resource = cluster_of(r)->resources.at[number];
    struct domain_total total = {0};
    for (uint32_t at = domain_at(r, domain)->first_node; at < domain_at(r, domain)->node_end;
         at++) {
        node_id node = r->parts->domains->nodes.at[at];
        total.capacity += resource->capacity[node];
        total.used += resource->used[node];
        total.idle += wide_max(resource->capacity[node] - resource->used[node], 0);
    }
    EACH_OF (const struct member_size, size, r->sizes.at, r->sizes.count)
        total.requested += (wide)size->count *
                           amounts_value(task_spec(cluster_of(r), size->task)->requests, number);
    return total;
}

/* As in Volcano's getSubJobHyperNodeBinPackingScore(). */
static double used_fraction(const struct domain_room *r, uint32_t domain)
{
    const struct amount *weights = r->parts->attempt->topology->weights;
    double sum = 0, weight = 0;
    EACH_AMOUNT (i, weights) {
        struct domain_total total = total_of(r, domain, weights[i].resource);
        if (!total.requested)
            continue;
        if (total.used + total.requested > total.capacity)
            return 0;
        sum += (double)weights[i].value * wide_to_double(total.used + total.requested) /
               wide_to_double(total.capacity);
        weight += (double)weights[i].value;
    }
    return weight > 0 ? sum / weight : 0;
}

/* As in Volcano's isEligibleHyperNode(). */
static bool has_enough_in_total(const struct domain_room *r, uint32_t domain)
{
    const struct job *job = r->parts->attempt->job;
    const struct part *part = &r->parts->all.at[r->part];
    if (!job_emulation(job) || !job_emulation(job)->checks_domain_totals || r->evicts ||
        part->bound || !part->subgroup->last_tier || !job->def.topology)
        return true;
    EACH_IN (i, &job->entity.usages) {
        int64_t resource = job->entity.usages.at[i].resource;
        struct domain_total total = total_of(r, domain, resource);
        if ((!part->subgroup->subgroups && total.idle < total.requested) ||
            (r->part == WHOLE_JOB && total.idle < amounts_value(job->def.minimum, resource)))
            return false;
    }
    return true;
}

static int by_keys(const void *left, const void *right)
{
    const struct domain_candidate *a = left, *b = right;
    for (size_t i = 0; i < COUNT_OF(a->keys); i++)
        if (a->keys[i] != b->keys[i])
            return ORDER(a->keys[i], b->keys[i]);
    return ORDER(a->domain, b->domain);
}

/* `widest` is the widest allowed domain around this one, which members beyond the minimum can
 * spread to. `held` is the domain of a node that a member holds. */
static struct domain_candidate rank(const struct domain_room *r, uint32_t domain, uint32_t widest,
                                    uint32_t held)
{
    const struct domain_count *count = count_of(r, domain);
    double tier = (double)domain_at(r, domain)->tier;
    double is_new = held == UNPINNED || !domain_contains(r->parts->domains, domain, held);
    uint64_t seed = cluster_of(r)->perturbation.tie_seed;
    double tie = seed ? mix_as_fraction(mix(seed, domain)) : 0;
    if (r->evicts)
        return (struct domain_candidate){domain, {is_new, -(double)count->room, tie}};
    if (r->parts->attempt->topology->choice == CHOOSE_MOST_USED)
        return (struct domain_candidate){domain, {tier, is_new, -used_fraction(r, domain), tie}};
    if (r->parts->attempt->topology->choice == CHOOSE_FIRST_TIGHTEST)
        return (struct domain_candidate){domain, {tier, is_new, (double)count->room, tie}};
    uint32_t parent = domain == r->top ? domain : domain_at(r, domain)->parent;
    return (struct domain_candidate){domain,
                                     {-(double)count_of(r, widest)->fits, tier, is_new,
                                      -(double)count->fits, (double)count->room,
                                      (double)count_of(r, parent)->room, tie}};
}

static int64_t last_tier_of(const struct domain_room *r)
{
    int64_t last = r->parts->all.at[r->part].subgroup->last_tier;
    return last ? last : ROOT_TIER;
}

/* Narrows `top` to the widest allowed domain around the bound members. Returns false if they are
 * in no allowed domain. */
static bool follow_pin(struct domain_room *r)
{
    uint32_t pin = r->parts->all.at[r->part].pin;
    if (pin == UNPINNED)
        return true;
    if (domain_at(r, pin)->tier > last_tier_of(r))
        return false;
    while (pin != r->top && domain_at(r, domain_at(r, pin)->parent)->tier <= last_tier_of(r))
        pin = domain_at(r, pin)->parent;
    r->top = pin;
    return true;
}

/* Sets `*out` unless the domain lacks free room, and has no task that a member may evict. */
static stow_status may_get_room(const struct domain_room *r, uint32_t domain, bool *out)
{
    const struct tree_domain *at = domain_at(r, domain);
    int64_t free_room = count_of(r, domain)->room;
    for (size_t s = 1; s < r->sizes.count; s++)
        free_room += r->sizes.at[s].count;
    *out = free_room >= part_need(r->parts, r->part);
    EACH_OF (const struct member_size, size, r->sizes.at, r->sizes.count) {
        *out |= !size->has_one_spec;
        if (!*out)
            TRY(member_may_evict_on(r->parts->attempt, size->task,
                                    r->parts->domains->nodes.at + at->first_node,
                                    at->node_end - at->first_node, out));
    }
    return STOW_OK;
}

/* Spares a trial in each domain where evicting cannot help. */
static stow_status drop_hopeless(struct domain_room *r)
{
    size_t kept = 0;
    EACH_IN (i, &r->candidates) {
        bool may_work;
        TRY(may_get_room(r, r->candidates.at[i].domain, &may_work));
        if (may_work)
            r->candidates.at[kept++] = r->candidates.at[i];
    }
    r->candidates.count = kept;
    return STOW_OK;
}

stow_status domain_room_find_candidates(struct domain_room *r)
{
    const struct domain_tree *tree = r->parts->domains;
    const struct part *part = &r->parts->all.at[r->part];
    r->roomiest = UNPINNED;
    if (!follow_pin(r))
        return STOW_OK;
    TRY(count_all(r));
    node_id node = task_at(cluster_of(r), part_first_pending(r->parts, r->part))->held_node;
    uint32_t held = node == NO_NODE ? UNPINNED : tree->domain_of.at[node];
    uint32_t need = part_need(r->parts, r->part), widest = UNPINNED;
    for (uint32_t domain = r->top; domain < domain_at(r, r->top)->end; domain++) {
        int64_t tier = domain_at(r, domain)->tier;
        uint32_t fits = count_of(r, domain)->fits;
        if (tier > last_tier_of(r) ||
            (part->pin != UNPINNED && !domain_contains(tree, domain, part->pin)))
            continue;
        if (widest == UNPINNED || !domain_contains(tree, widest, domain))
            widest = domain;
        else if (r->evicts || !part->subgroup->last_tier || tier < part->subgroup->first_tier)
            continue;
        if (r->roomiest == UNPINNED || fits > count_of(r, r->roomiest)->fits)
            r->roomiest = domain;
        if (fits && fits >= need && has_enough_in_total(r, domain) &&
            !vec_push(&r->candidates, rank(r, domain, widest, held)))
            return STOW_ENOMEM;
    }
    if (r->evicts && r->candidates.count > 1)
        TRY(drop_hopeless(r));
    vec_sort(&r->candidates, by_keys);
    return STOW_OK;
}

struct child_room {
    int64_t room;
    uint32_t domain;
};

static int roomiest_first(const void *left, const void *right)
{
    const struct child_room *a = left, *b = right;
    return a->room != b->room ? ORDER(b->room, a->room) : ORDER(a->domain, b->domain);
}

struct child_rooms {
    struct child_room *at;
    size_t count, capacity;
};

static stow_status add_children(const struct domain_room *r, uint32_t domain,
                                struct child_rooms *out)
{
    EACH_CHILD_DOMAIN (child, r->parts->domains, domain)
        if (count_of(r, child)->room &&
            !vec_push(out, (struct child_room){count_of(r, child)->room, child}))
            return STOW_ENOMEM;
    return STOW_OK;
}

static int fullest_first(const void *left, const void *right)
{
    const struct child_room *a = left, *b = right;
    return a->room != b->room ? ORDER(a->room, b->room) : ORDER(a->domain, b->domain);
}

/* Keeps only the domains that `count` members take, in the order in which they fill them. */
static void keep_needed(const struct domain_room *r, struct child_rooms *domains, int64_t count)
{
    bool is_fullest_first = r->parts->attempt->topology->fill == FILL_FULLEST_FIRST;
    struct child_room *at = domains->at;
    size_t kept = 0;
    vec_sort(domains, is_fullest_first ? fullest_first : roomiest_first);
    for (; kept < domains->count && count > 0; count -= at[kept++].room)
        for (size_t next = kept + 1;
             !is_fullest_first && next < domains->count && at[next].room >= count; next++)
            at[kept] = at[next].room < at[kept].room ? at[next] : at[kept];
    domains->count = kept;
}

static stow_status add_own_nodes(const struct domain_room *r, uint32_t domain,
                                 struct node_ranges *out)
{
    struct node_range own = {domain_at(r, domain)->first_node, domain_at(r, domain)->own_end};
    return own.first == own.end || vec_push(out, own) ? STOW_OK : STOW_ENOMEM;
}

/* `level` has the chosen domains of one level. Their children replace them, down to the lowest. */
static stow_status fill_levels(const struct domain_room *r, struct child_rooms *level,
                               int64_t count, struct node_ranges *out)
{
    while (level->count) {
        size_t parents = level->count;
        for (size_t i = 0; i < parents; i++) {
            TRY(add_own_nodes(r, level->at[i].domain, out));
            TRY(add_children(r, level->at[i].domain, level));
        }
        level->count -= parents;
        memmove(level->at, level->at + parents, level->count * sizeof *level->at);
        keep_needed(r, level, count);
    }
    return STOW_OK;
}

static stow_status fill_children(const struct domain_room *r, uint32_t domain,
                                 struct child_rooms *children, int64_t count,
                                 struct node_ranges *out)
{
    TRY(add_children(r, domain, children));
    keep_needed(r, children, count);
    if (children->count && r->parts->attempt->topology->fill == FILL_LEVEL_BY_LEVEL)
        return fill_levels(r, children, count, out);
    EACH_IN (i, children) {
        TRY(domain_room_plan_fill(r, children->at[i].domain, count, out));
        count -= children->at[i].room;
    }
    return count > 0 ? add_own_nodes(r, domain, out) : STOW_OK;
}

stow_status domain_room_plan_fill(const struct domain_room *r, uint32_t domain, int64_t count,
                                  struct node_ranges *out)
{
    struct child_rooms children = {0};
    stow_status status = r->parts->attempt->topology->fill == FILL_BY_NODE_SCORE
                             ? STOW_OK
                             : fill_children(r, domain, &children, count, out);
    vec_free(&children);
    return status;
}

void domain_room_free(struct domain_room *r)
{
    vec_free(&r->sizes);
    vec_free(&r->counts);
    vec_free(&r->candidates);
}
