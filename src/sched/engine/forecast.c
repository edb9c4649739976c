#include "sched/engine/forecast.h"

#include "base/core/error.h"

struct line {
    struct forecast_entry demand;
    uint64_t first; /* the lowest serial among those that it sums up */
};

struct tally {
    VEC(struct line) lines;
    struct map places; /* spec -> its index, plus one */
    bool failed;
};

static void tally_add(struct tally *tally, struct forecast_entry demand, uint64_t serial)
{
    struct map_slot *slot = map_slot(&tally->places, MAP_KEY(demand.spec));
    if (slot && slot->number) {
        struct line *line = &tally->lines.at[slot->number - 1];
        line->demand.count += demand.count;
        line->first = serial < line->first ? serial : line->first;
    } else if (slot && vec_push(&tally->lines, (struct line){demand, serial})) {
        slot->number = (int64_t)tally->lines.count;
    } else {
        tally->failed = true;
    }
}

static int by_first(const void *a, const void *b)
{
    return ORDER(((const struct line *)a)->first, ((const struct line *)b)->first);
}

static stow_status tally_finish(struct tally *tally, struct cluster *cluster)
{
    struct atoms *atoms = &cluster->atoms;
    size_t begin = list_begin(atoms);
    vec_sort(&tally->lines, by_first);
    EACH_IN (i, &tally->lines)
        list_add(atoms, ATOM_OF(atoms, struct forecast_entry, &tally->lines.at[i].demand));
    LIST(struct forecast_entry) forecast = list_end(atoms, begin);
    vec_free(&tally->lines);
    map_free(&tally->places);
    TRY(atoms_check(atoms));
    if (tally->failed)
        return STOW_ENOMEM;
    if (forecast != cluster->forecast)
        cache_clear(&cluster->cache);
    cluster->forecast = forecast;
    return STOW_OK;
}

stow_status forecast_set(struct cluster *cluster, const struct forecast_entry *demands,
                         size_t count)
{
    struct tally tally = {0};
    for (size_t i = 0; i < count; i++)
        tally_add(&tally, demands[i], i);
    return tally_finish(&tally, cluster);
}

stow_status forecast_from_tasks(struct cluster *cluster)
{
    struct tally tally = {0};
    EACH_IN (i, &cluster->tasks) {
        const struct task *task = &cluster->tasks.at[i];
        if (task->group && !task->removed && !(task->traits & TRAIT_PINNED))
            tally_add(&tally, (struct forecast_entry){task->group->spec, 1}, task->arrival);
    }
    return tally_finish(&tally, cluster);
}
