#include "engine/forecast.h"

#include "base/error.h"

struct tally {
    VEC(struct demand) demands;
    struct map places; /* spec -> its index, plus one */
    bool failed;
};

static void tally_add(struct tally *tally, struct demand demand)
{
    struct map_slot *slot = map_slot(&tally->places, MAP_KEY(demand.spec));
    if (slot && slot->number)
        tally->demands.at[slot->number - 1].count += demand.count;
    else if (slot && vec_push(&tally->demands, demand))
        slot->number = (int64_t)tally->demands.count;
    else
        tally->failed = true;
}

static stow_status tally_finish(struct tally *tally, struct cluster *cluster)
{
    struct atoms *atoms = &cluster->atoms;
    size_t begin = list_begin(atoms);
    EACH_IN (i, &tally->demands)
        list_add(atoms, atom_record(atoms, &tally->demands.at[i], sizeof(struct demand), 1));
    LIST(struct demand) forecast = list_end(atoms, begin);
    vec_free(&tally->demands);
    map_free(&tally->places);
    TRY(atoms_check(atoms));
    if (tally->failed)
        return STOW_ENOMEM;
    if (forecast != cluster->forecast)
        cache_clear(&cluster->cache);
    cluster->forecast = forecast;
    return STOW_OK;
}

stow_status forecast_set(struct cluster *cluster, const struct demand *demands, size_t count)
{
    struct tally tally = {0};
    for (size_t i = 0; i < count; i++)
        tally_add(&tally, demands[i]);
    return tally_finish(&tally, cluster);
}

stow_status forecast_survey(struct cluster *cluster)
{
    struct tally tally = {0};
    EACH_IN (i, &cluster->tasks) {
        const struct task *task = &cluster->tasks.at[i];
        if (task->group && !task->removed && !(task->traits & TRAIT_PINNED))
            tally_add(&tally, (struct demand){task->group->spec, 1});
    }
    return tally_finish(&tally, cluster);
}
