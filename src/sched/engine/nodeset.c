/* Computes node sets. A requirement is evaluated once for each distinct value of its key, not once
 * for each node. If it lists values that only one node has each, such as host names, those nodes
 * are looked up directly. */
#include "sched/engine/nodeset.h"

#include "base/core/bits.h"
#include "sched/engine/topology.h"

enum {
    /* A topology takes memory for every node, and a selector can name any number of keys. Once the
     * cluster has this many topologies, a requirement on a new key is evaluated node by node. */
    MAX_TOPOLOGIES = 256
};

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

/* Writes whether each domain meets the requirement. Listed values are looked up, since there may be
 * as many of them as domains. */
static void judge_domains(const struct topology *topology, const struct requirement *wanted,
                          uint8_t *accepted)
{
    if (wanted->test != TEST_IN && wanted->test != TEST_NOT_IN) {
        EACH_IN (i, &topology->domains)
            accepted[i] = requirement_accepts(wanted, topology->domains.at[i].value);
        return;
    }
    memset(accepted, wanted->test == TEST_NOT_IN, topology->domains.count);
    EACH (i, wanted->labels) {
        const struct domain *domain = domain_with(topology, wanted->labels[i]);
        if (domain->node_count)
            accepted[domain - topology->domains.at] = wanted->test == TEST_IN;
    }
}

static bool match_by_value(const struct cluster *cluster, const struct topology *topology,
                           const struct requirement *wanted, uint64_t *out)
{
    uint8_t *accepted = malloc(topology->domains.count);
    if (!accepted)
        return false;
    judge_domains(topology, wanted, accepted);
    size_t accepted_count = 0;
    EACH_IN (i, &topology->domains)
        accepted_count += accepted[i];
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

static void match_by_node(const struct cluster *cluster, const struct requirement *wanted,
                          const uint64_t *candidates, uint64_t *out)
{
    for (size_t block = 0; block < cluster->block_count; block++)
        EACH_BIT (i, candidates[block])
            if (requirement_holds(wanted, cluster->nodes[block * BLOCK_NODES + i].def->labels))
                out[block] |= BIT(i);
}

/* Writes which of `candidates` meet one requirement. The other bits are left arbitrary. */
static bool match_requirement(struct cluster *cluster, const struct requirement *wanted,
                              const uint64_t *candidates, uint64_t *out)
{
    const struct topology *topology = map_get(&cluster->topologies, wanted->key);
    if (!topology && cluster->topologies.count < MAX_TOPOLOGIES &&
        !(topology = topology_get(cluster, wanted->key)))
        return false;
    memset(out, 0, cluster->block_count * sizeof *out);
    if (!topology || topology->has_many_values) {
        match_by_node(cluster, wanted, candidates, out);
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
            ok = match_requirement(cluster, wanted[i][j], all, one);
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

struct cached_set {
    struct cached_set *older;
    /* The set has the nodes that meet `wanted` and all of `matchers`. */
    matcher wanted;
    const matcher *matchers;
    bool stands_for_all; /* nodeset_of() returns `cluster->present` in its place */
    uint64_t nodes[];
};

static struct cached_set *set_create(struct cluster *cluster)
{
    return arena_array(&cluster->cache.arena, 1,
                       sizeof(struct cached_set) + cluster->block_count * sizeof(uint64_t));
}

static void keep_set(struct cache *cache, struct cached_set *set, void **entry)
{
    set->older = cache->newest_set;
    *entry = cache->newest_set = set;
}

const uint64_t *nodeset_of(struct cluster *cluster, matcher wanted)
{
    static const char creator;
    if (!wanted)
        return cluster->present;
    void **entry = cache_entry(&cluster->cache, (struct cache_key){&creator, {wanted}});
    if (!entry || cluster->atoms.failed)
        return NULL;
    struct cached_set *set = *entry;
    if (!set) {
        if (!(set = set_create(cluster)) || !nodeset_compute(cluster, wanted, set->nodes))
            return NULL;
        set->wanted = wanted;
        set->stands_for_all =
            memcmp(set->nodes, cluster->present, cluster->block_count * sizeof *set->nodes) == 0;
        keep_set(&cluster->cache, set, entry);
    }
    return set->stands_for_all ? cluster->present : set->nodes;
}

const uint64_t *nodeset_of_all(struct cluster *cluster, const matcher *matchers)
{
    static const char creator;
    if (!matchers)
        return cluster->present;
    void **entry = cache_entry(&cluster->cache, (struct cache_key){&creator, {matchers}});
    if (!entry || cluster->atoms.failed)
        return NULL;
    struct cached_set *set = *entry;
    if (set || !(set = set_create(cluster)))
        return set ? set->nodes : NULL;
    EACH (i, matchers) {
        const uint64_t *part = nodeset_of(cluster, matchers[i]);
        if (!part)
            return NULL;
        for (size_t w = 0; w < cluster->block_count; w++)
            set->nodes[w] = i ? set->nodes[w] & part[w] : part[w];
    }
    set->matchers = matchers;
    keep_set(&cluster->cache, set, entry);
    return set->nodes;
}

bool nodesets_update_node(struct cluster *cluster, node_id node)
{
    const struct node_def *def = cluster->nodes[node].def;
    bool holds = true;
    for (struct cached_set *set = cluster->cache.newest_set; set; set = set->older) {
        bool is_member = def && matcher_matches(set->wanted, def->labels);
        EACH (i, set->matchers)
            is_member = is_member && matcher_matches(set->matchers[i], def->labels);
        (is_member ? bits_add : bits_remove)(set->nodes, node);
        if (def && !is_member && set->stands_for_all)
            holds = set->stands_for_all = false;
        cluster->cache.unused_updates++;
    }
    return holds;
}
