/* Creates and frees clients, and keeps the sets that tell which clients an agent could be offered
 * to. */
#include "lib/mesos/state.h"

enum {
    MAX_CLIENTS = 1 << 24
};

struct offer_client *client_find(const struct offer_framework *framework, const char *role)
{
    EACH_IN (i, &framework->clients)
        if (framework->clients.at[i]->role->name == role)
            return framework->clients.at[i];
    return NULL;
}

static bool reserve_for_client(stow_allocator *a, struct offer_framework *framework,
                               struct offer_role *role)
{
    size_t count = a->slots.count + 1;
    for (size_t i = 0; i < CLIENT_CLASS_COUNT; i++)
        if (!client_set_reserve(&a->classes[i], (uint32_t)a->slots.count))
            return false;
    return count < MAX_CLIENTS && vec_reserve(&a->slots, count) && vec_reserve(&a->ranks, count) &&
           vec_reserve(&a->vacant_slots, count) &&
           vec_reserve(&framework->clients, framework->clients.count + 1) &&
           vec_reserve(&role->clients, role->clients.count + 1);
}

struct offer_client *client_ensure(stow_allocator *a, struct offer_framework *framework,
                                   const char *name)
{
    struct offer_client *client = client_find(framework, name);
    struct offer_role *role = client ? NULL : role_ensure(a, name);
    if (!role)
        return client;
    client = reserve_for_client(a, framework, role) ? malloc(sizeof *client) : NULL;
    struct job *job =
        client ? job_create(&a->tree, framework->id, (struct job_def){role->client_queue}) : NULL;
    if (!job) {
        free(client);
        role_free_if_unused(a, role);
        return NULL;
    }
    job->context = client;
    job->progress.is_admitted = true;
    if (!a->vacant_slots.count) {
        vec_put(&a->vacant_slots, (uint32_t)a->slots.count);
        vec_put(&a->slots, (struct client_slot){0});
        a->ranks.count++;
    }
    *client = (struct offer_client){job,
                                    framework,
                                    role,
                                    a->vacant_slots.at[--a->vacant_slots.count],
                                    .serial = ++a->event_clock,
                                    .index_in_role = role->clients.count};
    a->slots.at[client->slot].client = client;
    a->ranks.at[client->slot] = (struct client_rank){0, role, client};
    vec_put(&role->clients, client);
    vec_put(&framework->clients, client);
    a->are_names_stale = true;
    return client;
}

static void set_class(stow_allocator *a, const struct offer_client *client, enum client_class class,
                      bool is_in)
{
    a->class_sizes[class] += (size_t)is_in - bits_has(a->classes[class].at, client->slot);
    (is_in ? bits_add : bits_remove)(a->classes[class].at, client->slot);
}

/* Returns whether the client is blocked in the sense of hierarchical DRF: for each alternative of
 * its minimum, the cluster has run out of some resource. */
static bool is_blocked(const stow_allocator *a, const struct offer_client *client)
{
    if (a->options.role_sorter != STOW_SORT_HIERARCHICAL_DRF)
        return false;
    EACH (i, client->minimum) {
        bool is_possible = true;
        EACH_AMOUNT (j, client->minimum[i]) {
            struct amount least = client->minimum[i][j];
            is_possible &= !least.value || a->unallocated[least.resource] ||
                           !a->cluster->resources.at[least.resource]->total_capacity;
        }
        if (is_possible)
            return false;
    }
    return client->minimum;
}

void client_classify(stow_allocator *a, struct offer_client *client)
{
    bool is_active =
        client->is_subscribed && !client->is_suppressed && client->framework->is_active;
    bool is_eligible = is_active && !(client->role->is_at_limit && !client->has_own_minimum) &&
                       !is_blocked(a, client);
    size_t change = (size_t)is_active - client->is_active;
    client->is_active = is_active;
    client->role->active_clients += change;
    for (struct offer_role *role = client->role; role; role = role->parent)
        role->active_clients_below += change;
    set_class(a, client, CLIENTS_ACTIVE, is_active);
    set_class(a, client, CLIENTS_ELIGIBLE, is_eligible);
    set_class(a, client, CLIENTS_FOR_GPUS,
              is_active && client->framework->capabilities & STOW_FRAMEWORK_GPUS);
    set_class(a, client, CLIENTS_FOR_REVOCABLE,
              is_active && client->framework->capabilities & STOW_FRAMEWORK_REVOCABLE);
    set_class(a, client, CLIENTS_WITH_MINIMUM, is_active && client->has_own_minimum);
    if (client->job->always_has_work != is_eligible) {
        client->job->always_has_work = is_eligible;
        job_wake(client->job);
    }
}

void client_update_rank(void *allocator, const struct job *job)
{
    const struct offer_client *client = job->context;
    if (client)
        ((stow_allocator *)allocator)->ranks.at[client->slot].key =
            (wide)rank_of(job->entity.share) << 64 | tie_break(&job->entity);
}

void client_free_if_unused(stow_allocator *a, struct offer_client *client)
{
    if (client->is_subscribed || client->allocation_count)
        return;
    struct offer_framework *framework = client->framework;
    struct offer_role *role = client->role;
    filters_remove_of_client(a, client);
    EACH_IN (i, &framework->clients)
        if (framework->clients.at[i] == client)
            framework->clients.at[i] = framework->clients.at[--framework->clients.count];
    struct offer_client *last = role->clients.at[--role->clients.count];
    role->clients.at[last->index_in_role = client->index_in_role] = last;
    a->slots.at[client->slot].client = NULL;
    vec_put(&a->vacant_slots, client->slot);
    job_free(client->job);
    vec_free(&client->agents);
    free(client);
    role_free_if_unused(a, role);
}
