/* Builds the forecast by adding up the tasks of each spec. */
#include "sched/engine/forecast.h"

#include "base/core/error.h"

struct spec_total {
    struct forecast_entry entry;
    uint64_t first; /* the earliest position at which the spec appeared */
};

struct tally {
    VEC(struct spec_total) totals;
    struct map index_of; /* spec -> its index in `totals`, plus one */
    bool failed;
};

static void tally_add(struct tally *tally, struct forecast_entry entry, uint64_t position)
{
    struct map_slot *slot = map_slot(&tally->index_of, MAP_KEY(entry.spec));
    if (slot && slot->number) {
        struct spec_total *total = &tally->totals.at[slot->number - 1];
        total->entry.count += entry.count;
        total->first = position < total->first ? position : total->first;
    } else if (slot && vec_push(&tally->totals, (struct spec_total){entry, position})) {
        slot->number = (int64_t)tally->totals.count;
    } else {
        tally->failed = true;
    }
}

static int by_first(const void *a, const void *b)
{
    return ORDER(((const struct spec_total *)a)->first, ((const struct spec_total *)b)->first);
}

static stow_status tally_finish(struct tally *tally, struct cluster *cluster)
{
    struct atoms *atoms = &cluster->atoms;
    size_t begin = list_begin(atoms);
    vec_sort(&tally->totals, by_first);
    EACH_IN (i, &tally->totals)
        list_add(atoms, ATOM_OF(atoms, struct forecast_entry, &tally->totals.at[i].entry));
    LIST(struct forecast_entry) forecast = list_end(atoms, begin);
    vec_free(&tally->totals);
    map_free(&tally->index_of);
    TRY(atoms_check(atoms));
    if (tally->failed)
        return STOW_ENOMEM;
    if (forecast != cluster->forecast)
        cache_clear(&cluster->cache);
    cluster->forecast = forecast;
    return STOW_OK;
}

stow_status forecast_set(struct cluster *cluster, const struct forecast_entry *entries,
                         size_t count)
{
    struct tally tally = {0};
    for (size_t i = 0; i < count; i++)
        tally_add(&tally, entries[i], i);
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
