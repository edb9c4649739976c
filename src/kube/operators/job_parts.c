/* A part starts at the earliest stage that its order allows, and stays until every part that could
 * run beside it has started. */
#include "kube/operators/job_parts.h"

enum {
    MAX_PARTS = 64,
};

struct parts {
    struct part {
        const char *name;
        uint64_t ended_before; /* a bit for each part that has ended when this one starts */
        int32_t first_stage, last_stage;
    } at[MAX_PARTS];
    size_t count;
};

/* Returns the part's index, or the count if there is no such part. */
static size_t index_of(const struct parts *parts, const char *name)
{
    size_t index = 0;
    while (index < parts->count && parts->at[index].name != name)
        index++;
    return index;
}

static void wait_for(const struct parts *parts, struct part *part, LIST(char) names, bool to_end)
{
    EACH (i, names) {
        size_t index = index_of(parts, names[i]);
        if (index == parts->count)
            continue;
        const struct part *awaited = &parts->at[index];
        part->ended_before |= awaited->ended_before | (uint64_t)to_end << index;
        if (awaited->first_stage + to_end > part->first_stage)
            part->first_stage = awaited->first_stage + to_end;
    }
}

/* Returns false if there are too many parts. */
static bool list_parts(const struct creations *creations, struct parts *parts)
{
    EACH_OF (const struct creation, made, creations->at, creations->count) {
        if (!made->set || index_of(parts, made->part) < parts->count)
            continue;
        if (parts->count == MAX_PARTS)
            return false;
        struct part part = {made->part};
        wait_for(parts, &part, made->after, true);
        wait_for(parts, &part, made->after_ready, false);
        parts->at[parts->count++] = part;
    }
    return true;
}

/* Sets the last stage of a part. Returns whether it then runs beside a part that waits for it. */
static bool set_last_stage(struct parts *parts, size_t index)
{
    int32_t last = 0, first_successor = NEVER_ENDS, last_successor = 0;
    EACH_OF (const struct part, other, parts->at, parts->count) {
        if (!(other->ended_before >> index & 1)) {
            last = other->first_stage > last ? other->first_stage : last;
            continue;
        }
        first_successor =
            other->first_stage < first_successor ? other->first_stage : first_successor;
        last_successor = other->first_stage > last_successor ? other->first_stage : last_successor;
    }
    parts->at[index].last_stage = last < last_successor ? last : NEVER_ENDS;
    return first_successor <= last;
}

void job_parts_assign_stages(struct kube *kube, struct creations *creations)
{
    struct parts parts = {0};
    bool has_order = false;
    EACH_IN (i, creations)
        has_order |= creations->at[i].after != NULL;
    bool is_listed = has_order && list_parts(creations, &parts),
         is_overestimated = has_order && !is_listed;
    for (size_t i = 0; is_listed && i < parts.count; i++)
        is_overestimated |= set_last_stage(&parts, i);
    EACH_OF (struct creation, made, creations->at, is_listed ? creations->count : 0) {
        if (!made->set)
            continue;
        made->set->first_stage = parts.at[index_of(&parts, made->part)].first_stage;
        made->set->last_stage = parts.at[index_of(&parts, made->part)].last_stage;
    }
    if (is_overestimated)
        must_push(&creations->assumed,
                  atom_text(kube->atoms, "its parts can overlap in several ways, so some that "
                                         "follow each other are taken to run together"));
}

struct demand {
    double devices, cpu, memory;
};

static bool runs_in_stage(const struct pod_set *set, int32_t stage)
{
    return set && set->first_stage <= stage && stage <= set->last_stage;
}

static struct demand demand_of(struct kube *kube, const struct creations *creations, int32_t stage)
{
    struct demand total = {0};
    EACH_OF (const struct creation, made, creations->at, creations->count) {
        const struct workload *workload = (const struct workload *)made->object;
        quantities requests = runs_in_stage(made->set, stage) && workload->spec
                                  ? pod_spec_total(kube->atoms, workload->spec, false, NULL)
                                  : NULL;
        EACH (i, requests) {
            double amount = (double)quantity_millis(requests[i]) *
                            (workload->replicas < 0 ? 1 : workload->replicas);
            total.devices += strchr(requests[i]->name, '/') ? amount : 0;
            total.cpu += requests[i]->name == kube->names.cpu ? amount : 0;
            total.memory += requests[i]->name == kube->names.memory ? amount : 0;
        }
    }
    return total;
}

static bool is_less(struct demand a, struct demand b)
{
    return a.devices != b.devices ? a.devices < b.devices
           : a.cpu != b.cpu       ? a.cpu < b.cpu
                                  : a.memory < b.memory;
}

void job_parts_keep_peak(struct kube *kube, const struct creations *creations)
{
    int32_t last = 0;
    EACH_OF (const struct creation, made, creations->at, creations->count) {
        if (made->set && made->running >= 0)
            return;
        last = made->set && made->set->first_stage > last ? made->set->first_stage : last;
    }
    int32_t peak = last;
    for (int32_t stage = last; stage--;)
        if (is_less(demand_of(kube, creations, peak), demand_of(kube, creations, stage)))
            peak = stage;
    EACH_OF (const struct creation, made, creations->at, peak < last ? creations->count : 0) {
        if (!made->set)
            continue;
        if (!runs_in_stage(made->set, peak))
            ((struct workload *)made->object)->replicas = 0;
        made->set->first_stage = 0;
        made->set->last_stage = NEVER_ENDS;
    }
}
