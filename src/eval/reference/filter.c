/* The twins of the filters. Each returns how the first thing that it objects to could be cured. */
#include "eval/reference/naive.h"

typedef enum naive_fit twin(struct naive *naive, const struct rule_use *use, const void *clause,
                            node_id node);

static enum naive_fit conditions(struct naive *naive, const struct rule_use *use,
                                 const void *clause, node_id node)
{
    (void)use;
    LIST(struct condition) list = clause;
    EACH (i, list)
        if (!matcher_matches(list[i]->nodes, naive_labels(naive, node)))
            return NAIVE_HOPELESS;
    return NAIVE_FITS;
}

static enum naive_fit taints(struct naive *naive, const struct rule_use *use, const void *clause,
                             node_id node)
{
    return taint_first_barring(labels_value(naive_labels(naive, node), use->settings), clause)
               ? NAIVE_HOPELESS
               : NAIVE_FITS;
}

static enum naive_fit exclusions(struct naive *naive, const struct rule_use *use,
                                 const void *clause, node_id node)
{
    (void)use;
    LIST(struct exclusion) list = clause;
    EACH (i, list)
        if (naive_count_at(
                naive, (struct naive_question){list[i], list[i]->rivals, .key = list[i]->topology},
                node))
            return NAIVE_CURABLE;
    return NAIVE_FITS;
}

static enum naive_fit fit(struct naive *naive, const struct rule_use *use, const void *clause,
                          node_id node)
{
    (void)clause;
    const struct amount *requests = task_spec(naive->cluster, naive->task)->requests;
    enum naive_fit worst = NAIVE_FITS;
    EACH_VALUE (i, requests) {
        int64_t resource = requests[i].resource, wanted = requests[i].value;
        int64_t capacity = amounts_value(naive->cluster->nodes[node].def->capacity, resource);
        if (!wanted || wanted <= capacity - naive_used(naive, node, resource))
            continue;
        if (wanted > capacity && naive->cluster->resources.at[resource]->name != use->settings)
            return NAIVE_HOPELESS;
        worst = NAIVE_CURABLE;
    }
    return worst;
}

/* Private keys read as "", and are told apart by what follows. */
static const void *private_label(label_list labels, const char *name)
{
    EACH (i, labels)
        if (!*labels[i]->key && atom_size(labels[i]->key) > 1 &&
            strcmp(labels[i]->key + 1, name) == 0)
            return labels[i]->value;
    return NULL;
}

static bool over_limit(const struct naive *naive, const struct rule_use *use, node_id node,
                       const struct attachment *wanted, const struct pool *pool)
{
    struct map used = {0};
    EACH_IN (t, &naive->on_node[node]) {
        LIST(struct attachment) theirs =
            spec_clause(task_spec(naive->cluster, naive->on_node[node].at[t]), use->clause);
        EACH (i, theirs)
            if (theirs[i]->pool == pool->name)
                EACH (j, theirs[i]->units)
                    must_hold(map_put(&used, theirs[i]->units[j], pool));
    }
    int64_t attached = (int64_t)used.count, added = 0;
    EACH (i, pool->standing)
        attached += !map_get(&used, pool->standing[i]);
    EACH (i, wanted->units)
        added += !map_get(&used, wanted->units[i]);
    map_free(&used);
    return added && attached + added > pool->limit;
}

static enum naive_fit attach_limits(struct naive *naive, const struct rule_use *use,
                                    const void *clause, node_id node)
{
    LIST(struct attachment) wanted = clause;
    LIST(struct pool) pools = private_label(naive_labels(naive, node), KEY_POOLS);
    EACH (i, wanted)
        EACH (j, pools)
            if (pools[j]->name == wanted[i]->pool &&
                over_limit(naive, use, node, wanted[i], pools[j]))
                return NAIVE_CURABLE;
    return NAIVE_FITS;
}

static const struct grant *granted(const struct naive *naive, const void *purpose_or_item)
{
    for (task_id id = 0; id < naive->cluster->tasks.count; id++) {
        LIST(struct grant) grants =
            naive->node_of[id] == NO_NODE ? NULL : task_at(naive->cluster, id)->grants;
        EACH (i, grants)
            if (grants[i]->purpose == purpose_or_item || grants[i]->item == purpose_or_item)
                return grants[i];
    }
    return NULL;
}

static const struct item *smallest_free(const struct naive *naive, const struct need *need,
                                        label_list labels, const struct map *taken)
{
    const struct item *best = NULL;
    EACH (s, need->stocks) {
        EACH (i, need->stocks[s]->items) {
            const struct item *item = need->stocks[s]->items[i];
            if (matcher_matches(need->stocks[s]->reach, labels) && !map_get(taken, item->name) &&
                !granted(naive, item->name) &&
                (!best || item->size < best->size ||
                 (item->size == best->size && strcmp(item->name, best->name) < 0)))
                best = item;
        }
    }
    return best;
}

static enum naive_fit supplies(struct naive *naive, const struct rule_use *use, const void *clause,
                               node_id node)
{
    (void)use;
    LIST(struct need) needs = clause;
    label_list labels = naive_labels(naive, node);
    struct map taken = {0};
    bool met = true;
    EACH (i, needs) {
        const struct grant *grant = granted(naive, needs[i]->purpose);
        const struct item *item = grant ? NULL : smallest_free(naive, needs[i], labels, &taken);
        met &= grant || matcher_matches(needs[i]->promised, labels);
        if (grant)
            met &= matcher_matches(grant->reach, labels);
        else if (item)
            must_hold(map_put(&taken, item->name, item));
        else
            met &= matcher_matches(needs[i]->can_make, labels) &&
                   matcher_matches(needs[i]->has_room, labels);
    }
    map_free(&taken);
    return met ? NAIVE_FITS : NAIVE_HOPELESS;
}

static enum naive_fit spreads(struct naive *naive, const struct rule_use *use, const void *clause,
                              node_id node)
{
    (void)use;
    LIST(struct spread) list = clause;
    label_list own = task_at(naive->cluster, naive->task)->group->labels;
    EACH (i, list) {
        if (!labels_value(naive_labels(naive, node), list[i]->topology))
            return NAIVE_HOPELESS;
        struct naive_question question = {list[i], list[i]->counted, NULL, list[i]->topology,
                                          list[i]->scope};
        const struct naive_counts *counts = naive_count(naive, question);
        int64_t least = (int64_t)counts->by_value.count < list[i]->min_domains ? 0 : counts->least;
        if (naive_count_at(naive, question, node) + selector_matches(list[i]->counts_self, own) -
                least >
            list[i]->max_skew)
            return NAIVE_CURABLE;
    }
    return NAIVE_FITS;
}

static bool matches_all_joins(LIST(struct term) terms, label_list labels)
{
    EACH (i, terms)
        if (terms[i]->kind == TERM_JOIN && !selector_matches(terms[i]->selector, labels))
            return false;
    return true;
}

static bool has_company(const struct naive *naive, LIST(struct term) terms, node_id node)
{
    bool everywhere = true, anywhere = false;
    EACH (i, terms) {
        if (terms[i]->kind != TERM_JOIN)
            continue;
        const void *here = labels_value(naive_labels(naive, node), terms[i]->topology);
        bool found = false;
        if (!here)
            return false;
        for (task_id id = 0; id < naive->cluster->tasks.count; id++) {
            if (naive->node_of[id] == NO_NODE ||
                !matches_all_joins(terms, task_at(naive->cluster, id)->group->labels))
                continue;
            const void *there =
                labels_value(naive_labels(naive, naive->node_of[id]), terms[i]->topology);
            anywhere |= there != NULL;
            found |= there == here;
        }
        everywhere &= found;
    }
    return everywhere ||
           (!anywhere &&
            matches_all_joins(terms, task_at(naive->cluster, naive->task)->group->labels));
}

static enum naive_fit affinity(struct naive *naive, const struct rule_use *use, const void *clause,
                               node_id node)
{
    (void)use;
    (void)clause;
    LIST(struct term) own = task_spec(naive->cluster, naive->task)->terms;
    if (!has_company(naive, own, node))
        return NAIVE_HOPELESS;
    EACH (i, own)
        if (own[i]->kind == TERM_AVOID &&
            naive_count_at(
                naive, (struct naive_question){&own[i], own[i]->selector, .key = own[i]->topology},
                node))
            return NAIVE_CURABLE;
    const struct naive_terms *theirs = naive_terms_about(naive);
    EACH_IN (i, theirs) {
        const struct term *term = theirs->at[i];
        if (term->kind == TERM_AVOID &&
            naive_count_at(
                naive, (struct naive_question){term, .term = term, .key = term->topology}, node))
            return NAIVE_CURABLE;
    }
    return NAIVE_FITS;
}

static enum naive_fit caps(struct naive *naive, const struct rule_use *use, const void *clause,
                           node_id node)
{
    (void)use;
    LIST(struct cap) list = clause;
    EACH (i, list) {
        struct naive_question kin = {list[i], list[i]->counted, .key = list[i]->topology};
        if (naive_count_at(naive, kin, node) >= list[i]->most)
            return NAIVE_HOPELESS;
    }
    return NAIVE_FITS;
}

enum naive_fit naive_filter(struct naive *naive, node_id node)
{
    static const struct {
        const struct rule *rule;
        twin *twin;
    } twins[] = {
        {&condition_rule, conditions},
        {&taint_rule, taints},
        {&exclusion_rule, exclusions},
        {&fit_rule, fit},
        {&attach_limit_rule, attach_limits},
        {&supply_rule, supplies},
        {&spread_rule, spreads},
        {&affinity_rule, affinity},
        {&cap_rule, caps},
    };
    if (bits_has(naive->cluster->shut, node))
        return NAIVE_HOPELESS;
    const struct spec *spec = task_spec(naive->cluster, naive->task);
    EACH (i, spec->profile->rules) {
        const struct rule_use *use = spec->profile->rules[i];
        for (size_t t = 0; t < COUNT_OF(twins); t++) {
            enum naive_fit result =
                twins[t].rule == use->rule
                    ? twins[t].twin(naive, use, spec_clause(spec, use->clause), node)
                    : NAIVE_FITS;
            if (result != NAIVE_FITS)
                return result;
        }
    }
    return NAIVE_FITS;
}
