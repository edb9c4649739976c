/* Each rerun of the play is followed by the same rerun of the move. */
#include "whatif/questions/sequels.h"

#include "whatif/questions/certainty.h"

enum {
    FEW_REGIONS = 64
};

static uint64_t *nodes_used(const struct cluster *cluster, const struct outcome *play)
{
    uint64_t *used = must_array(cluster->block_count, uint64_t);
    EACH_IN (i, &play->placed)
        bits_add(used, task_at(cluster, play->placed.at[i])->node);
    return used;
}

static bool has_any(const struct node_list *nodes, const uint64_t *set)
{
    EACH_IN (i, nodes)
        if (bits_has(set, nodes->at[i]))
            return true;
    return false;
}

uint64_t *sequels_regions_to_try(const struct cluster *cluster, const struct outcome *play,
                                 const struct region_list *regions)
{
    uint64_t *used = nodes_used(cluster, play),
             *set = must_array(regions->count / 64 + 1, uint64_t);
    for (size_t i = 0; play->placed.count && i < regions->count; i++)
        if (regions->count <= FEW_REGIONS || has_any(&regions->at[i].nodes, used))
            bits_add(set, i);
    free(used);
    return set;
}

struct trying {
    struct scene *scene;
    const struct region_list *regions;
    enum leaving how;
    bool stops_early;
    struct sequels out;
    size_t failures; /* of the regions, each once */
};

/* `used` are the nodes where the play has put something. */
static void try_region(struct trying *t, struct survey *survey, size_t region, const uint64_t *used)
{
    struct scene *scene = t->scene;
    const struct node_list *nodes = &t->regions->at[region].nodes;
    struct trial trial = trial_begin(scene);
    struct vacated own = vacate_quietly(scene, nodes, t->how, survey->rerun, &survey->outcome);
    if (own.failures || own.lost) {
        survey->holds = false;
        t->failures += !bits_has(t->out.failed, region);
        bits_add(t->out.failed, region);
        t->out.fails_first |= !survey->rerun;
        survey->is_futile =
            survey->is_futile ||
            (!survey->rerun && !has_any(nodes, used) &&
             (own.lost || own.is_vetoed ||
              (survey->outcome.missed.count && outcome_has_misfit(scene, &survey->outcome))));
    }
    trial_undo(scene, trial);
}

/* One that has failed before is tried again only in search of a play after which all hold. */
static void try_regions(struct survey *survey, void *context)
{
    struct trying *t = context;
    struct cluster *cluster = t->scene->cluster;
    uint64_t *used = nodes_used(cluster, &survey->outcome),
             *tried = sequels_regions_to_try(cluster, &survey->outcome, t->regions);
    t->scene->ops->expect(t->scene, t->how);
    for (size_t i = 0; i < t->regions->count && !(t->stops_early && t->failures); i++)
        if (bits_has(t->out.failed, i) ? survey->seeks && survey->holds : bits_has(tried, i))
            try_region(t, survey, i, used);
    survey->is_futile |= t->stops_early;
    survey->has_seen_all = t->stops_early ? t->failures : t->failures == t->regions->count;
    free(used);
    free(tried);
}

static void try_after_each_play(struct trying *t)
{
    size_t tasks = 0;
    EACH_IN (i, t->regions)
        tasks += nodes_count_tasks(t->scene->cluster, &t->regions->at[i].nodes);
    t->out.failed = must_array(t->regions->count / 64 + 1, uint64_t);
    t->out.play = play_survey(t->scene, tasks, try_regions, t);
}

struct sequels sequels_survey(struct scene *scene, const struct region_list *regions,
                              enum leaving how)
{
    struct trying t = {scene, regions, how};
    try_after_each_play(&t);
    return t.out;
}

bool sequels_all_hold(struct scene *scene, const struct region_list *regions, enum leaving how)
{
    struct trying t = {scene, regions, how, true};
    try_after_each_play(&t);
    free(t.out.failed);
    return !t.failures;
}

void sequels_doubt(struct scene *scene, const struct sequels *sequels, struct vacating *futures,
                   size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (bits_has(sequels->failed, i))
            view_depends_on_order(scene, &futures[i].view);
}
