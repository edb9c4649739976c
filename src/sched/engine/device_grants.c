/* Implements device_grants.h. */
#include "sched/engine/device_grants.h"

#include "sched/engine/device_inventory.h"
#include "sched/engine/undo.h"

#include <assert.h>

/* A change of pools can matter on any node, so all of them go into the journal. */
void apply_shared_pools(struct cluster *cluster, LIST(struct device_pool) pools)
{
    cluster->shared_pools = pools;
    cluster->node_changes++;
    cache_clear(&cluster->cache);
    for (node_id node = 0; node < cluster_slot_count(cluster); node++)
        if (cluster->nodes[node].def)
            node_touch(cluster, node);
}

stow_status cluster_set_shared_pools(struct cluster *cluster, LIST(struct device_pool) pools)
{
    if (pools == cluster->shared_pools)
        return STOW_OK;
    if (!undo_reserve(cluster, 1))
        return STOW_ENOMEM;
    undo_record(cluster, (struct undo){.kind = UNDO_SHARED_POOLS, .atom = cluster->shared_pools});
    apply_shared_pools(cluster, pools);
    return STOW_OK;
}

/* Returns the grant's entry, or else a vacant one, or else NULL. */
static struct claim_grant *entry_for(const struct named_claim *claim, const struct grant *grant)
{
    struct claim_grant *vacant = NULL;
    EACH_OF (struct claim_grant, entry, claim->grants.at, claim->grants.count) {
        if (entry->users && entry->grant == grant)
            return entry;
        vacant = vacant || entry->users ? vacant : entry;
    }
    return vacant;
}

bool device_grant_reserve(struct cluster *cluster, const struct grant *grant)
{
    struct named_claim *claim = map_get(&cluster->named_claims, grant->claim);
    if (!claim) {
        if (!map_reserve(&cluster->named_claims, 1) || !(claim = calloc(1, sizeof *claim)))
            return false;
        map_slot(&cluster->named_claims, MAP_KEY(grant->claim))->pointer = claim;
    }
    return entry_for(claim, grant) || vec_push(&claim->grants, (struct claim_grant){0});
}

static void add_user(struct cluster *cluster, struct named_claim *claim, const struct grant *grant,
                     int sign)
{
    struct claim_grant *entry = entry_for(claim, grant);
    entry->grant = grant;
    entry->users += (size_t)sign;
    cluster->grant_changes++;
    if (entry->users != (sign > 0))
        return;
    node_id node = device_allocation_node(cluster, grant->devices);
    if (node != NO_NODE)
        node_touch(cluster, node);
    if (cluster->cache.devices)
        device_inventories_account(cluster->cache.devices, grant->devices, node, sign);
}

void device_grant_account(struct cluster *cluster, const struct grant *grant, node_id node,
                          int sign)
{
    if (grant->claim) {
        struct named_claim *claim = map_get(&cluster->named_claims, grant->claim);
        claim->task_count += (size_t)sign;
        add_user(cluster, claim, grant, sign);
    } else if (cluster->cache.devices) {
        device_inventories_account(cluster->cache.devices, grant->devices, node, sign);
    }
}

void apply_pin(struct cluster *cluster, const char *claim, const struct grant *grant)
{
    struct named_claim *named = map_get(&cluster->named_claims, claim);
    if (named->pinned)
        add_user(cluster, named, named->pinned, -1);
    if (grant)
        add_user(cluster, named, grant, 1);
    named->pinned = grant;
    /* Whoever waits for a change watches the journal, even if the claim is on no node. */
    if (cluster->block_count)
        node_touch(cluster, 0);
}

stow_status device_claim_pin(struct cluster *cluster, const char *claim, const struct grant *grant)
{
    assert(!grant || (grant->claim == claim && grant->devices));
    const struct named_claim *named = map_get(&cluster->named_claims, claim);
    const struct grant *old = named ? named->pinned : NULL;
    if (old == grant)
        return STOW_OK;
    if (!undo_reserve(cluster, 1) || (grant && !device_grant_reserve(cluster, grant)))
        return STOW_ENOMEM;
    undo_record(cluster, old ? (struct undo){.kind = UNDO_PIN, .atom = old}
                             : (struct undo){.kind = UNDO_UNPINNED, .atom = claim});
    apply_pin(cluster, claim, grant);
    return STOW_OK;
}

const struct grant *device_claim_find(const struct cluster *cluster, const char *claim,
                                      size_t *task_count)
{
    const struct named_claim *named = map_get(&cluster->named_claims, claim);
    if (task_count)
        *task_count = named ? named->task_count : 0;
    if (!named || named->pinned)
        return named ? named->pinned : NULL;
    EACH_OF (const struct claim_grant, entry, named->grants.at, named->grants.count)
        if (entry->users)
            return entry->grant;
    return NULL;
}

static void named_claim_free(struct named_claim *claim)
{
    vec_free(&claim->grants);
    free(claim);
}

void device_grants_collect(struct cluster *cluster)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&cluster->named_claims, &cursor));) {
        struct named_claim *claim = slot->pointer;
        atom_mark(claim->pinned); /* the tasks mark the other grants */
        if (claim->pinned || claim->task_count)
            continue;
        named_claim_free(claim);
        map_remove(&cluster->named_claims, slot->key);
        cursor--; /* another key may have moved into this slot */
    }
    atom_mark(cluster->shared_pools);
}

void device_grants_free(struct cluster *cluster)
{
    struct named_claim *claim;
    for (size_t cursor = 0; (claim = map_next_pointer(&cluster->named_claims, &cursor));)
        named_claim_free(claim);
    map_free(&cluster->named_claims);
}
