/* Reference implementations of the filter plugins. Each returns whether the node passes, and if
 * not, whether evictions might resolve the first problem that it found. */
#include "eval/reference/reference.h"

typedef enum reference_fit implementation(struct reference *reference,
                                          const struct plugin_config *config, const void *clause,
                                          node_id node);

static enum reference_fit node_constraints(struct reference *reference,
                                           const struct plugin_config *config, const void *clause,
                                           node_id node)
{
    (void)config;
    LIST(struct node_constraint) list = clause;
    EACH (i, list)
        if (!matcher_matches(list[i]->nodes, reference_labels(reference, node)))
            return REFERENCE_UNRESOLVABLE;
    return REFERENCE_FITS;
}

static enum reference_fit taints(struct reference *reference, const struct plugin_config *config,
                                 const void *clause, node_id node)
{
    return taint_first_untolerated(
               labels_value(reference_labels(reference, node), config->settings), clause)
               ? REFERENCE_UNRESOLVABLE
               : REFERENCE_FITS;
}

static enum reference_fit conflicts(struct reference *reference, const struct plugin_config *config,
                                    const void *clause, node_id node)
{
    (void)config;
    LIST(struct task_conflict) list = clause;
    EACH (i, list)
        if (reference_count_at(reference,
                               (struct reference_count_query){list[i], list[i]->conflicting,
                                                              .key = list[i]->topology},
                               node))
            return REFERENCE_RESOLVABLE;
    return REFERENCE_FITS;
}

static enum reference_fit fit(struct reference *reference, const struct plugin_config *config,
                              const void *clause, node_id node)
{
    (void)clause;
    const struct amount *requests = task_spec(reference->cluster, reference->task)->requests;
    enum reference_fit worst = REFERENCE_FITS;
    EACH_AMOUNT (i, requests) {
        int64_t resource = requests[i].resource, wanted = requests[i].value;
        int64_t capacity = amounts_value(reference->cluster->nodes[node].def->capacity, resource);
        if (!wanted || wanted <= capacity - reference_used(reference, node, resource))
            continue;
        if (wanted > capacity &&
            reference->cluster->resources.at[resource]->name != config->settings)
            return REFERENCE_UNRESOLVABLE;
        worst = REFERENCE_RESOLVABLE;
    }
    return worst;
}

/* Returns the value of a private label. A private key is an empty string followed by its name. */
static const void *private_label(label_list labels, const char *name)
{
    EACH (i, labels)
        if (!*labels[i]->key && atom_size(labels[i]->key) > 1 &&
            strcmp(labels[i]->key + 1, name) == 0)
            return labels[i]->value;
    return NULL;
}

static bool over_limit(const struct reference *reference, const struct plugin_config *config,
                       node_id node, const struct attachment *wanted,
                       const struct attach_limit *limit)
{
    struct map used = {0};
    EACH_IN (t, &reference->on_node[node]) {
        LIST(struct attachment) theirs = spec_clause(
            task_spec(reference->cluster, reference->on_node[node].at[t]), config->clause);
        EACH (i, theirs)
            if (theirs[i]->driver == limit->driver)
                EACH (j, theirs[i]->volumes)
                    must_have_memory(map_put(&used, theirs[i]->volumes[j], limit));
    }
    int64_t attached = (int64_t)used.count, added = 0;
    EACH (i, limit->already_attached)
        attached += !map_get(&used, limit->already_attached[i]);
    EACH (i, wanted->volumes)
        added += !map_get(&used, wanted->volumes[i]);
    map_free(&used);
    return added && attached + added > limit->limit;
}

static enum reference_fit attach_limits(struct reference *reference,
                                        const struct plugin_config *config, const void *clause,
                                        node_id node)
{
    LIST(struct attachment) wanted = clause;
    LIST(struct attach_limit) limits =
        private_label(reference_labels(reference, node), KEY_ATTACH_LIMITS);
    EACH (i, wanted)
        EACH (j, limits)
            if (limits[j]->driver == wanted[i]->driver &&
                over_limit(reference, config, node, wanted[i], limits[j]))
                return REFERENCE_RESOLVABLE;
    return REFERENCE_FITS;
}

static const struct grant *find_grant(const struct reference *reference, const void *claim_or_item)
{
    for (task_id id = 0; id < reference->cluster->tasks.count; id++) {
        LIST(struct grant) grants =
            reference->node_of[id] == NO_NODE ? NULL : task_grants(reference->cluster, id);
        EACH (i, grants)
            if (grants[i]->claim == claim_or_item || grants[i]->item == claim_or_item)
                return grants[i];
    }
    return NULL;
}

static const struct free_volume *smallest_free(const struct reference *reference,
                                               const struct unbound_claim *claim, label_list labels,
                                               const struct map *taken)
{
    const struct free_volume *best = NULL;
    EACH (s, claim->free_volumes) {
        EACH (i, claim->free_volumes[s]->volumes) {
            const struct free_volume *volume = claim->free_volumes[s]->volumes[i];
            if (matcher_matches(claim->free_volumes[s]->usable_on, labels) &&
                !map_get(taken, volume->name) && !find_grant(reference, volume->name) &&
                (!best || volume->size < best->size ||
                 (volume->size == best->size && strcmp(volume->name, best->name) < 0)))
                best = volume;
        }
    }
    return best;
}

static enum reference_fit volume_binding(struct reference *reference,
                                         const struct plugin_config *config, const void *clause,
                                         node_id node)
{
    (void)config;
    LIST(struct unbound_claim) claims = clause;
    label_list labels = reference_labels(reference, node);
    struct map taken = {0};
    bool met = true;
    EACH (i, claims) {
        const struct grant *grant = find_grant(reference, claims[i]->name);
        const struct free_volume *volume =
            grant ? NULL : smallest_free(reference, claims[i], labels, &taken);
        met &= grant || matcher_matches(claims[i]->selected_node, labels);
        if (grant)
            met &= matcher_matches(grant->usable_on, labels);
        else if (volume)
            must_have_memory(map_put(&taken, volume->name, volume));
        else
            met &= matcher_matches(claims[i]->can_provision, labels) &&
                   matcher_matches(claims[i]->has_capacity, labels);
    }
    map_free(&taken);
    return met ? REFERENCE_FITS : REFERENCE_UNRESOLVABLE;
}

static enum reference_fit spreads(struct reference *reference, const struct plugin_config *config,
                                  const void *clause, node_id node)
{
    (void)config;
    LIST(struct spread_constraint) list = clause;
    label_list own = task_at(reference->cluster, reference->task)->group->labels;
    EACH (i, list) {
        if (!labels_value(reference_labels(reference, node), list[i]->topology))
            return REFERENCE_UNRESOLVABLE;
        struct reference_count_query query = {list[i], list[i]->counted, NULL, list[i]->topology,
                                              list[i]->scope};
        const struct reference_counts *counts = reference_count(reference, query);
        int64_t least = (int64_t)counts->by_value.count < list[i]->min_domains ? 0 : counts->least;
        if (reference_count_at(reference, query, node) +
                selector_matches(list[i]->self_selector, own) - least >
            list[i]->max_skew)
            return REFERENCE_RESOLVABLE;
    }
    return REFERENCE_FITS;
}

static bool matches_all_affinity_terms(LIST(struct affinity_term) terms, label_list labels)
{
    EACH (i, terms)
        if (terms[i]->kind == TERM_REQUIRED_AFFINITY &&
            !selector_matches(terms[i]->selector, labels))
            return false;
    return true;
}

static bool affinity_is_met(const struct reference *reference, LIST(struct affinity_term) terms,
                            node_id node)
{
    bool everywhere = true, anywhere = false;
    EACH (i, terms) {
        if (terms[i]->kind != TERM_REQUIRED_AFFINITY)
            continue;
        const void *here = labels_value(reference_labels(reference, node), terms[i]->topology);
        bool found = false;
        if (!here)
            return false;
        for (task_id id = 0; id < reference->cluster->tasks.count; id++) {
            if (reference->node_of[id] == NO_NODE ||
                !matches_all_affinity_terms(terms, task_at(reference->cluster, id)->group->labels))
                continue;
            const void *there = labels_value(reference_labels(reference, reference->node_of[id]),
                                             terms[i]->topology);
            anywhere |= there != NULL;
            found |= there == here;
        }
        everywhere &= found;
    }
    return everywhere ||
           (!anywhere && matches_all_affinity_terms(
                             terms, task_at(reference->cluster, reference->task)->group->labels));
}

static enum reference_fit affinity(struct reference *reference, const struct plugin_config *config,
                                   const void *clause, node_id node)
{
    (void)config;
    (void)clause;
    LIST(struct affinity_term) own = task_spec(reference->cluster, reference->task)->terms;
    if (!affinity_is_met(reference, own, node))
        return REFERENCE_UNRESOLVABLE;
    EACH (i, own)
        if (own[i]->kind == TERM_FOLLOWS &&
            !reference_count_at(
                reference,
                (struct reference_count_query){&own[i], own[i]->selector, .key = own[i]->topology},
                node))
            return REFERENCE_UNRESOLVABLE;
    EACH (i, own)
        if (own[i]->kind == TERM_REQUIRED_ANTI_AFFINITY &&
            reference_count_at(
                reference,
                (struct reference_count_query){&own[i], own[i]->selector, .key = own[i]->topology},
                node))
            return REFERENCE_RESOLVABLE;
    const struct reference_terms *theirs = reference_matching_terms(reference);
    EACH_IN (i, theirs) {
        const struct affinity_term *term = theirs->at[i];
        if (term->kind == TERM_REQUIRED_ANTI_AFFINITY &&
            reference_count_at(
                reference,
                (struct reference_count_query){term, .term = term, .key = term->topology}, node))
            return REFERENCE_RESOLVABLE;
    }
    return REFERENCE_FITS;
}

static enum reference_fit domain_limits(struct reference *reference,
                                        const struct plugin_config *config, const void *clause,
                                        node_id node)
{
    (void)config;
    LIST(struct domain_limit) list = clause;
    EACH (i, list) {
        struct reference_count_query query = {list[i], list[i]->counted, .key = list[i]->topology};
        if (reference_count_at(reference, query, node) >= list[i]->max_tasks)
            return REFERENCE_UNRESOLVABLE;
    }
    return REFERENCE_FITS;
}

enum reference_fit reference_filter(struct reference *reference, node_id node)
{
    static const struct {
        const struct plugin *plugin;
        implementation *implementation;
    } implementations[] = {
        {&node_constraint_plugin, node_constraints},
        {&taint_plugin, taints},
        {&conflict_plugin, conflicts},
        {&resource_fit_plugin, fit},
        {&volume_limits_plugin, attach_limits},
        {&volume_binding_plugin, volume_binding},
        {&topology_spread_plugin, spreads},
        {&pod_affinity_plugin, affinity},
        {&domain_limit_plugin, domain_limits},
    };
    if (bits_has(reference->cluster->disabled, node))
        return REFERENCE_UNRESOLVABLE;
    const struct spec *spec = task_spec(reference->cluster, reference->task);
    EACH (i, spec->profile->plugins) {
        const struct plugin_config *config = spec->profile->plugins[i];
        for (size_t t = 0; t < COUNT_OF(implementations); t++) {
            enum reference_fit result =
                implementations[t].plugin == config->plugin
                    ? implementations[t].implementation(reference, config,
                                                        spec_clause(spec, config->clause), node)
                    : REFERENCE_FITS;
            if (result != REFERENCE_FITS)
                return result;
        }
    }
    return REFERENCE_FITS;
}
