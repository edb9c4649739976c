/* Reads pools and instance types from the labels that the frontend names. */
#include "whatif/questions/pools.h"

#include "sched/engine/device_model.h"

static const char *first_value(label_list labels, LIST(char) keys)
{
    EACH (i, keys) {
        const char *value = labels_value(labels, keys[i]);
        if (value && *value)
            return value;
    }
    return NULL;
}

static struct node_identity identify(const struct simulation *sim, label_list labels)
{
    struct node_identity identity = {first_value(labels, sim->pool_keys),
                                     first_value(labels, sim->instance_type_keys),
                                     labels_value(labels, sim->zone_key)};
    if (!identity.pool && sim->control_plane_key && labels_value(labels, sim->control_plane_key))
        identity.pool = atom_text(sim->atoms, "control-plane");
    return identity;
}

struct node_identity node_identify(const struct simulation *sim, node_id node)
{
    return identify(sim, sim->cluster->nodes[node].def->labels);
}

const char *node_pool_name(const struct simulation *sim, node_id node)
{
    return labels_pool_name(sim, sim->cluster->nodes[node].def->labels);
}

const char *labels_pool_name(const struct simulation *sim, label_list labels)
{
    struct node_identity identity = identify(sim, labels);
    return identity.pool            ? identity.pool
           : identity.instance_type ? identity.instance_type
                                    : atom_text(sim->atoms, NO_POOL);
}

struct node_identity node_type_identify(const struct simulation *sim, const struct node_type *type)
{
    struct node_identity stated = identify(sim, type->labels);
    const struct node_def *model = node_type_model(sim, type);
    struct node_identity copied = identify(sim, model ? model->labels : NULL);
    return (struct node_identity){stated.pool ? stated.pool : copied.pool,
                                  stated.instance_type || type->resources || type->has_devices
                                      ? stated.instance_type
                                      : copied.instance_type};
}

/* Returns a sum that is equal for nodes with as many devices of each size. */
static uintptr_t sum_of_devices(const struct node_def *node)
{
    uintptr_t sum = 0;
    EACH (p, node->device_pools)
        EACH (i, node->device_pools[p]->devices)
            sum += 1 + (uintptr_t)node->device_pools[p]->devices[i]->capacities;
    return sum;
}

/* Returns whether `other` could stand in for `model`: it has about the same capacity, such devices,
 * and every label key of the model. Nodes of one instance type differ by a few pages of memory. */
static bool is_like(const struct cluster *cluster, node_id other, node_id model)
{
    enum {
        TOLERATED_PART = 16
    };
    EACH_IN (r, &cluster->resources) {
        const int64_t *capacity = cluster->resources.at[r]->capacity;
        if (llabs(capacity[other] - capacity[model]) > capacity[model] / TOLERATED_PART)
            return false;
    }
    label_list labels = cluster->nodes[model].def->labels;
    EACH (i, labels)
        if (*labels[i]->key && !labels_value(cluster->nodes[other].def->labels, labels[i]->key))
            return false;
    return sum_of_devices(cluster->nodes[other].def) == sum_of_devices(cluster->nodes[model].def);
}

bool node_type_is_identified(const struct simulation *sim, const struct node_type *type)
{
    if (type->like == NO_NODE)
        return false;
    struct node_identity own = node_identify(sim, type->like);
    if (!own.pool && (!own.instance_type || type->resources || type->has_devices))
        return false;
    EACH_NODE (node, sim->cluster) {
        struct node_identity other = node_identify(sim, node);
        if (other.pool == own.pool && other.instance_type == own.instance_type &&
            !is_like(sim->cluster, node, type->like))
            return false;
    }
    return true;
}

static const char *both_names(struct simulation *sim, struct node_identity identity)
{
    return identity.pool && identity.instance_type
               ? atom_format(sim->atoms, "%s/%s", identity.pool, identity.instance_type)
               : NULL;
}

stow_status pools_find_node(struct simulation *sim, const char *typed, node_id *out,
                            stow_error *err)
{
    struct node_identity first = {0};
    *out = NO_NODE;
    EACH_NODE (node, sim->cluster) {
        struct node_identity own = node_identify(sim, node);
        if (!text_is(own.pool, typed) && !text_is(own.instance_type, typed) &&
            !(strchr(typed, '/') && text_is(both_names(sim, own), typed)))
            continue;
        if (*out == NO_NODE) {
            *out = node;
            first = own;
        }
        bool is_same = own.pool == first.pool && own.instance_type == first.instance_type;
        if (is_same && is_like(sim->cluster, node, *out) && is_like(sim->cluster, *out, node))
            continue;
        bool has_names = !is_same && both_names(sim, first) && both_names(sim, own);
        return error_set(err, STOW_EINVAL,
                         "the nodes of %s are not all alike; choose one, such as %s or %s", typed,
                         has_names ? both_names(sim, first) : sim->ops->node_name(sim, *out),
                         has_names ? both_names(sim, own) : sim->ops->node_name(sim, node));
    }
    return *out == NO_NODE ? STOW_ENOENT : STOW_OK;
}
