/* Finds a task's class in the cache, and has it built if it is missing. */
#include "sched/engine/task_class.h"

#include "base/core/error.h"
#include "sched/engine/prepare.h"
#include "sched/engine/workspace.h"

/* What identifies a class: the spec, those of its `self_selectors` that match the task's labels,
 * and the affinity terms of any task that match those labels. */
struct task_class_key {
    const struct spec *spec;
    const selector *matched_selectors;
    LIST(struct affinity_term) terms;
};
ATOM_LAYOUT(struct task_class_key, LINKS(spec, matched_selectors, terms));

static void add_term(void *term, void *atoms)
{
    list_add(atoms, term);
}

static const struct task_class_key *key_of(struct cluster *cluster,
                                           const struct replica_group *group)
{
    struct atoms *atoms = &cluster->atoms;
    const struct spec *spec = group->spec;
    size_t begin = list_begin(atoms);
    EACH (i, spec->self_selectors)
        if (selector_matches(spec->self_selectors[i], group->labels))
            list_add(atoms, spec->self_selectors[i]);
    const selector *matched = list_end(atoms, begin);
    selector_index_visit(&cluster->groups.terms, group->labels, add_term, atoms);
    LIST(struct affinity_term) terms = list_end(atoms, begin);
    return ATOM(atoms, struct task_class_key, spec, matched, terms);
}

stow_status task_class_of(struct cluster *cluster, task_id task, struct task_class **out)
{
    struct cache *cache = &cluster->cache;
    if (cache->is_invalid || cache_is_over_budget(cache))
        cache_clear(cache);
    struct replica_group *group = task_at(cluster, task)->group;
    uint64_t generation = cache->clears + cluster->groups.term_changes;
    if (!group->class || group->class_generation != generation) {
        const struct task_class_key *key = key_of(cluster, group);
        TRY(atoms_check(&cluster->atoms));
        struct task_class *class = map_get(&cache->entries, key);
        if (!class) {
            TRY(workspace_ensure(cluster));
            TRY(prepare_task_class(cluster, group, key->terms, &class));
            if (!map_put(&cache->entries, key, class))
                return STOW_ENOMEM;
        }
        group->class = class;
        group->class_generation = generation;
        cluster->groups.has_classes = true;
    }
    *out = group->class;
    return STOW_OK;
}
