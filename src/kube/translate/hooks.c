/* Follows the steps of a deployment, and gives each pod the phases in which it runs. */
#include "kube/translate/hooks.h"

#include "kube/admission/admission_state.h"
#include "kube/admission/quota.h"
#include "kube/objects/kinds.h"
#include "kube/translate/dropped.h"
#include "kube/translate/object_versions.h"
#include "kube/translate/presence.h"

struct hook_plan {
    struct hook_timing release;
    size_t phase_count;
    struct map timings; /* a proposed pod or workload -> its struct hook_timing */
    struct object_versions versions;
};

struct planner {
    struct kube *kube;
    struct hook_plan *plan;
    struct deploy_order order;
    struct map presence; /* an item's id -> enum presence */
};

static void add_version(struct planner *p, const struct object *object, size_t phase,
                        enum version_origin origin)
{
    if (object)
        object_versions_add(p->kube, &p->plan->versions,
                            (struct object_version){phase, object->kind, object->key, origin});
}

static void set_presence(struct planner *p, const struct deploy_item *item, size_t phase,
                         enum presence presence)
{
    must_slot(&p->presence, item->id)->number = presence;
    add_version(p, item->object, phase, presence == PRESENT ? AS_PROPOSED : AS_DELETED);
}

static void record_start(struct planner *p)
{
    struct kube *kube = p->kube;
    EACH_IN (i, &kube->proposal.items) {
        const struct deploy_item *item = kube->proposal.items.at[i];
        const struct object *object = item->object;
        struct map_slot *slot = must_slot(&p->presence, item->id);
        enum presence presence = presence_at_start(kube, &p->order.releases, item);
        slot->number = presence > slot->number ? presence : slot->number;
        add_version(p, object, 0, AS_IN_DUMP);
        if (object && object->kind == KIND_RESOURCE_QUOTA && !item->events)
            quota_keep_for_hooks(kube, object->namespace);
    }
    EACH_OF (struct dropped_object, each, kube->proposal.dropped.at, kube->proposal.dropped.count)
        add_version(p, dropped_get(kube, each), 0, AS_IN_DUMP);
}

/* The release's pods may be created an instant before, but none that comes later is. */
static void record_dropped(struct planner *p, size_t phase)
{
    const struct kube_proposal *proposal = &p->kube->proposal;
    EACH_OF (struct dropped_object, each, proposal->dropped.at, proposal->dropped.count) {
        must_slot(&p->presence, each->id)->number = proposal->is_whole ? DROPPED : MAY_BE_DROPPED;
        if (proposal->is_whole && each->kind != KIND_NAMESPACE)
            add_version(p, dropped_get(p->kube, each), phase, AS_DELETED);
    }
}

/* Returns the object of a step. A hook that runs again gets a copy, and its first pods end. */
static const struct object *object_for(struct planner *p, const struct deploy_step *step)
{
    const struct object *object = step->item->object;
    struct hook_timing *earlier = map_get(&p->plan->timings, object);
    if (!earlier)
        return object;
    if (earlier->last_phase >= step->phase)
        earlier->last_phase = step->phase - 1;
    size_t size = kind_info(object->kind)->size;
    struct object *copy = memcpy(must(malloc(size)), object, size);
    must_push(&p->kube->proposal.objects, copy);
    return copy;
}

/* A tool waits for a hook's Job or Pod to finish. Any other workload runs until it is deleted. */
static void time_pods(struct planner *p, const struct deploy_step *step)
{
    const struct deploy_item *item = step->item;
    enum kind kind = item->object->kind;
    struct hook_timing timing = {step->phase, AFTER_ALL_PHASES};
    if (item->creator && step->event) {
        kube_doubt_unassumable(
            p->kube, item->creator->id,
            atom_text(p->kube->atoms,
                      "is a hook, but its operator's pods are judged as if "
                      "they started with the release; remove the annotation to accept that"));
        return;
    }
    presence_check_needs(p->kube, &p->presence, step, &timing);
    if (step->event) {
        timing.hook =
            atom_format(p->kube->atoms, "the %s hook %s", hook_event_name(step->event), item->id);
        timing.last_phase = kind == KIND_JOB || kind == KIND_POD ? step->phase
                            : item->is_deleted_after             ? step->last_phase_of_side
                                                                 : AFTER_ALL_PHASES;
    }
    if (!timing.hook && !timing.refusal && !timing.start_error)
        return;
    struct hook_timing *kept = must(arena_array(&p->kube->arena, 1, sizeof *kept));
    *kept = timing;
    must_have_memory(map_put(&p->plan->timings, object_for(p, step), kept));
}

/* Helm 3 then fails, while Helm 4 and Argo CD update the object, and so do not run a Job again. */
static void doubt_leftover(struct kube *kube, const struct deploy_step *step)
{
    if (step->event && !step->item->creator && !step->item->is_deleted_first &&
        deploy_item_is_in_dump(kube, step->item))
        kube_doubt(kube, ASSUME_RECREATED, step->item->id,
                   atom_text(kube->atoms, "is a hook that exists already, and its delete policy "
                                          "does not remove it first, so creating it may fail"));
}

/* Helm deletes the hooks of one side of the release together, and Argo CD at the end of a sync. */
static size_t deletion_phase(const struct planner *p, const struct deploy_step *step)
{
    return step->event & (PRE_SYNC | SYNC | POST_SYNC) ? p->order.phase_count
                                                       : step->last_phase_of_side + 1;
}

static void follow_steps(struct planner *p)
{
    const struct deploy_step *steps = p->order.steps.at;
    VEC(const struct deploy_step *) to_delete = {0};
    for (size_t phase = 0, end = 0; phase <= p->order.phase_count; phase++) {
        EACH_IN (i, &to_delete)
            if (deletion_phase(p, to_delete.at[i]) == phase)
                set_presence(p, to_delete.at[i]->item, phase, DELETED_BY_POLICY);
        if (phase == p->order.release_phase)
            record_dropped(p, phase);
        size_t first = end;
        for (; end < p->order.steps.count && steps[end].phase == phase; end++) {
            doubt_leftover(p->kube, &steps[end]);
            set_presence(p, steps[end].item, phase, PRESENT);
            if (steps[end].event && steps[end].item->is_deleted_after)
                must_push(&to_delete, &steps[end]);
        }
        for (size_t i = first; i < end; i++)
            if (steps[i].item->object && kind_runs_pods(steps[i].item->object->kind))
                time_pods(p, &steps[i]);
    }
    vec_free(&to_delete);
}

/* Removes the hooks that have no step from the proposal. */
static void drop_idle_hooks(struct planner *p)
{
    struct kube_proposal *proposal = &p->kube->proposal;
    struct map is_idle = {0}; /* an object of either sort -> 1 or 0 */
    EACH_IN (i, &proposal->items) {
        const struct deploy_item *m = proposal->items.at[i];
        must_slot(&is_idle, m->object ? (const void *)m->object : m->other)->number = 1;
    }
    EACH_IN (i, &p->order.steps) {
        const struct deploy_item *m = p->order.steps.at[i].item;
        must_slot(&is_idle, m->object ? (const void *)m->object : m->other)->number = 0;
    }
    size_t kept = 0;
    EACH_IN (i, &proposal->objects) {
        if (must_slot(&is_idle, proposal->objects.at[i])->number)
            free(proposal->objects.at[i]);
        else
            proposal->objects.at[kept++] = proposal->objects.at[i];
    }
    proposal->objects.count = kept;
    kept = 0;
    EACH_IN (i, &proposal->other_objects)
        if (!must_slot(&is_idle, proposal->other_objects.at[i])->number)
            proposal->other_objects.at[kept++] = proposal->other_objects.at[i];
    proposal->other_objects.count = kept;
    map_free(&is_idle);
}

void hooks_plan(struct kube *kube)
{
    if (!kube->proposal.hook_count && !kube->proposal.dropped.count)
        return;
    struct planner p = {kube, must_new(struct hook_plan), deploy_order_make(kube)};
    *p.plan = (struct hook_plan){{p.order.release_phase, AFTER_ALL_PHASES}, p.order.phase_count};
    kube->proposal.hooks = p.plan;
    record_start(&p);
    follow_steps(&p);
    drop_idle_hooks(&p);
    deploy_order_free(&p.order);
    map_free(&p.presence);
}

void hooks_note_applied(struct kube *kube)
{
    if (kube->proposal.hooks)
        object_versions_note_applied(kube, &kube->proposal.hooks->versions);
}

void hooks_free(struct kube *kube)
{
    struct hook_plan *plan = kube->proposal.hooks;
    vec_free(&kube->proposal.items);
    vec_free(&kube->proposal.dropped);
    if (!plan)
        return;
    map_free(&plan->timings);
    vec_free(&plan->versions.list);
    free(plan);
}

size_t hooks_phase_count(const struct kube *kube)
{
    return kube->proposal.hooks ? kube->proposal.hooks->phase_count : 1;
}

size_t hooks_release_phase(const struct kube *kube)
{
    return hooks_timing(kube, NULL)->phase;
}

const struct hook_timing *hooks_timing(const struct kube *kube, const struct object *object)
{
    static const struct hook_timing only_phase = {0, AFTER_ALL_PHASES};
    const struct hook_plan *plan = kube->proposal.hooks;
    const struct hook_timing *own = plan ? map_get(&plan->timings, object) : &only_phase;
    return own ? own : &plan->release;
}

void hooks_show_phase(struct kube *kube, size_t phase)
{
    struct hook_plan *plan = kube->proposal.hooks;
    if (!plan)
        return;
    object_versions_show(kube, &plan->versions, phase);
    if (kube->proposal.is_before_release != (phase < plan->release.phase))
        map_free(&kube->admission->webhook_backends);
    kube->proposal.is_before_release = phase < plan->release.phase;
}
