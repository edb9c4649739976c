/* The scheduler's lifetime, and what its calls share. */
#include "lib/aurora/state.h"

#define MAX_AMOUNT (INT64_C(1) << 40)
#define MAX_TIME (INT64_C(1) << 62)
#define MINUTE_MS INT64_C(60000)

bool aurora_read_resources(const stow_aurora_resources *from, int64_t *to)
{
    const int64_t values[] = {from->cpu_milli, from->ram_mb, from->disk_mb, from->ports,
                              from->gpus};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (values[i] < 0 || values[i] > MAX_AMOUNT)
            return false;
        to[i] = values[i];
    }
    return true;
}

stow_status aurora_check_time(int64_t now, stow_error *err)
{
    return now < 0 || now > MAX_TIME ? error_set(err, STOW_EINVAL, "the time is not from 0 to 2^62")
                                     : STOW_OK;
}

static bool fill_in(stow_aurora_options *options)
{
    int64_t overhead[DIMENSION_COUNT];
    int64_t *const spans[] = {&options->preemption_delay_ms, &options->slot_hold_ms,
                              &options->reservation_ms};
    const int64_t defaults[] = {3 * MINUTE_MS, 5 * MINUTE_MS, 3 * MINUTE_MS};
    options->batch_size = options->batch_size ? options->batch_size : 5;
    for (size_t i = 0; i < COUNT_OF(spans); i++) {
        if (*spans[i] < 0 || *spans[i] >= MAX_TIME)
            return false;
        *spans[i] = *spans[i] ? *spans[i] : defaults[i];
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
    if (!fill_in(&options))
        return error_set(err, STOW_EINVAL,
                         "the offer order, the overhead or a span of time is out of range");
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
        aurora_group_release(group);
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

stow_aurora *aurora_enter(stow_aurora *a)
{
    if (a->atoms->count <= 2 * a->atoms_after_collection + 4096)
        return a;
    atom_mark(a->profile);
    atom_mark(a->job_key);
    atom_mark(a->dedicated);
    const struct aurora_group *group;
    for (size_t cursor = 0; (group = map_next_pointer(&a->groups, &cursor));) {
        atom_mark(group->spec);
        atom_mark(group->labels);
    }
    cluster_collect(a->cluster);
    a->atoms_after_collection = a->atoms->count;
    return a;
}

stow_status aurora_leave(stow_aurora *a, stow_status status, stow_error *err)
{
    bool ran_out = atoms_check(a->atoms) != STOW_OK;
    return status != STOW_OK && (ran_out || status == STOW_ENOMEM)
               ? error_set(err, STOW_ENOMEM, "the scheduler is out of memory")
               : status;
}
