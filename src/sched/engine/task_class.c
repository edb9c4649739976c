/* Finds a task's class in the cache, and has it built if it is missing. */
#include "sched/engine/task_class.h"

#include "base/core/error.h"
#include "sched/engine/prepare.h"
#include "sched/engine/workspace.h"

static void add_term(void *term, void *atoms)
{
    list_add(atoms, term);
}

/* Returns whether preparing the class again would give the same results, after nodes may have
 * changed. If not, its tables are freed. */
static bool is_current(struct cluster *cluster, struct task_class *class)
{
    struct cache *cache = &cluster->cache;
    if (class->checked_at == cache->node_updates)
        return !class->is_outdated;
    class->is_outdated |= class->checked_at < cache->classes_outdated_at;
    EACH_OF (const struct score, score, class->scores, class->score_count)
        if (!class->is_outdated && score->is_current)
            class->is_outdated = !score->is_current(score, cluster);
    EACH_OF (const struct filter, filter, class->filters, class->filter_count)
        if (!class->is_outdated && filter->is_current)
            class->is_outdated = !filter->is_current(filter);
    class->checked_at = cache->node_updates;
    if (class->is_outdated && class->ranking)
        cache_drop_table(cache, class->ranking);
    if (class->is_outdated && class->eviction_costs)
        cache_drop_table(cache, class->eviction_costs);
    return !class->is_outdated;
}

/* A class is identified by the spec, those of its `self_selectors` that match the task's labels,
 * and the affinity terms of any task that match those labels. */
static stow_status find_class(struct cluster *cluster, const struct replica_group *group,
                              struct task_class **out)
{
    static const char creator;
    struct atoms *atoms = &cluster->atoms;
    const struct spec *spec = group->spec;
    size_t begin = list_begin(atoms);
    EACH (i, spec->self_selectors)
        if (selector_matches(spec->self_selectors[i], group->labels))
            list_add(atoms, spec->self_selectors[i]);
    const selector *matched = list_end(atoms, begin);
    selector_index_visit(&cluster->groups.terms, group->labels, add_term, atoms);
    LIST(struct affinity_term) terms = list_end(atoms, begin);
    TRY(atoms_check(atoms));
    void **entry =
        cache_entry(&cluster->cache, (struct cache_key){&creator, {spec, matched, terms}});
    if (!entry)
        return STOW_ENOMEM;
    if (!*entry || !is_current(cluster, *entry)) {
        struct task_class *class;
        TRY(workspace_ensure(cluster));
        TRY(prepare_task_class(cluster, group, terms, &class));
        class->checked_at = cluster->cache.node_updates;
        *entry = class;
    }
    *out = *entry;
    return STOW_OK;
}

stow_status task_class_of(struct cluster *cluster, task_id task, struct task_class **out)
{
    struct cache *cache = &cluster->cache;
    if (cache->is_invalid || cache_is_over_budget(cache))
        cache_clear(cache);
    cache->unused_updates = 0;
    struct replica_group *group = task_at(cluster, task)->group;
    uint64_t generation = cache->clears + cluster->groups.term_changes;
    if (!group->class || group->class_generation != generation ||
        !is_current(cluster, group->class)) {
        TRY(find_class(cluster, group, &group->class));
        group->class_generation = generation;
        cluster->groups.has_classes = true;
    }
    *out = group->class;
    return STOW_OK;
}
