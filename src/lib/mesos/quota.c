/* The quotas of top-level roles: their guarantees and limits, and what counts against them. */
#include "lib/mesos/state.h"

#include <string.h>

bool role_track_resources(stow_allocator *a, struct offer_role *top)
{
    if (!vec_reserve(&top->consumed, a->cluster->resources.count))
        return false;
    while (top->consumed.count < a->cluster->resources.count)
        vec_put(&top->consumed, 0);
    return true;
}

/* Adds the unmet part of the role's guarantee to the required headroom, or subtracts it. */
static void count_unmet(stow_allocator *a, const struct offer_role *top, int sign)
{
    EACH_AMOUNT (i, top->guarantee) {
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
    EACH_AMOUNT (i, least)
        if (least[i].value > 0 && least[i].value > role_headroom(top, least[i].resource))
            return false;
    return true;
}

void role_update_at_limit(stow_allocator *a, struct offer_role *top)
{
    bool is_at_limit = top->limit && a->minimum;
    for (size_t i = 0; is_at_limit && i < list_count(a->minimum); i++)
        is_at_limit = !leaves_room_for(top, a->minimum[i]);
    if (is_at_limit == top->is_at_limit)
        return;
    top->is_at_limit = is_at_limit;
    EACH_IN (i, &top->clients)
        client_classify(a, top->clients.at[i]);
}

static stow_status check_quota(const stow_allocator *a, const char *name,
                               const struct amount *guarantee, const struct amount *limit,
                               stow_error *err)
{
    if (strchr(name, '/') || strcmp(name, "*") == 0)
        return error_set(
            err, STOW_EINVAL,
            "the role %.200s cannot have a quota: only top-level roles other than \"*\" can", name);
    EACH_AMOUNT (i, guarantee) {
        const char *resource = a->cluster->resources.at[guarantee[i].resource]->name;
        if (guarantee[i].value >
            role_headroom(&(struct offer_role){.limit = limit}, guarantee[i].resource))
            return error_set(err, STOW_EINVAL,
                             "the role %.200s: its guarantee of %.200s is above its limit", name,
                             resource);
        if (a->guaranteed_sums[guarantee[i].resource] > INT64_MAX / 2)
            return error_set(err, STOW_ERANGE, "the total guarantee of %.200s would overflow",
                             resource);
    }
    return STOW_OK;
}

/* Adds the role's quota to the allocator's totals, or subtracts it. */
static void count_quota(stow_allocator *a, struct offer_role *role, int sign)
{
    count_unmet(a, role, sign);
    EACH_AMOUNT (i, role->guarantee)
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
