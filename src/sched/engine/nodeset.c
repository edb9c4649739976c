/* Computes node sets. A requirement is evaluated once for each distinct value of its key, not once
 * for each node. If it lists values that only one node has each, such as host names, those nodes
 * are looked up directly. */
#include "sched/engine/nodeset.h"

#include "base/core/bits.h"
#include "sched/engine/topology.h"

static const struct domain *domain_with(const struct topology *topology, const struct label *label)
{
    const struct map_slot *slot = map_find(&topology->by_value, MAP_KEY(label->value));
    return &topology->domains.at[slot ? slot->number : NO_DOMAIN];
}

static bool lists_lone_nodes(const struct topology *topology, const struct requirement *wanted)
{
    EACH (i, wanted->labels)
        if (domain_with(topology, wanted->labels[i])->node_count > 1)
            return false;
    return wanted->test == TEST_IN;
}

static bool match_by_value(const struct cluster *cluster, const struct topology *topology,
                           const struct requirement *wanted, uint64_t *out)
{
    uint8_t *accepted = malloc(topology->domains.count);
    if (!accepted)
        return false;
    size_t accepted_count = 0;
    EACH_IN (i, &topology->domains) {
        accepted[i] = requirement_accepts(wanted, topology->domains.at[i].value);
        accepted_count += accepted[i];
    }
    for (size_t block = 0; block < cluster->block_count; block++) {
        uint64_t word = 0;
        if (accepted_count == topology->domains.count)
            word = UINT64_MAX;
        else
            for (size_t i = 0; i < BLOCK_NODES; i++)
                word |= (uint64_t)accepted[topology->domain_of[block * BLOCK_NODES + i]] << i;
        out[block] = word;
    }
    free(accepted);
    return true;
}

/* Writes the nodes that meet one requirement. The bits of vacant slots are left arbitrary. */
static bool match_requirement(struct cluster *cluster, const struct requirement *wanted,
                              uint64_t *out)
{
    const struct topology *topology = topology_get(cluster, wanted->key);
    if (!topology)
        return false;
    memset(out, 0, cluster->block_count * sizeof *out);
    if (topology->has_many_values) {
        for (node_id node = 0; node < cluster_slot_count(cluster); node++) {
            const struct node_def *def = cluster->nodes[node].def;
            if (def && requirement_holds(wanted, def->labels))
                bits_add(out, node);
        }
        return true;
    }
    if (!lists_lone_nodes(topology, wanted))
        return match_by_value(cluster, topology, wanted, out);
    EACH (i, wanted->labels) {
        const struct domain *domain = domain_with(topology, wanted->labels[i]);
        if (domain->node_count)
            bits_add(out, domain->link);
    }
    return true;
}

bool nodeset_compute(struct cluster *cluster, matcher wanted, uint64_t *out)
{
    size_t words = cluster->block_count;
    for (size_t w = 0; w < words; w++)
        out[w] = wanted ? 0 : cluster->present[w];
    uint64_t *all = malloc((2 * words + 1) * sizeof *all);
    if (!all)
        return false;
    uint64_t *one = all + words;
    bool ok = true;
    EACH (i, wanted) {
        for (size_t w = 0; w < words; w++)
            all[w] = cluster->present[w];
        /* Each key costs a topology, so the keys after the last node has failed are skipped. */
        uint64_t any_left = 1;
        for (size_t j = 0; ok && any_left && j < list_count(wanted[i]); j++) {
            ok = match_requirement(cluster, wanted[i][j], one);
            any_left = 0;
            for (size_t w = 0; ok && w < words; w++)
                any_left |= all[w] &= one[w];
        }
        for (size_t w = 0; w < words; w++)
            out[w] |= all[w];
    }
    free(all);
    return ok;
}

static const uint64_t *cache_set(struct cluster *cluster, const void *key, const uint64_t *set)
{
    if (memcmp(set, cluster->present, cluster->block_count * sizeof *set) == 0)
        set = cluster->present;
    return map_put(&cluster->cache.entries, key, set) ? set : NULL;
}

const uint64_t *nodeset_of(struct cluster *cluster, matcher wanted)
{
    static const char creator;
    if (!wanted)
        return cluster->present;
    const void *key = cache_key(&cluster->atoms, &creator, wanted);
    const uint64_t *known = map_get(&cluster->cache.entries, key);
    if (known || cluster->atoms.failed)
        return known;
    uint64_t *set = arena_array(&cluster->cache.arena, cluster->block_count, sizeof *set);
    return set && nodeset_compute(cluster, wanted, set) ? cache_set(cluster, key, set) : NULL;
}

const uint64_t *nodeset_of_all(struct cluster *cluster, const matcher *matchers)
{
    static const char creator;
    if (list_count(matchers) <= 1)
        return nodeset_of(cluster, matchers ? matchers[0] : NULL);
    const void *key = cache_key(&cluster->atoms, &creator, matchers);
    const uint64_t *known = map_get(&cluster->cache.entries, key);
    if (known || cluster->atoms.failed)
        return known;
    uint64_t *set = arena_array(&cluster->cache.arena, cluster->block_count, sizeof *set);
    if (!set)
        return NULL;
    EACH (i, matchers) {
        const uint64_t *part = nodeset_of(cluster, matchers[i]);
        if (!part)
            return NULL;
        for (size_t w = 0; w < cluster->block_count; w++)
            set[w] = i ? set[w] & part[w] : part[w];
    }
    return cache_set(cluster, key, set);
}
