/* The public calls on hosts and their offers. */
#include "lib/aurora/state.h"

#include <string.h>

stow_status aurora_find_host(stow_aurora *a, const char *name, node_id *out, stow_error *err)
{
    *out = node_find(a->cluster, atom_text(a->atoms, name));
    return *out == NO_NODE ? error_set(err, STOW_ENOENT, "there is no host %.200s",
                                       name ? name : "with no name")
                           : STOW_OK;
}

/* Grows the arrays of hosts, in whole node blocks, to hold one more host. */
static bool reserve_for_host(stow_aurora *a)
{
    size_t blocks = a->cluster->node_count / BLOCK_NODES + 1;
    if (!vec_reserve(&a->offered, blocks) || !vec_reserve(&a->hosts, blocks * BLOCK_NODES))
        return false;
    while (a->offered.count < blocks)
        vec_put(&a->offered, 0);
    while (a->hosts.count < blocks * BLOCK_NODES)
        vec_put(&a->hosts, (struct aurora_host){0});
    return true;
}

static stow_status put_host(stow_aurora *a, const stow_aurora_host *host, stow_error *err)
{
    if (host->size != sizeof *host || !host->name || host->mode > STOW_AURORA_MODE_DRAINED)
        return error_set(
            err, STOW_EINVAL,
            "a host needs a name, a known mode, and sizeof(stow_aurora_host) as its size");
    struct atoms *atoms = a->atoms;
    size_t begin = list_begin(atoms);
    for (const stow_label *label = host->attributes; label && label->key; label++)
        list_add_once(atoms, begin,
                      label_make(atoms, atom_text(atoms, label->key),
                                 atom_text(atoms, label->value ? label->value : "")));
    label_list attributes = list_end(atoms, begin);
    const struct node_def *def =
        ATOM(atoms, struct node_def, atom_text(atoms, host->name), attributes);
    if (atoms->failed || !reserve_for_host(a))
        return STOW_ENOMEM;
    node_id node;
    stow_status status = node_put(a->cluster, def, &node);
    if (status != STOW_OK)
        return status == STOW_ERANGE ? error_set(err, status, "there are too many hosts") : status;
    a->hosts.at[node].mode = (uint8_t)host->mode;
    node_touch(a->cluster, node);

    /* Hosts have few attributes, so index all of them now. The first attempt then need not wait for
     * it. */
    topology_get(a->cluster, a->dedicated);
    EACH (i, attributes)
        topology_get(a->cluster, attributes[i]->key);
    return STOW_OK;
}

stow_status stow_aurora_host_put(stow_aurora *a, const stow_aurora_host *host, stow_error *err)
{
    return aurora_leave(a, put_host(aurora_enter(a), host, err), err);
}

void aurora_drop_offer(stow_aurora *a, node_id host)
{
    memset(a->hosts.at[host].offer, 0, sizeof a->hosts.at[host].offer);
    bits_remove(a->offered.at, host);
}

static stow_status remove_host(stow_aurora *a, const char *name, stow_error *err)
{
    node_id node;
    TRY(aurora_find_host(a, name, &node, err));
    stow_status status = node_remove(a->cluster, node);
    if (status != STOW_OK)
        return status == STOW_EBUSY
                   ? error_set(err, status, "the host %.200s still has tasks", name)
                   : status;
    aurora_drop_offer(a, node);
    aurora_end_reservation_of_host(a, node);
    return STOW_OK;
}

stow_status stow_aurora_host_remove(stow_aurora *a, const char *name, stow_error *err)
{
    return aurora_leave(a, remove_host(aurora_enter(a), name, err), err);
}

static stow_status put_offer(stow_aurora *a, const char *name, const stow_aurora_offer *offer,
                             stow_error *err)
{
    node_id node;
    int64_t plain[DIMENSION_COUNT], revocable[DIMENSION_COUNT];
    TRY(aurora_find_host(a, name, &node, err));
    if (offer && (!aurora_read_resources(&offer->resources, plain) ||
                  !aurora_read_resources(
                      &(stow_aurora_resources){offer->revocable_cpu_milli, offer->revocable_ram_mb},
                      revocable)))
        return error_set(err, STOW_EINVAL,
                         "the offer on %.200s has an amount that is not from 0 to 2^40", name);
    aurora_drop_offer(a, node);
    if (offer) {
        plain[DIMENSION_REVOCABLE_CPU] = revocable[DIMENSION_CPU];
        plain[DIMENSION_REVOCABLE_RAM] = revocable[DIMENSION_RAM];
        memcpy(a->hosts.at[node].offer, plain, sizeof plain);
        bits_add(a->offered.at, node);
    }
    node_touch(a->cluster, node);
    return STOW_OK;
}

stow_status stow_aurora_offer_put(stow_aurora *a, const char *host, const stow_aurora_offer *offer,
                                  stow_error *err)
{
    return aurora_leave(a, put_offer(aurora_enter(a), host, offer, err), err);
}
