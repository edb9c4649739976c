/* Implements domain_counts.h. Kueue's counterpart is fillInCounts, in pkg/cache/scheduler. */
#include "kube/kueue/domain_counts.h"

#include "kube/kueue/usage.h"

enum {
    MAX_SHAPES = 32 /* of one flavor, whose counts are kept */
};

static int by_path(const void *left, const void *right)
{
    const struct kueue_member *a = left, *b = right;
    for (size_t i = 0; a->path[i]; i++)
        if (a->path[i] != b->path[i])
            return strcmp(a->path[i], b->path[i]);
    return ORDER(a->node, b->node);
}

static bool is_in_service(const struct kube *kube, node_id node)
{
    const struct node_def *def = kube->cluster->nodes[node].def;
    LIST(struct taint) taints = def ? labels_value(def->labels, kube->names.taints) : NULL;
    EACH (i, taints)
        if (text_is_one_of(taints[i]->key, TAINT_UNREACHABLE " node.kubernetes.io/not-ready"))
            return false;
    return def && !labels_value(def->labels, kube->names.cordon);
}

static void list_members(const struct kube *kube, const struct kueue_flavor *flavor,
                         struct kueue_domains *tree)
{
    for (node_id node = 0; node < cluster_slot_count(kube->cluster); node++) {
        if (!is_in_service(kube, node))
            continue;
        label_list labels = kube->cluster->nodes[node].def->labels;
        struct kueue_member member = {node};
        bool belongs = selector_matches(flavor->nodes, labels);
        for (size_t i = 0; belongs && i < tree->depth; i++)
            belongs = (member.path[i] = labels_value(labels, tree->topology->levels[i]));
        if (belongs)
            must_push(&tree->members, member);
    }
    vec_sort(&tree->members, by_path);
}

static struct kueue_domains *domains_of(struct kueue *kueue, const struct kueue_flavor *flavor)
{
    struct map_slot *slot = must_slot(&kueue->domain_trees, flavor);
    if (slot->pointer)
        return slot->pointer;
    struct kueue_domains *tree = slot->pointer = must_new(struct kueue_domains);
    tree->topology = store_get(&kueue->kube->store, KIND_KUEUE_TOPOLOGY, flavor->topology);
    tree->depth = list_count(tree->topology->levels);
    tree->ends_in_hosts = tree->topology->levels[tree->depth - 1] == kueue->kube->names.hostname;
    list_members(kueue->kube, flavor, tree);
    tree->leaf_of = must_array(cluster_slot_count(kueue->kube->cluster), uint32_t);
    EACH_IN (m, &tree->members) {
        size_t shared = 0;
        while (m && shared < tree->depth &&
               tree->members.at[m].path[shared] == tree->members.at[m - 1].path[shared])
            shared++;
        if (shared)
            tree->levels[shared - 1].at[tree->levels[shared - 1].count - 1].count++;
        for (size_t level = shared; level < tree->depth; level++)
            must_push(&tree->levels[level],
                      (struct kueue_domain){
                          (uint32_t)(level + 1 < tree->depth ? tree->levels[level + 1].count : m),
                          1, level ? (uint32_t)tree->levels[level - 1].count - 1 : 0});
        tree->leaf_of[tree->members.at[m].node] = (uint32_t)tree->levels[tree->depth - 1].count;
    }
    return tree;
}

static void add_demand(const struct cluster *cluster, const char *name, millis value,
                       struct pod_demand *demand)
{
    millis amount = quantity_in_engine_units(name, value);
    size_t resource = 0;
    while (resource < cluster->resources.count && cluster->resources.at[resource]->name != name)
        resource++;
    if (amount && (resource == cluster->resources.count || amount > INT64_MAX))
        demand->is_unmet = true;
    else if (amount)
        must_push(&demand->amounts, (struct amount){(int64_t)resource, (int64_t)amount});
}

static struct pod_demand demand_of(const struct kube *kube, quantities requests)
{
    struct pod_demand demand = {0};
    add_demand(kube->cluster, kube->names.pods, 1000, &demand);
    EACH (i, requests)
        add_demand(kube->cluster, requests[i]->name, quantity_millis(requests[i]), &demand);
    return demand;
}

/* Returns how many pods fit in one of the narrowest domains, beside one pod of `other` unless that
 * is NULL. Kueue adds up the room of the domain's nodes. */
static int64_t count_in(const struct kueue *kueue, const struct kueue_domains *tree,
                        const struct kueue_domain *leaf, const struct pod_demand *demand,
                        const struct pod_demand *other)
{
    int64_t count = demand->is_unmet ? 0 : INT32_MAX;
    EACH_OF (const struct amount, amount, demand->amounts.at, demand->amounts.count) {
        wide room = 0;
        for (size_t m = leaf->first; m < leaf->first + leaf->count; m++)
            room += usage_free_on_node(kueue, tree->members.at[m].node, amount->resource);
        for (size_t i = 0; other && i < other->amounts.count; i++)
            if (other->amounts.at[i].resource == amount->resource)
                room -= other->amounts.at[i].value;
        if (room < amount->value)
            return 0;
        count = (int64_t)wide_min(count, (int64_t)wide_min(room, INT64_MAX) / amount->value);
    }
    return count;
}

static void count_leaf(const struct kueue *kueue, const struct domain_counts *c,
                       struct kueue_domain *leaf)
{
    const struct kueue_domains *tree = c->tree;
    leaf->pods = leaf->matches ? count_in(kueue, tree, leaf, &c->of_worker, NULL) : 0;
    leaf->pods_beside_leader =
        c->shape.has_leader && leaf->matches && count_in(kueue, tree, leaf, &c->of_leader, NULL)
            ? count_in(kueue, tree, leaf, &c->of_worker, &c->of_leader)
            : -1;
}

static void add_up_children(const struct kueue_domain *children, struct kueue_domain *domain)
{
    int64_t least_loss = INT64_MAX;
    domain->pods = domain->slices = 0;
    EACH_OF (const struct kueue_domain, child, children + domain->first, domain->count) {
        domain->pods += child->pods;
        domain->slices += child->slices;
        if (child->pods_beside_leader >= 0 && child->pods - child->pods_beside_leader < least_loss)
            least_loss = child->pods - child->pods_beside_leader;
    }
    domain->pods_beside_leader = least_loss == INT64_MAX ? -1 : domain->pods - least_loss;
}

/* Counts a domain whose children are counted, and returns whether it has changed. */
static bool count_domain(const struct kueue *kueue, struct domain_counts *c, size_t level,
                         size_t index)
{
    struct kueue_domain *domain = &c->levels[level].at[index], before = *domain;
    if (level + 1 < c->tree->depth)
        add_up_children(c->levels[level + 1].at, domain);
    else
        count_leaf(kueue, c, domain);
    if ((int64_t)level == c->shape.slice_level)
        domain->slices = domain->pods / c->shape.slice_size;
    return domain->pods != before.pods || domain->slices != before.slices ||
           domain->pods_beside_leader != before.pods_beside_leader;
}

static void count_all(const struct kueue *kueue, struct domain_counts *c)
{
    for (size_t level = c->tree->depth; level--;)
        EACH_IN (i, &c->levels[level])
            count_domain(kueue, c, level, i);
}

static void count_around(const struct kueue *kueue, struct domain_counts *c, node_id node)
{
    uint32_t leaf = c->tree->leaf_of[node], index = leaf - 1;
    for (size_t level = leaf ? c->tree->depth : 0; level-- && count_domain(kueue, c, level, index);)
        index = c->levels[level].at[index].parent;
}

/* Kueue looks at a node's taints and labels only if the narrowest domains are hosts. It judges the
 * leader by the workers' spec. */
static void match_leaves(const struct kube *kube, const struct kueue_flavor *flavor,
                         struct domain_counts *c)
{
    struct node_matchers wanted =
        pod_spec_nodes(kube->atoms, &(struct pod_spec){.node_selector = c->shape.node_selector,
                                                       .required_nodes = c->shape.required_nodes});
    LIST(struct toleration) tolerations =
        list_join(kube->atoms, c->shape.tolerations, flavor->tolerations);
    struct kueue_domain_list *leaves = &c->levels[c->tree->depth - 1];
    EACH_OF (struct kueue_domain, leaf, leaves->at, leaves->count) {
        label_list labels = kube->cluster->nodes[c->tree->members.at[leaf->first].node].def->labels;
        LIST(struct taint) taints = labels_value(labels, kube->names.taints);
        leaf->matches =
            matcher_matches(wanted.first, labels) && matcher_matches(wanted.second, labels);
        EACH (i, taints)
            leaf->matches &= taints[i]->soft || taint_is_tolerated(taints[i], tolerations);
        leaf->matches |= !c->tree->ends_in_hosts;
    }
}

static void free_counts(struct domain_counts *c)
{
    for (size_t level = 0; level < c->tree->depth; level++)
        vec_free(&c->levels[level]);
    vec_free(&c->of_worker.amounts);
    vec_free(&c->of_leader.amounts);
    free(c);
}

static struct domain_counts *add_counts(struct kueue *kueue, const struct kueue_flavor *flavor,
                                        struct kueue_domains *tree,
                                        const struct counted_shape *shape)
{
    struct domain_counts *c = must_new(struct domain_counts);
    *c = (struct domain_counts){tree, *shape, demand_of(kueue->kube, shape->requests),
                                demand_of(kueue->kube, shape->leader_requests)};
    for (size_t level = 0; level < tree->depth; level++)
        EACH_IN (i, &tree->levels[level])
            must_push(&c->levels[level], tree->levels[level].at[i]);
    match_leaves(kueue->kube, flavor, c);
    if (tree->counts.count < MAX_SHAPES) {
        must_push(&tree->counts, c);
    } else {
        struct domain_counts **oldest = &tree->counts.at[tree->replacements++ % MAX_SHAPES];
        free_counts(*oldest);
        *oldest = c;
    }
    return c;
}

const struct domain_counts *domain_counts_of(struct kueue *kueue, const struct kueue_flavor *flavor,
                                             const struct counted_shape *shape)
{
    const struct node_changes *changes = &kueue->node_changes;
    struct kueue_domains *tree = domains_of(kueue, flavor);
    struct domain_counts *c = NULL;
    for (size_t i = 0; !c && i < tree->counts.count; i++)
        if (memcmp(&tree->counts.at[i]->shape, shape, sizeof *shape) == 0)
            c = tree->counts.at[i];
    if (c && c->seen >= changes->dropped) {
        for (size_t i = c->seen - changes->dropped; i < changes->recent.count; i++)
            count_around(kueue, c, changes->recent.at[i]);
    } else {
        c = c ? c : add_counts(kueue, flavor, tree, shape);
        count_all(kueue, c);
    }
    c->seen = changes->dropped + changes->recent.count;
    return c;
}

void domain_counts_forget(struct kueue *kueue)
{
    struct kueue_domains *tree;
    for (size_t cursor = 0; (tree = map_next_pointer(&kueue->domain_trees, &cursor));) {
        EACH_IN (i, &tree->counts)
            free_counts(tree->counts.at[i]);
        for (size_t level = 0; level < tree->depth; level++)
            vec_free(&tree->levels[level]);
        vec_free(&tree->counts);
        vec_free(&tree->members);
        free(tree->leaf_of);
        free(tree);
    }
    map_free(&kueue->domain_trees);
}
