/* The tree of roles, with their weights and quotas. */
#include "lib/mesos/state.h"
#include "sched/queue/usage.h"

#include <string.h>

static struct queue *make_queue(stow_allocator *a, const char *name, struct queue *parent)
{
    struct queue *queue = name ? queue_create(&a->tree, name) : NULL;
    if (queue &&
        queue_define(&a->tree, queue,
                     (struct queue_def){parent, .weight = 1,
                                        .order = {BY_SHARE, BY_ALLOCATION_COUNT}}) != STOW_OK) {
        queue_free(&a->tree, queue);
        return NULL;
    }
    a->are_names_stale = true;
    return queue;
}

/* A role's own clients compete with its child roles as one more child, named ".". */
static bool make_inner(stow_allocator *a, struct offer_role *role)
{
    if (role->client_queue != role->queue)
        return true;
    struct queue *own = make_queue(a, atom_text(a->atoms, "."), role->queue);
    bool has_room = own && vec_reserve(&own->ready, role->clients.count + 1) &&
                    vec_reserve(&own->ready_by_share, role->clients.count + 1);
    EACH_IN (i, &role->queue->entity.usages)
        has_room = has_room && usage_track_resource(&a->tree, &own->entity,
                                                    role->queue->entity.usages.at[i].resource);
    if (!has_room) {
        if (own)
            queue_free(&a->tree, own);
        return false;
    }
    EACH_IN (i, &role->clients) /* which now cannot fail */
        job_define(role->clients.at[i]->job, (struct job_def){own});
    own->entity.allocation_count = role->client_allocation_count;
    role->client_queue = own;
    return true;
}

static const char *parent_name(struct atoms *atoms, const char *name, size_t length)
{
    char *copy = malloc(length + 1);
    if (!copy)
        return NULL;
    memcpy(copy, name, length);
    copy[length] = '\0';
    const char *atom = atom_text(atoms, copy);
    free(copy);
    return atom;
}

struct offer_role *role_ensure(stow_allocator *a, const char *name)
{
    struct offer_role *role = map_get(&a->roles, name), *parent = NULL;
    if (role || !name)
        return role;
    const char *slash = strrchr(name, '/');
    if (slash && !(parent = role_ensure(a, parent_name(a->atoms, name, (size_t)(slash - name)))))
        return NULL;
    role = map_reserve(&a->roles, 1) && (!parent || make_inner(a, parent)) ? calloc(1, sizeof *role)
                                                                           : NULL;
    struct queue *queue = role ? make_queue(a, slash ? atom_text(a->atoms, slash + 1) : name,
                                            parent ? parent->queue : &a->tree.root)
                               : NULL;
    if (!queue) {
        free(role);
        role_free_if_unused(a, parent);
        return NULL;
    }
    *role = (struct offer_role){name,  parent, parent ? parent->top : role,
                                queue, queue,  ++a->event_clock};
    map_slot(&a->roles, MAP_KEY(name))->pointer = queue->context = role;
    if (parent)
        parent->children++;
    return role;
}

void role_release(struct offer_role *role)
{
    vec_free(&role->clients);
    vec_free(&role->consumed);
    free(role);
}

void role_free_if_unused(stow_allocator *a, struct offer_role *role)
{
    while (role && !role->clients.count && !role->children && !role->reservations &&
           !role->guarantee && !role->limit && role->queue->def.weight == 1) {
        struct offer_role *parent = role->parent;
        if (role->client_queue != role->queue)
            queue_free(&a->tree, role->client_queue);
        queue_free(&a->tree, role->queue);
        map_remove(&a->roles, MAP_KEY(role->name));
        role_release(role);
        if ((role = parent))
            role->children--;
    }
}

bool role_is_within(const struct offer_role *role, const char *name)
{
    while (role && role->name != name)
        role = role->parent;
    return role != NULL;
}

bool role_track_resources(stow_allocator *a, struct offer_role *top)
{
    if (!vec_reserve(&top->consumed, a->cluster->resources.count))
        return false;
    while (top->consumed.count < a->cluster->resources.count)
        vec_put(&top->consumed, 0);
    return true;
}

static void count_unmet(stow_allocator *a, const struct offer_role *top, int sign)
{
    EACH_AMOUNT(i, top->guarantee)
    {
        int64_t unmet = top->guarantee[i].value - role_consumed(top, top->guarantee[i].resource);
        a->required_headroom[top->guarantee[i].resource] += unmet > 0 ? sign * unmet : 0;
    }
}

void role_consume(stow_allocator *a, struct offer_role *top, struct amount change)
{
    int64_t *consumed = &top->consumed.at[change.resource];
    int64_t before = amounts_value(top->guarantee, change.resource) - *consumed,
            after = before - change.value;
    a->required_headroom[change.resource] += (after > 0 ? after : 0) - (before > 0 ? before : 0);
    *consumed += change.value;
}

static bool leaves_room_for(const struct offer_role *top, const struct amount *least)
{
    EACH_AMOUNT(i, least)
    if (least[i].value > 0 && least[i].value > role_headroom(top, least[i].resource))
        return false;
    return true;
}

void role_update_at_limit(stow_allocator *a, struct offer_role *top)
{
    bool is_capped = top->limit && a->minimum;
    for (size_t i = 0; is_capped && i < list_count(a->minimum); i++)
        is_capped = !leaves_room_for(top, a->minimum[i]);
    if (is_capped == top->is_at_limit)
        return;
    top->is_at_limit = is_capped;
    EACH_IN (i, &top->clients)
        client_classify(a, top->clients.at[i]);
}

static stow_status set_weight(stow_allocator *a, const char *name, double weight, stow_error *err)
{
    TRY(role_name_check(name, err));
    if (!(weight >= 0.001 && weight <= MAX_QUEUE_WEIGHT))
        return error_set(err, STOW_EINVAL,
                         "the role %.200s: the weight %g is not from 0.001 to 65535", name, weight);
    struct offer_role *role = role_ensure(a, atom_text(a->atoms, name));
    if (!role)
        return STOW_ENOMEM;
    struct queue_def def = role->queue->def;
    def.weight = weight;
    stow_status status = queue_define(&a->tree, role->queue, def);
    role_free_if_unused(a, role);
    return status;
}

stow_status stow_allocator_set_weight(stow_allocator *a, const char *role, double weight,
                                      stow_error *err)
{
    return allocator_leave(a, set_weight(allocator_enter(a), role, weight, err), err);
}

static stow_status check_quota(const stow_allocator *a, const char *name,
                               const struct amount *guarantee, const struct amount *limit,
                               stow_error *err)
{
    if (strchr(name, '/') || strcmp(name, "*") == 0)
        return error_set(err, STOW_EINVAL,
                         "the role %.200s cannot have a quota: only a named, top-level one can",
                         name);
    EACH_AMOUNT(i, guarantee)
    {
        const char *resource = a->cluster->resources.at[guarantee[i].resource]->name;
        if (guarantee[i].value >
            role_headroom(&(struct offer_role){.limit = limit}, guarantee[i].resource))
            return error_set(err, STOW_EINVAL,
                             "the role %.200s: its guarantee of %.200s is above its limit", name,
                             resource);
        if (a->guaranteed_sums[guarantee[i].resource] > INT64_MAX / 2)
            return error_set(err, STOW_ERANGE, "the guarantees of %.200s are too large to add up",
                             resource);
    }
    return STOW_OK;
}

static void count_quota(stow_allocator *a, struct offer_role *role, int sign)
{
    count_unmet(a, role, sign);
    EACH_AMOUNT(i, role->guarantee)
    a->guaranteed_sums[role->guarantee[i].resource] += sign * role->guarantee[i].value;
    a->quotas += role->guarantee || role->limit ? (size_t)sign : 0;
    if (role->guarantee && sign > 0)
        map_slot(&a->guaranteed, MAP_KEY(role->name))->pointer = role;
    else
        map_remove(&a->guaranteed, MAP_KEY(role->name));
}

static stow_status set_quota(stow_allocator *a, const char *name, const char *guarantees,
                             const char *limits, stow_error *err)
{
    const struct amount *guarantee = NULL, *limit = NULL;
    TRY(role_name_check(name, err));
    if (guarantees)
        TRY(quantities_parse(a->cluster, guarantees, strlen(guarantees), "the guarantees",
                             &guarantee, err));
    if (limits)
        TRY(quantities_parse(a->cluster, limits, strlen(limits), "the limits", &limit, err));
    TRY(check_quota(a, name, guarantee, limit, err));
    struct offer_role *role =
        map_reserve(&a->guaranteed, 1) ? role_ensure(a, atom_text(a->atoms, name)) : NULL;
    if (!role)
        return STOW_ENOMEM;
    count_quota(a, role, -1);
    role->guarantee = guarantee;
    role->limit = limit;
    count_quota(a, role, 1);
    role_update_at_limit(a, role);
    role_free_if_unused(a, role);
    a->wakes_all = true;
    return STOW_OK;
}

stow_status stow_allocator_set_quota(stow_allocator *a, const char *role, const char *guarantees,
                                     const char *limits, stow_error *err)
{
    return allocator_leave(a, set_quota(allocator_enter(a), role, guarantees, limits, err), err);
}
