/* Implements new_devices.h.
 *
 * A copy must not satisfy a selector that names the model's own hardware. So each attribute that
 * identifies a device, its node or its clique gets a made-up value. Values that were equal on the
 * model stay equal, which keeps constraints such as "partitions of one GPU" as they were. All new
 * nodes of a type share their pools, since no constraint compares the devices of two nodes. */
#include "kube/whatif/new_devices.h"

#include "kube/translate/device_pools.h"
#include "kube/translate/translate.h"

#include <ctype.h>

static bool has_name_of_identity(const char *attribute)
{
    static const char *const endings[] = {
        "uuid",     "guid", "serial", "serialnumber", "clique",    "cliqueid", "hostname",
        "nodename", "/mac", "/ip",    "macaddress",   "ipaddress", "/ipv4",    "/ipv6"};
    struct text lower = {0};
    text_add(&lower, "%s", attribute);
    EACH_IN (i, &lower)
        lower.at[i] = (char)tolower((unsigned char)lower.at[i]);
    bool has = false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        has |= text_ends(text_view(&lower), endings[i]);
    vec_free(&lower);
    return has;
}

/* Returns whether no two devices of the cluster have the same value. That shows nothing unless
 * several nodes have such devices, and several each. */
static bool differs_on_every_device(struct kube *kube, const char *attribute)
{
    struct map values = {0};
    size_t nodes = 0;
    bool differs = true;
    const struct cluster *cluster = kube->cluster;
    for (node_id node = 0; differs && node < cluster_slot_count(cluster); node++) {
        const struct node_def *def = cluster->nodes[node].def;
        if (!def)
            continue;
        LIST(struct device_pool) own = device_pools_of_node(kube, def->name);
        size_t before = values.count;
        EACH (p, own) {
            EACH (i, own[p]->devices) {
                const void *value = labels_value(own[p]->devices[i]->attributes, attribute);
                differs &= !value || !must_slot(&values, value)->number++;
            }
        }
        nodes += values.count > before;
    }
    differs &= nodes > 1 && values.count >= 2 * nodes;
    map_free(&values);
    return differs;
}

struct copier {
    struct new_devices *known;
    struct kube *kube;
    const char *model;
    struct map numbers; /* a value that is replaced -> the number in its replacement */
};

static bool is_identity(struct copier *c, const struct dra_attribute *attribute)
{
    if (attribute->type != DRA_STRING || !*attribute->text)
        return false;
    struct map_slot *slot = must_slot(&c->known->unique_attributes, attribute->name);
    if (!slot->number)
        slot->number = 1 + (has_name_of_identity(attribute->name) ||
                            differs_on_every_device(c->kube, attribute->name));
    return slot->number > 1 || attribute->text == c->model;
}

static const struct dra_device *copy_device(struct copier *c, const struct dra_device *source)
{
    struct atoms *atoms = c->kube->atoms;
    size_t begin = list_begin(atoms);
    EACH (i, source->attributes) {
        struct dra_attribute attribute = *source->attributes[i];
        if (is_identity(c, &attribute)) {
            struct map_slot *slot = must_slot(&c->numbers, attribute.text);
            slot->number = slot->number ? slot->number : (int64_t)c->numbers.count;
            attribute.text = atom_format(atoms, "new-%lld", (long long)slot->number);
        }
        list_add(atoms, ATOM_OF(atoms, struct dra_attribute, &attribute));
    }
    struct dra_device device = *source;
    device.attributes = list_end(atoms, begin);
    return ATOM_OF(atoms, struct dra_device, &device);
}

static const struct device_pool *copy_pool(struct copier *c, const char *name)
{
    struct kube *kube = c->kube;
    LIST(char) keys = map_get(&kube->translate->devices.slices_by_pool, name);
    struct resource_slice *slices = must_array(list_count(keys), struct resource_slice);
    EACH (s, keys) {
        slices[s] = *(struct resource_slice *)store_get(&kube->store, KIND_RESOURCE_SLICE, keys[s]);
        slices[s].pool = atom_format(kube->atoms, "a copy of %s", slices[s].pool);
        size_t begin = list_begin(kube->atoms);
        EACH (i, slices[s].devices)
            list_add(kube->atoms, copy_device(c, slices[s].devices[i]));
        slices[s].devices = list_end(kube->atoms, begin);
    }
    const struct device_pool *pool = device_pool_make_up(kube, slices, list_count(keys));
    free(slices);
    return pool;
}

LIST(struct device_pool) new_devices_like(struct new_devices *known, struct kube *kube,
                                          const char *node)
{
    LIST(char) names = map_get(&kube->translate->devices.pools_by_node, node);
    if (!names || map_get(&known->pools, node))
        return map_get(&known->pools, node);
    struct copier c = {known, kube, node};
    size_t begin = list_begin(kube->atoms);
    EACH (i, names)
        list_add(kube->atoms, copy_pool(&c, names[i]));
    LIST(struct device_pool) pools = list_end(kube->atoms, begin);
    must_have_memory(map_put(&known->pools, node, pools));
    map_free(&c.numbers);
    return pools;
}

static const struct device_pool *stated_pool(struct kube *kube, const struct stated_devices *stated,
                                             const char *name)
{
    struct atoms *atoms = kube->atoms;
    size_t begin = list_begin(atoms);
    for (int64_t i = 0; i < stated->count; i++)
        list_add(atoms,
                 ATOM(atoms, struct dra_device, atom_format(atoms, "device-%lld", (long long)i),
                      stated->attributes, stated->capacities, .node = name));
    struct resource_slice slice = {
        {{name, .kind = KIND_RESOURCE_SLICE}}, stated->driver,  name, name,
        .devices = list_end(atoms, begin),     .slice_count = 1};
    return device_pool_make_up(kube, &slice, 1);
}

LIST(struct device_pool) new_devices_stated(struct new_devices *known, struct kube *kube,
                                            LIST(struct stated_devices) stated)
{
    if (!stated || map_get(&known->pools, stated))
        return map_get(&known->pools, stated);
    size_t begin = list_begin(kube->atoms);
    EACH (i, stated)
        list_add(kube->atoms,
                 stated_pool(kube, stated[i],
                             atom_format(kube->atoms, "stated %zu.%zu", known->pools.count, i)));
    LIST(struct device_pool) pools = list_end(kube->atoms, begin);
    must_have_memory(map_put(&known->pools, stated, pools));
    return pools;
}

void new_devices_free(struct new_devices *known)
{
    map_free(&known->pools);
    map_free(&known->unique_attributes);
}
