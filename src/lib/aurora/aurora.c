/* The public calls that create and free a scheduler. */
#include "lib/aurora/state.h"

#define MINUTE_MS INT64_C(60000)

/* Fills in the defaults. Returns false if an option is out of range. */
static bool apply_defaults(stow_aurora_options *options)
{
    int64_t overhead[DIMENSION_COUNT];
    int64_t *const durations[] = {&options->preemption_delay_ms, &options->slot_hold_ms,
                                  &options->reservation_ms};
    const int64_t defaults[] = {3 * MINUTE_MS, 5 * MINUTE_MS, 3 * MINUTE_MS};
    options->batch_size = options->batch_size ? options->batch_size : 5;
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        if (*durations[i] < 0 || *durations[i] >= MAX_TIME)
            return false;
        *durations[i] = *durations[i] ? *durations[i] : defaults[i];
    }
    return options->offer_order <= STOW_AURORA_BY_REVOCABLE_CPU &&
           aurora_read_resources(&options->overhead, overhead);
}

stow_status stow_aurora_create(stow_aurora **out, const stow_aurora_options *opts, stow_error *err)
{
    *out = NULL;
    if (opts && opts->size != sizeof *opts)
        return error_set(err, STOW_EINVAL, "the options' size is not sizeof(stow_aurora_options)");
    stow_aurora_options options = opts ? *opts : (stow_aurora_options){0};
    if (!apply_defaults(&options))
        return error_set(err, STOW_EINVAL,
                         "the offer order, the overhead or a duration is out of range");
    stow_aurora *a = calloc(1, sizeof *a);
    if (a && (a->cluster = cluster_create(kernels_choose(NULL)))) {
        a->atoms = &a->cluster->atoms;
        a->options = options;
        a->job_key = atom_private(a->atoms, "job");
        a->dedicated = atom_text(a->atoms, "dedicated");
        a->profile = aurora_profile(a);
        if (!a->atoms->failed) {
            *out = a;
            return STOW_OK;
        }
    }
    stow_aurora_free(a);
    return error_set(err, STOW_ENOMEM, "no memory to create a scheduler");
}

void stow_aurora_free(stow_aurora *a)
{
    if (!a)
        return;
    struct aurora_group *group;
    for (size_t cursor = 0; (group = map_next_pointer(&a->groups, &cursor));)
        aurora_group_free(group);
    map_free(&a->groups);
    vec_free(&a->hosts);
    vec_free(&a->offered);
    vec_free(&a->tasks);
    vec_free(&a->due);
    vec_free(&a->reservations);
    vec_free(&a->events);
    cluster_free(a->cluster);
    free(a);
}
