/* Filter: each unbound claim needs a volume that the node can use. A claim takes the smallest such
 * free volume, or else has a volume provisioned. The chosen volumes become the task's grants.
 *
 * Taking a volume changes the result on every node that can use it, so these task classes need a
 * full scan for every choice. An index from each node to its usable volumes keeps that scan
 * linear.
 *
 * Score: rates the share of those volumes, or of the node's free storage, that the claims take. */
#include "sched/engine/nodeset.h"
#include "sched/plugins/plugins.h"

/* Remembers the first volume of a set that is still free. Volumes are taken smallest first, so the
 * taken volumes collect at the front. */
struct volume_cursor {
    const struct free_volume_set *set;
    size_t first_free;
    uint64_t as_of; /* the cluster's `grant_changes` when `first_free` was computed */
};

/* A link in the list of the sets of volumes that one node can use. */
struct cursor_link {
    struct volume_cursor *cursor;
    const struct cursor_link *next;
};

struct prepared_claim {
    const struct unbound_claim *def;
    const struct cursor_link **sets_at; /* indexed by node; NULL if no volume is free */
    const uint64_t *can_provision, *has_capacity;
    /* The volume that the last call of match_claims() chose, if any, and its set. */
    const struct free_volume_set *set;
    const struct free_volume *volume;
    const int64_t *room_at; /* only for the score: the free bytes by node, or NULL */
};

struct binding {
    size_t count;
    struct prepared_claim *claims;
};

/* Returns whether no bound task has the volume, and none of the first `solved` claims has taken
 * it. */
static bool is_free(const struct cluster *cluster, const struct binding *binding, size_t solved,
                    const struct free_volume *volume)
{
    for (size_t i = 0; i < solved; i++)
        if (binding->claims[i].volume && binding->claims[i].volume->name == volume->name)
            return false;
    return !grant_find(cluster, volume->name);
}

static bool is_smaller(const struct free_volume *a, const struct free_volume *b)
{
    return a->size != b->size ? a->size < b->size : strcmp(a->name, b->name) < 0;
}

static size_t first_free(const struct cluster *cluster, struct volume_cursor *cursor)
{
    LIST(struct free_volume) volumes = cursor->set->volumes;
    if (cursor->as_of == cluster->grant_changes)
        return cursor->first_free;
    cursor->as_of = cluster->grant_changes;
    cursor->first_free = 0;
    while (cursor->first_free < list_count(volumes) &&
           grant_find(cluster, volumes[cursor->first_free]->name))
        cursor->first_free++;
    return cursor->first_free;
}

static void pick_volume(const struct cluster *cluster, const struct binding *binding, size_t index,
                        node_id node)
{
    struct prepared_claim *claim = &binding->claims[index];
    const struct cursor_link *link = claim->sets_at ? claim->sets_at[node] : NULL;
    for (; link; link = link->next) {
        const struct free_volume_set *set = link->cursor->set;
        for (size_t i = first_free(cluster, link->cursor); i < list_count(set->volumes); i++) {
            const struct free_volume *volume = set->volumes[i];
            if (claim->volume && !is_smaller(volume, claim->volume))
                break;
            if (is_free(cluster, binding, index, volume)) {
                claim->volume = volume;
                claim->set = set;
            }
        }
    }
}

/* Finds a volume on `node` for every claim. Returns REASON_NONE, or why that is not possible. */
static enum reason match_claims(const struct cluster *cluster, const struct binding *binding,
                                node_id node)
{
    enum reason first_failure = REASON_NONE;
    for (size_t i = 0; i < binding->count; i++) {
        struct prepared_claim *claim = &binding->claims[i];
        claim->volume = NULL;
        const struct grant *granted = grant_find(cluster, claim->def->name);
        matcher usable_on = granted ? granted->usable_on : claim->def->selected_node;
        if (usable_on && !matcher_matches(usable_on, cluster->nodes[node].def->labels))
            return REASON_NO_VOLUME;
        if (granted)
            continue;
        pick_volume(cluster, binding, i, node);
        if (claim->volume || first_failure != REASON_NONE)
            continue;
        if (!bits_has(claim->can_provision, node))
            first_failure = REASON_NO_VOLUME;
        else if (!bits_has(claim->has_capacity, node))
            first_failure = REASON_NO_STORAGE;
    }
    return first_failure;
}

/* Returns whether every claim needs a new volume, and none is tied to a node yet. */
static bool only_provisions(const struct cluster *cluster, const struct binding *binding)
{
    EACH_OF (const struct prepared_claim, claim, binding->claims, binding->count)
        if (claim->sets_at || claim->def->selected_node || grant_find(cluster, claim->def->name))
            return false;
    return true;
}

/* Does what match_claims() does for a whole block, if only_provisions() holds. */
static uint64_t filter_by_provisioning(const struct filter *filter, size_t block_index,
                                       uint64_t candidates)
{
    const struct binding *binding = filter->state;
    uint64_t passing = candidates, no_volume = 0;
    EACH_OF (const struct prepared_claim, claim, binding->claims, binding->count) {
        no_volume |= passing & ~claim->can_provision[block_index];
        passing &= claim->can_provision[block_index] & claim->has_capacity[block_index];
    }
    return filter->reason == REASON_NO_VOLUME ? candidates & ~no_volume : passing | no_volume;
}

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t candidates)
{
    if (!block->listed && only_provisions(block->cluster, filter->state))
        return filter_by_provisioning(filter, block->first / BLOCK_NODES, candidates);
    EACH_BIT (lane, candidates)
        if (match_claims(block->cluster, filter->state, block_node(block, lane)) == filter->reason)
            candidates &= ~BIT(lane);
    return candidates;
}

/* Provisioning a volume uses up nothing that this filter reads. */
static bool limit_copies(const struct filter *filter, const struct cluster *cluster,
                         struct copy_limit *out)
{
    (void)out;
    return only_provisions(cluster, filter->state);
}

static void assign(const struct filter *filter, struct cluster *cluster, node_id node)
{
    struct atoms *atoms = &cluster->atoms;
    const struct binding *binding = filter->state;
    match_claims(cluster, binding, node);
    for (size_t i = 0; i < binding->count; i++) {
        const struct prepared_claim *claim = &binding->claims[i];
        const struct grant *grant = grant_find(cluster, claim->def->name);
        if (!grant && claim->volume) {
            grant = ATOM(atoms, struct grant, claim->def->name, claim->volume->name,
                         claim->set->usable_on);
        } else if (!grant && claim->def->is_shared) {
            grant = ATOM(atoms, struct grant, claim->def->name, NULL, claim->def->can_provision);
        } else if (!grant) {
            matcher here = matcher_of(atoms, require_value(atoms, atom_private(atoms, KEY_NAME),
                                                           cluster->nodes[node].def->name));
            grant = ATOM(atoms, struct grant, claim->def->name, NULL, here);
        }
        list_add(atoms, grant);
    }
}

static const struct cursor_link **index_volumes(struct preparation *p,
                                                LIST(struct free_volume_set) sets)
{
    struct cluster *cluster = p->cluster;
    void **entry = cache_entry(&cluster->cache, (struct cache_key){&volume_binding_plugin, {sets}});
    if (!entry || *entry)
        return entry ? *entry : NULL;
    reads_node_definitions(p);
    const struct cursor_link **sets_at =
        prepare_array(p, cluster_slot_count(cluster), sizeof(struct cursor_link *));
    uint64_t *usable_on = prepare_array(p, cluster->block_count, sizeof *usable_on);
    EACH (i, sets) {
        struct volume_cursor *cursor = prepare_array(p, 1, sizeof *cursor);
        if (!sets_at || !usable_on || !cursor ||
            !nodeset_compute(cluster, sets[i]->usable_on, usable_on))
            return NULL;
        cursor->set = sets[i];
        for (size_t block = 0; block < cluster->block_count; block++) {
            EACH_BIT (lane, usable_on[block]) {
                struct cursor_link *link = prepare_array(p, 1, sizeof *link);
                if (!link)
                    return NULL;
                *link = (struct cursor_link){cursor, sets_at[block * BLOCK_NODES + lane]};
                sets_at[block * BLOCK_NODES + lane] = link;
            }
        }
    }
    return *entry = sets_at;
}

/* Returns NULL if the task has no claims, or memory runs out. */
static struct binding *prepare_binding(struct preparation *p)
{
    LIST(struct unbound_claim) claims = p->clause;
    if (!claims)
        return NULL;
    struct binding *binding = prepare_array(p, 1, sizeof *binding);
    if (!binding ||
        !(binding->claims = prepare_array(p, list_count(claims), sizeof *binding->claims)))
        return NULL;
    binding->count = list_count(claims);
    EACH (i, claims) {
        struct prepared_claim *claim = &binding->claims[i];
        claim->def = claims[i];
        claim->can_provision = prepare_nodes(p, claims[i]->can_provision);
        claim->has_capacity = prepare_nodes(p, claims[i]->has_capacity);
        if (claims[i]->free_volumes)
            prepare_checked(p, claim->sets_at = index_volumes(p, claims[i]->free_volumes));
    }
    reads_everything(p);
    return binding;
}

static void prepare(struct preparation *p)
{
    const struct binding *binding = prepare_binding(p);
    if (!binding)
        return;
    struct filter filter = {.test = filter_nodes,
                            .limit_copies = limit_copies,
                            .state = binding,
                            .reports_with_previous = true,
                            .relative = true};
    filter.reason = REASON_NO_VOLUME;
    add_filter(p, filter);
    filter.reason = REASON_NO_STORAGE;
    filter.assign = assign;
    add_filter(p, filter);
}

const struct plugin volume_binding_plugin = {prepare};

/* Returns the bytes that the claim's storage has in all, or -1 if the claim is not scored. As
 * upstream, the new volumes count only on a node where no claim takes an existing one. */
static int64_t scored_capacity(const struct prepared_claim *claim, bool takes_volume, node_id node)
{
    if (takes_volume)
        return claim->volume ? claim->volume->size : -1;
    return claim->room_at ? claim->room_at[node] : -1;
}

/* Returns the mean of the scores of the storage classes. */
static int64_t score_node(const struct score *score, const struct cluster *cluster, node_id node)
{
    const struct binding *binding = score->state;
    const struct prepared_claim *claims = binding->claims;
    match_claims(cluster, binding, node);
    bool takes_volume = false;
    for (size_t i = 0; i < binding->count; i++)
        takes_volume |= claims[i].volume != NULL;
    int64_t sum = 0, classes = 0;
    for (size_t first = 0; first < binding->count; first++) {
        wide requested = 0, capacity = 0;
        size_t i = 0;
        if (scored_capacity(&claims[first], takes_volume, node) < 0)
            continue;
        for (; i < binding->count; i++) {
            int64_t own = scored_capacity(&claims[i], takes_volume, node);
            if (own < 0 || claims[i].def->class_name != claims[first].def->class_name)
                continue;
            if (i < first)
                break;
            requested += claims[i].def->bytes;
            capacity = takes_volume ? capacity + own : own;
        }
        if (i < first) /* an earlier claim has scored this class */
            continue;
        int64_t percent = requested < capacity ? (int64_t)(requested * 100 / capacity) : 100;
        sum +=
            score->config->settings ? curve_score(score->config->settings, percent) : 100 - percent;
        classes++;
    }
    return classes ? (2 * sum + classes) / (2 * classes) : 0;
}

static bool score_nodes(const struct score *score, const struct feasible_nodes *feasible,
                        double *totals)
{
    for (size_t i = 0; i < feasible->count; i++)
        totals[i] +=
            score->weight * (double)score_node(score, feasible->cluster, feasible->nodes[i]);
    return true;
}

static const int64_t *index_rooms(struct preparation *p, LIST(struct storage_room) rooms)
{
    struct cluster *cluster = p->cluster;
    void **entry =
        cache_entry(&cluster->cache, (struct cache_key){&volume_binding_score_plugin, {rooms}});
    if (!entry || *entry)
        return entry ? *entry : NULL;
    reads_node_definitions(p);
    int64_t *room_at = prepare_array(p, cluster_slot_count(cluster), sizeof *room_at);
    uint64_t *nodes = prepare_array(p, cluster->block_count, sizeof *nodes);
    for (size_t i = list_count(rooms); i--;) {
        if (!room_at || !nodes || !nodeset_compute(cluster, rooms[i]->nodes, nodes))
            return NULL;
        for (size_t block = 0; block < cluster->block_count; block++)
            EACH_BIT (lane, nodes[block])
                room_at[block * BLOCK_NODES + lane] = rooms[i]->bytes;
    }
    return *entry = room_at;
}

/* Returns a different value for each node, so that no node is taken to score as another does. */
static const struct node_values *distinct_values(struct preparation *p)
{
    void **entry =
        cache_entry(&p->cluster->cache, (struct cache_key){&volume_binding_score_plugin});
    if (!entry || *entry)
        return entry ? *entry : NULL;
    int32_t count = (int32_t)cluster_slot_count(p->cluster);
    struct node_values *values = prepare_array(p, 1, sizeof *values);
    if (!values || !(values->of = prepare_array(p, (size_t)count, sizeof *values->of)))
        return NULL;
    for (int32_t node = 0; node < count; node++)
        values->of[node] = node;
    values->highest = count;
    return *entry = values;
}

static void prepare_score(struct preparation *p)
{
    struct binding *binding = prepare_binding(p);
    if (!binding)
        return;
    EACH_OF (struct prepared_claim, claim, binding->claims, binding->count)
        if (claim->def->rooms)
            prepare_checked(p, claim->room_at = index_rooms(p, claim->def->rooms));
    reads_values(p, prepare_checked(p, distinct_values(p)));
    add_score(p, (struct score){.relative = score_nodes, .state = binding});
}

const struct plugin volume_binding_score_plugin = {prepare_score};
