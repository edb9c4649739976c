/* The tree of roles, and their weights. */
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

/* Prepares a role to have child roles. As in Mesos, its own clients move to one more child, named
 * ".", which competes with the child roles. */
static bool make_client_queue(stow_allocator *a, struct offer_role *role)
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
    EACH_IN (i, &role->clients) /* the memory is reserved, so this cannot fail */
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
    role = map_reserve(&a->roles, 1) && (!parent || make_client_queue(a, parent))
               ? calloc(1, sizeof *role)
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

void role_free_memory(struct offer_role *role)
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
        role_free_memory(role);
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
