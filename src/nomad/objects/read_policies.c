/* Reads a group's update, migrate, reschedule and disconnect blocks, with the server's defaults and
 * validation. */
#include "nomad/objects/read.h"

#define SECOND INT64_C(1000000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

/* A group's block, and its job's block from which it inherits each missing field. Either may be
 * NULL. */
struct block {
    struct reader *r;
    const struct doc *own, *inherited;
};

static const struct doc *setting(struct block block, const char *key)
{
    const struct doc *own = field_get(block.r, block.own, key);
    return own && own->type != DOC_NULL ? own : field_get(block.r, block.inherited, key);
}

static int64_t count_in(struct block block, const char *key, int64_t fallback)
{
    return value_integer(block.r, setting(block, key), fallback, 0, INT32_MAX);
}

static int64_t duration_in(struct block block, const char *key, int64_t fallback)
{
    return value_nanoseconds(block.r, setting(block, key), fallback);
}

static bool flag_in(struct block block, const char *key, bool fallback)
{
    const struct doc *value = value_of_type(block.r, setting(block, key), DOC_BOOL);
    return value ? doc_is_true(value) : fallback;
}

static void reject_if(bool is_wrong, struct block block, const struct nomad_group *group,
                      const char *problem)
{
    if (is_wrong && (block.own || block.inherited))
        reject(block.r, block.own ? block.own : block.inherited, "the group \"%.80s\" %s",
               group->name, problem);
}

static void read_update(struct block update, struct nomad_group *group)
{
    /* The server prints a block of zeros for a job that has no update block. */
    if (!update.own && !count_in(update, "MaxParallel", 1) && !duration_in(update, "Stagger", 1))
        return;
    int64_t canaries = count_in(update, "Canary", 0);
    if (group->job->type == JOB_SERVICE)
        group->policies.update_parallel = count_in(update, "MaxParallel", 1);
    if (group->policies.update_parallel)
        group->policies.canaries =
            value_integer(update.r, setting(update, "Canary"), 0, 0, UINT16_MAX);
    int64_t healthy = duration_in(update, "HealthyDeadline", 5 * MINUTE),
            progress = duration_in(update, "ProgressDeadline", 10 * MINUTE);
    reject_if(job_is_batch(group->job), update, group,
              "has an update block, which a batch or sysbatch job cannot have");
    reject_if(!canaries && flag_in(update, "AutoPromote", false), update, group,
              "has auto_promote, but no canary");
    reject_if(canaries && group->volumes_per_alloc, update, group,
              "cannot have both canaries and a per_alloc volume");
    reject_if(duration_in(update, "MinHealthyTime", 10 * SECOND) >= healthy, update, group,
              "needs a min_healthy_time below its healthy_deadline");
    reject_if(progress && healthy >= progress, update, group,
              "needs a healthy_deadline below its progress_deadline");
}

static void read_migrate(struct block migrate, struct nomad_group *group)
{
    bool is_service = group->job->type == JOB_SERVICE;
    group->policies.migrate_parallel = count_in(migrate, "MaxParallel", is_service);
    reject_if(!is_service, migrate, group, "has a migrate block, which only a service can have");
    reject_if(duration_in(migrate, "MinHealthyTime", 10 * SECOND) >
                  duration_in(migrate, "HealthyDeadline", 5 * MINUTE),
              migrate, group, "migrates with a min_healthy_time above its healthy_deadline");
}

static void read_reschedule(struct block reschedule, struct nomad_group *group)
{
    bool is_service = group->job->type == JOB_SERVICE,
         is_unlimited = flag_in(reschedule, "Unlimited", is_service);
    int64_t attempts = count_in(reschedule, "Attempts", group->job->type == JOB_BATCH);
    int64_t interval = duration_in(reschedule, "Interval", is_service ? 0 : 24 * HOUR),
            delay = duration_in(reschedule, "Delay", (is_service ? 30 : 5) * SECOND);
    group->policies.reschedules = is_unlimited ? INT64_MAX : attempts;
    group->policies.reschedule_interval = interval;
    reject_if(job_is_system(group->job), reschedule, group,
              "has a reschedule block, which a system or sysbatch job cannot have");
    if (!group->policies.reschedules)
        return;
    const char *function = value_view(reschedule.r, setting(reschedule, "DelayFunction"));
    bool is_constant = function ? text_is(function, "constant") : !is_service;
    reject_if(attempts && is_unlimited, reschedule, group,
              "has reschedule attempts, and so needs unlimited = false");
    reject_if(delay < 5 * SECOND, reschedule, group, "has a reschedule delay below 5s");
    reject_if(!is_constant && duration_in(reschedule, "MaxDelay", is_service ? HOUR : 0) < delay,
              reschedule, group, "has a reschedule max_delay below its delay");
    reject_if(!is_unlimited && interval < 15 * SECOND, reschedule, group,
              "has a reschedule interval below 15s");
    reject_if(!is_unlimited && interval / (is_constant ? attempts : 1) < delay, reschedule, group,
              "has a reschedule interval too short for its attempts");
}

static void read_disconnect(struct block disconnect, struct nomad_group *group)
{
    const struct doc *stop = setting(disconnect, "StopOnClientAfter");
    bool has_stop = stop && stop->type != DOC_NULL;
    group->policies.has_lost_after = duration_in(disconnect, "LostAfter", 0) > 0;
    group->policies.has_stop_after = duration_in(disconnect, "StopOnClientAfter", 0) > 0;
    group->policies.replaces_disconnected = flag_in(disconnect, "Replace", true);
    reject_if(has_stop && group->policies.has_lost_after, disconnect, group,
              "cannot have both lost_after and stop_on_client_after");
    reject_if(has_stop && job_is_system(group->job), disconnect, group,
              "has stop_on_client_after, which a system or sysbatch job cannot have");
}

void nomad_read_policies(struct reader *r, const struct doc *job, const struct doc *doc,
                         struct nomad_group *group)
{
    read_update((struct block){r, field_map(r, doc, "Update"), field_map(r, job, "Update")}, group);
    read_migrate((struct block){r, field_map(r, doc, "Migrate"), field_map(r, job, "Migrate")},
                 group);
    read_reschedule(
        (struct block){r, field_map(r, doc, "ReschedulePolicy"), field_map(r, job, "Reschedule")},
        group);
    read_disconnect((struct block){r, field_map(r, doc, "Disconnect")}, group);
    /* Since 1.10, the server drops these legacy fields from a submitted job. */
    group->has_legacy_disconnect =
        !r->is_strict && (field_bool(r, doc, "PreventRescheduleOnLost") ||
                          (!group->policies.reschedules &&
                           value_nanoseconds(r, field_get(r, doc, "MaxClientDisconnect"), 0) > 0));
}
