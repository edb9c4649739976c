/* Runs the attempts of the groups that are due. An attempt asks the engine for a host for each task
 * in a batch, and the group backs off if none is launched. */
#include "base/core/mix.h"
#include "lib/aurora/state.h"
#include "sched/engine/choose.h"

#include <math.h>

enum {
    FIRST_PENALTY_MS = 1000,
    MAX_PENALTY_MS = 60000,
};

static stow_status launch_batch(stow_aurora *a, struct aurora_group *group, int64_t now,
                                bool *launched)
{
    for (uint32_t i = 0; i < a->options.batch_size && group->first_pending != NO_TASK; i++) {
        task_id id = group->first_pending;
        node_id host;
        if (!vec_reserve(&a->events, a->events.count + 1))
            return STOW_ENOMEM;
        TRY(choose_node(a->cluster, id, &host));
        if (host == NO_NODE) /* the rest would fail too, and a group claims one slot at a time */
            return aurora_claim_slot(a, id, now);
        TRY(aurora_assign(a, id, host));
        aurora_drop_offer(a, host);
        vec_put(&a->events, (stow_aurora_event){STOW_AURORA_LAUNCH, aurora_task_handle(a, id),
                                                a->cluster->nodes[host].def->name});
        *launched = true;
    }
    return STOW_OK;
}

static stow_status attempt(stow_aurora *a, struct aurora_group *group, int64_t now)
{
    bool launched = false;
    TRY(launch_batch(a, group, now, &launched));
    if (group->first_pending == NO_TASK)
        return STOW_OK;
    int64_t penalty = group->penalty ? group->penalty : FIRST_PENALTY_MS;
    penalty += llround(mix_as_fraction(mix(a->options.seed, ++a->draws)) * (double)penalty);
    group->penalty = launched ? 0 : penalty < MAX_PENALTY_MS ? penalty : MAX_PENALTY_MS;
    heap_remove(&group->due);
    heap_add(&a->due, &group->due, now + (launched ? 1 : group->penalty), a->draws);
    return STOW_OK;
}

/* Starts a call: clears the events, and ends the reservations that have expired. */
static stow_status begin(stow_aurora *a, int64_t now, stow_error *err)
{
    aurora_enter(a)->events.count = 0;
    TRY(aurora_check_time(now, err));
    for (struct heap_entry *first; (first = heap_first(&a->reservations)) && first->rank <= now;)
        aurora_end_reservation(a, CONTAINER_OF(first, struct aurora_group, reservation));
    return STOW_OK;
}

static stow_status end(stow_aurora *a, stow_status status, stow_aurora_events *out, stow_error *err)
{
    *out = (stow_aurora_events){a->events.at, a->events.count};
    return aurora_leave(a, status, err);
}

stow_status stow_aurora_schedule(stow_aurora *a, int64_t now_ms, size_t max_attempts,
                                 stow_aurora_events *out, stow_error *err)
{
    stow_status status = begin(a, now_ms, err);
    for (; status == STOW_OK && max_attempts && stow_aurora_next_due(a) <= now_ms; max_attempts--)
        status = attempt(a, CONTAINER_OF(heap_first(&a->due), struct aurora_group, due), now_ms);
    return end(a, status, out, err);
}

stow_status stow_aurora_attempt(stow_aurora *a, stow_aurora_task task, int64_t now_ms,
                                stow_aurora_events *out, stow_error *err)
{
    task_id id;
    *out = (stow_aurora_events){0};
    TRY(aurora_find_task(a, task, true, &id, err));
    stow_status status = begin(a, now_ms, err);
    return end(a, status == STOW_OK ? attempt(a, a->tasks.at[id].group, now_ms) : status, out, err);
}

stow_status stow_aurora_search_slots(stow_aurora *a, int64_t now_ms, stow_aurora_events *out,
                                     stow_error *err)
{
    stow_status status = begin(a, now_ms, err);
    return end(a, status == STOW_OK ? aurora_search_slots(a, now_ms) : status, out, err);
}

int64_t stow_aurora_next_due(const stow_aurora *a)
{
    return a->due.count ? heap_first(&a->due)->rank : INT64_MAX;
}
