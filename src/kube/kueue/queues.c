/* Implements queues.h. A cohort exists as soon as something names it, even without an object. */
#include "kube/kueue/queues.h"

#include "kube/objects/kinds.h"

enum {
    MAX_ACCOUNTS = 4000000,
    MAX_COHORT_DEPTH = 100,
};

const char *queues_needs_objects(struct kube *kube, const char *what)
{
    return atom_format(kube->atoms,
                       "waits for Kueue, and the dump lacks %s; add the output of: kubectl get "
                       "%s -A -o json",
                       what, KUBE_KUEUE_DUMP_KINDS);
}

const char *queues_not_modelled(struct kube *kube, const char *what)
{
    return atom_format(
        kube->atoms, "waits for Kueue, whose decision depends on %s, which stowplan does not model",
        what);
}

static const void *column_key(const struct kueue *kueue, const char *flavor, const char *resource)
{
    const void *pair[] = {flavor, resource};
    return atom_array(kueue->kube->atoms, pair, COUNT_OF(pair));
}

size_t queues_column(const struct kueue *kueue, const char *flavor, const char *resource)
{
    const struct map_slot *slot =
        map_find(&kueue->columns, MAP_KEY(column_key(kueue, flavor, resource)));
    return slot ? (size_t)slot->number - 1 : NO_COLUMN;
}

static millis limit_of(quantities limits, const char *resource)
{
    const struct quantity *limit = quantities_find(limits, resource);
    return limit ? quantity_millis(limit) : NO_QUOTA_LIMIT;
}

/* Gives each of the queue's quotas a column, and fills in `accounts` unless that is NULL. */
static void add_quotas(struct kueue *kueue, const struct kueue_queue *def,
                       struct quota_account *accounts)
{
    EACH (g, def ? def->groups : NULL) {
        EACH (f, def->groups[g]->flavors) {
            const struct kueue_flavor_quota *quota = def->groups[g]->flavors[f];
            EACH (r, quota->nominal) {
                const char *resource = quota->nominal[r]->name;
                struct map_slot *slot =
                    must_slot(&kueue->columns, column_key(kueue, quota->flavor, resource));
                slot->number = slot->number ? slot->number : (int64_t)++kueue->column_count;
                if (accounts)
                    accounts[slot->number - 1] =
                        (struct quota_account){quantity_millis(quota->nominal[r]),
                                               limit_of(quota->borrowing_limits, resource),
                                               limit_of(quota->lending_limits, resource)};
            }
        }
    }
}

static struct kueue_node *add_node(struct kueue *kueue, struct map *by_name, const char *name,
                                   const struct kueue_queue *def)
{
    struct kueue_node *node = &kueue->nodes[kueue->node_count++];
    *node = (struct kueue_node){name, def};
    must_have_memory(map_put(by_name, name, node));
    add_quotas(kueue, def, NULL);
    return node;
}

static void add_nodes(struct kueue *kueue)
{
    struct store *store = &kueue->kube->store;
    struct map cohorts = {0};
    kueue->queue_count = store_list(store, KIND_KUEUE_CLUSTER_QUEUE)->count;
    size_t objects = kueue->queue_count + store_list(store, KIND_KUEUE_COHORT)->count;
    kueue->nodes = must_array(2 * objects, struct kueue_node);
    EACH_OBJECT (struct kueue_queue, def, store, KIND_KUEUE_CLUSTER_QUEUE)
        add_node(kueue, &kueue->queue_by_name, def->object.key, def);
    EACH_OBJECT (struct kueue_queue, def, store, KIND_KUEUE_COHORT)
        add_node(kueue, &cohorts, def->object.key, def);
    EACH_OF (struct kueue_node, node, kueue->nodes, objects) {
        const char *name = node->def ? node->def->cohort : NULL;
        node->parent = name ? map_get(&cohorts, name) : NULL;
        if (name && !node->parent)
            node->parent = add_node(kueue, &cohorts, name, NULL);
    }
    map_free(&cohorts);
}

/* A node that has no root within reach is cut off from its parent. */
static void find_roots(struct kueue *kueue)
{
    EACH_OF (struct kueue_node, node, kueue->nodes, kueue->node_count) {
        node->root = node;
        for (size_t depth = 0; node->root->parent && depth < MAX_COHORT_DEPTH; depth++)
            node->root = node->root->parent;
        if (node->root->parent)
            node->doubt =
                queues_not_modelled(kueue->kube, "cohorts that form a cycle or are too deep");
    }
    EACH_OF (struct kueue_node, node, kueue->nodes, kueue->node_count) {
        if (!node->doubt)
            continue;
        node->parent = NULL;
        node->root = node;
    }
}

static void add_accounts(struct kueue *kueue)
{
    struct quota_node *quotas =
        must(arena_array(&kueue->arena, kueue->node_count + 1, sizeof *quotas));
    for (size_t i = 0; i < kueue->node_count; i++) {
        struct kueue_node *node = &kueue->nodes[i];
        struct quota_account *accounts =
            must(arena_array(&kueue->arena, kueue->column_count + 1, sizeof *accounts));
        for (size_t column = 0; column < kueue->column_count; column++)
            accounts[column].borrowing_limit = accounts[column].lending_limit = NO_QUOTA_LIMIT;
        add_quotas(kueue, node->def, accounts);
        quotas[i] = (struct quota_node){node->parent ? &quotas[node->parent - kueue->nodes] : NULL,
                                        accounts};
        node->quota = &quotas[i];
    }
    quota_tree_settle(quotas, kueue->node_count, kueue->column_count);
}

/* A missing object stops the queue, unless the input has none of its kind to show that. */
static void note_missing(struct kube *kube, enum kind kind, const char *name, const char **refusal,
                         const char **doubt)
{
    const char *what = atom_format(kube->atoms, "the %s %s", kind_info(kind)->name, name);
    *refusal = atom_format(kube->atoms, "%s does not exist", what);
    if (!store_was_listed(&kube->store, kind))
        *doubt = queues_needs_objects(kube, what);
}

static void check_queue(struct kube *kube, struct kueue_node *queue)
{
    const struct kueue_queue *def = queue->def;
    queue->has_only_topology_flavors = def->groups;
    EACH (g, def->groups) {
        EACH (f, def->groups[g]->flavors) {
            const char *name = def->groups[g]->flavors[f]->flavor;
            const struct kueue_flavor *flavor = store_get(&kube->store, KIND_KUEUE_FLAVOR, name);
            queue->has_only_topology_flavors &= flavor && flavor->topology;
            if (!flavor)
                note_missing(kube, KIND_KUEUE_FLAVOR, name, &queue->refusal, &queue->doubt);
            else if (flavor->topology &&
                     !store_get(&kube->store, KIND_KUEUE_TOPOLOGY, flavor->topology))
                note_missing(kube, KIND_KUEUE_TOPOLOGY, flavor->topology, &queue->refusal,
                             &queue->doubt);
        }
    }
    if (def->inactive_reason)
        queue->refusal = atom_format(kube->atoms, "Kueue reports %s", def->inactive_reason);
    if (def->stop_policy)
        queue->refusal = atom_format(kube->atoms, "its stopPolicy is %s", def->stop_policy);
    if (def->object.terminating)
        queue->refusal = atom_text(kube->atoms, "it is being deleted");
    if (def->unmodelled)
        queue->doubt = queues_not_modelled(kube, def->unmodelled);
}

/* Notes what could change any decision: an object that could not be read, or not be listed. Returns
 * whether every object is whole. */
static bool check_input(struct kueue *kueue)
{
    struct kube *kube = kueue->kube;
    bool is_whole = true;
    EACH_KIND_WITH (kind, KIND_IS_OF_KUEUE) {
        if (store_was_refused(&kube->store, kind))
            kueue->doubt = atom_format(kube->atoms,
                                       "waits for Kueue, and the API server refused to list its %s",
                                       kind_info(kind)->plural);
        EACH_OBJECT (struct object, object, &kube->store, kind) {
            is_whole &= !object->is_unreadable;
            kueue->changes_queues |= object->proposed;
            if (object->unknown_value)
                kueue->doubt = atom_format(kube->atoms, "waits for Kueue, whose %s %s",
                                           kube_describe(kube, object), object->unknown_value);
        }
    }
    return is_whole;
}

void queues_build(struct kueue *kueue)
{
    if (check_input(kueue))
        add_nodes(kueue);
    if (kueue->column_count * kueue->node_count > MAX_ACCOUNTS) {
        kueue->doubt = queues_not_modelled(kueue->kube, "this many queues, flavors and resources");
        kueue->node_count = kueue->queue_count = 0;
        map_free(&kueue->queue_by_name);
    }
    find_roots(kueue);
    add_accounts(kueue);
    EACH_OF (struct kueue_node, queue, kueue->nodes, kueue->queue_count)
        check_queue(kueue->kube, queue);
    EACH_OF (struct kueue_node, node, kueue->nodes, kueue->node_count)
        if (node->def && (node->def->orders_by_usage ||
                          (node->def->has_fair_sharing && node->root->quota->height)))
            node->root->fair_sharing.is_on = true;
}

static void check_namespace(struct kube *kube, struct kueue_job *job)
{
    const struct kube_namespace *namespace =
        store_get(&kube->store, KIND_NAMESPACE, job->namespace);
    selector wanted = job->queue->def->namespaces;
    const char *name_key = atom_text(kube->atoms, "kubernetes.io/metadata.name");
    label_list labels =
        list_join(kube->atoms, namespace ? namespace->labels : NULL,
                  list_of_one(kube->atoms, label_make(kube->atoms, name_key, job->namespace)));
    EACH (i, namespace || wanted == kube->match_nothing ? NULL : wanted)
        if (wanted[i]->key != name_key)
            job->fixed_doubt = atom_format(
                kube->atoms, "waits for Kueue, which reads the labels of its namespace; %s",
                kube_how_to_add(kube, KIND_NAMESPACE));
    if (!selector_matches(wanted, labels))
        job->fixed_refusal = atom_format(
            kube->atoms, "the namespaceSelector of the ClusterQueue %s does not select %s",
            job->queue->name, job->namespace);
}

void queues_route(struct kueue *kueue, struct kueue_job *job)
{
    struct kube *kube = kueue->kube;
    const char *key = kube_key(kube, job->namespace, job->local_queue ? job->local_queue : "");
    const struct kueue_local_queue *local = store_get(&kube->store, KIND_KUEUE_LOCAL_QUEUE, key);
    job->queue = local ? map_get(&kueue->queue_by_name, local->cluster_queue) : NULL;
    if (!job->queue) {
        note_missing(kube, local ? KIND_KUEUE_CLUSTER_QUEUE : KIND_KUEUE_LOCAL_QUEUE,
                     local ? local->cluster_queue : key, &job->fixed_refusal, &job->fixed_doubt);
        return;
    }
    job->fixed_doubt = job->queue->doubt ? job->queue->doubt : job->fixed_doubt;
    if (local->stop_policy)
        job->fixed_refusal = atom_format(kube->atoms, "the LocalQueue %s has the stopPolicy %s",
                                         key, local->stop_policy);
    else if (job->queue->refusal)
        job->fixed_refusal = atom_format(kube->atoms, "the ClusterQueue %s is inactive, since %s",
                                         job->queue->name, job->queue->refusal);
    else
        check_namespace(kube, job);
    if (job->priority_class &&
        !store_get(&kube->store, KIND_KUEUE_PRIORITY_CLASS, job->priority_class))
        note_missing(kube, KIND_KUEUE_PRIORITY_CLASS, job->priority_class, &job->fixed_refusal,
                     &job->fixed_doubt);
}
