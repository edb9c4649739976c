/* The steps that the public calls share: checking amounts and times, collecting unused atoms on
 * entry, and reporting a lack of memory. */
#include "lib/aurora/state.h"

#define MAX_AMOUNT (INT64_C(1) << 40)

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

stow_aurora *aurora_enter(stow_aurora *a)
{
    if (!atoms_collection_is_due(a->atoms, a->atoms_after_collection))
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
