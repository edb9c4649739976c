/* Finding a task's shape, and running its steps on a batch of nodes. */
#include "sched/engine/shape.h"

#include "base/core/error.h"
#include "sched/engine/prepare.h"
#include "sched/engine/workspace.h"

struct shape_key {
    const struct spec *spec;
    const selector *passed_tests;
    LIST(struct term) terms;
};
ATOM_LAYOUT(struct shape_key, LINKS(spec, passed_tests, terms));

static void add_term(void *term, void *atoms)
{
    list_add(atoms, term);
}

static const struct shape_key *key_of(struct cluster *cluster, const struct group *group)
{
    struct atoms *atoms = &cluster->atoms;
    const struct spec *spec = group->spec;
    size_t begin = list_begin(atoms);
    EACH (i, spec->self_tests)
        if (selector_matches(spec->self_tests[i], group->labels))
            list_add(atoms, spec->self_tests[i]);
    const selector *passed = list_end(atoms, begin);
    selector_index_visit(&cluster->groups.terms, group->labels, add_term, atoms);
    LIST(struct term) terms = list_end(atoms, begin);
    return ATOM(atoms, struct shape_key, spec, passed, terms);
}

stow_status shape_of(struct cluster *cluster, task_id task, struct shape **out)
{
    struct cache *cache = &cluster->cache;
    if (cache->spoiled || cache_is_over_budget(cache))
        cache_clear(cache);
    struct group *group = task_at(cluster, task)->group;
    uint64_t era = cache->era + cluster->groups.term_changes;
    if (!group->shape || group->shape_era != era) {
        const struct shape_key *key = key_of(cluster, group);
        TRY(atoms_check(&cluster->atoms));
        struct shape *shape = map_get(&cache->entries, key);
        if (!shape) {
            TRY(workspace_ensure(cluster));
            TRY(prepare_shape(cluster, group, key->terms, &shape));
            if (!map_put(&cache->entries, key, shape))
                return STOW_ENOMEM;
        }
        group->shape = shape;
        group->shape_era = era;
    }
    *out = group->shape;
    return STOW_OK;
}

uint64_t shape_filter(const struct shape *shape, enum steps steps, const struct batch *batch,
                      uint64_t live)
{
    for (size_t i = 0; live && i < shape->filter_count; i++) {
        const struct filter *filter = &shape->filters[i];
        if (steps & (filter->relative ? RELATIVE_STEPS : LOCAL_STEPS))
            live = filter->narrow(filter, batch, live);
    }
    return live;
}

void shape_score(const struct shape *shape, const struct batch *batch, double *totals)
{
    for (size_t lane = 0; lane < batch->lanes; lane += LANE_GROUP)
        memset(totals + lane, 0, LANE_GROUP * sizeof *totals);
    for (size_t i = 0; i < shape->score_count; i++)
        if (shape->scores[i].local)
            shape->scores[i].local(&shape->scores[i], batch, totals);
}

bool shape_fits(struct cluster *cluster, const struct shape *shape, node_id node)
{
    return shape_filter(shape, ALL_STEPS, &(struct batch){cluster, &node, 0, 1}, 1);
}

stow_status shape_grants(struct cluster *cluster, const struct shape *shape, node_id node,
                         LIST(struct grant) *out)
{
    *out = NULL;
    if (!shape->has_grants)
        return STOW_OK;
    size_t begin = list_begin(&cluster->atoms);
    for (size_t i = 0; i < shape->filter_count; i++)
        if (shape->filters[i].assign)
            shape->filters[i].assign(&shape->filters[i], cluster, node);
    *out = list_end(&cluster->atoms, begin);
    return atoms_check(&cluster->atoms);
}
