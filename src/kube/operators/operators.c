/* Implements operators.h. */
#include "kube/operators/operators.h"

#include "kube/objects/kinds.h"
#include "kube/operators/borrowers.h"
#include "kube/operators/immutable_sets.h"
#include "kube/operators/job_parts.h"
#include "kube/operators/other_objects.h"
#include "kube/operators/owners.h"
#include "kube/operators/running_sets.h"
#include "kube/operators/scale_targets.h"

struct applier {
    struct custom_objects *all;
    struct kube *kube;
    struct operator_pods pods;
    struct map workloads; /* those in the proposal so far, by key */
    void (*on_created)(void *context, const struct object *object, const struct doc *doc);
    void *context;
};

static void record_notes(struct kube *kube, const struct custom_object *object,
                         const struct creations *made)
{
    const char *name = kube_describe_custom(kube, object->type, object->key);
    EACH_IN (i, &made->unknown)
        kube_doubt_unassumable(kube, name, made->unknown.at[i]);
    EACH_IN (i, &made->refused)
        notes_reject_object(&kube->notes, name, made->refused.at[i]);
    EACH_IN (i, &made->assumed)
        ASSUME(kube, "%s: %s", name, made->assumed.at[i]);
}

/* Returns whether two stand-ins of one name are for the same pods, as when the rows of an
 * operator's cluster and of its pools both describe them. */
static bool are_the_same_pods(const struct workload *a, const struct workload *b)
{
    const char *group = strchr(a->object.owner_type, '.');
    return b->set && b->set->is_stand_in && a->object.kind == b->object.kind &&
           a->pods == b->pods &&
           strncmp(group, strchr(b->object.owner_type, '.'), strcspn(group, "/") + 1) == 0;
}

/* A stand-in has nothing to do with another workload of its name, so it then takes another. */
static void avoid_taken_name(struct applier *a, struct workload *stand_in)
{
    for (const char **key = &stand_in->object.key;;
         *key = atom_format(a->kube->atoms, "%s-pods", *key)) {
        const struct workload *other = map_get(&a->workloads, *key);
        if (other ? other->pods != a->kube->match_nothing && are_the_same_pods(stand_in, other)
                  : !store_get(&a->kube->store, stand_in->object.kind, *key))
            return;
    }
}

static void propose(struct applier *a, struct creation *made)
{
    if (made->set && made->set->is_stand_in)
        avoid_taken_name(a, (struct workload *)made->object);
    if (made->set)
        must_have_memory(map_put(&a->workloads, made->object->key, made->object));
    must_push(&a->kube->proposal.objects, made->object);
    if (a->on_created)
        a->on_created(a->context, made->object, made->doc);
    made->object = NULL;
}

static void assign_numbers(struct kube *kube, struct creations *made)
{
    EACH_OF (struct creation, each, made->at, made->count) {
        const char *doubt =
            each->numbering
                ? numbering_assign(kube, each->numbering, (const void *)each->object, each->set)
                : NULL;
        if (doubt)
            must_push(&made->unknown, doubt);
    }
}

/* An error in the dump's version of the object only leaves it out of the comparison. */
static stow_status apply_object(struct applier *a, const struct custom_object *object,
                                stow_error *err)
{
    struct creations made = {0}, before = {0};
    stow_status status = creations_list(a->all, object, &made, err);
    if (status == STOW_OK) {
        const struct custom_object *old = custom_objects_find(a->all, object, false);
        bool has_old = old && creations_list(a->all, old, &before, &(stow_error){0}) == STOW_OK;
        job_parts_assign_stages(a->kube, &made);
        assign_numbers(a->kube, &made);
        immutable_sets_check(a->kube, &made, has_old ? &before : NULL);
        running_sets_compare(a->kube, &a->pods, &made, has_old ? &before : NULL);
        if (a->all->keeps_only_peaks)
            job_parts_keep_peak(a->kube, &made);
        other_objects_estimate(a->kube, object, old, &made, has_old ? &before : NULL);
        record_notes(a->kube, object, &made);
        EACH_IN (i, &made)
            propose(a, &made.at[i]);
    }
    creations_free(&made);
    creations_free(&before);
    return status;
}

stow_status operators_apply(struct custom_objects *all,
                            void (*on_created)(void *context, const struct object *object,
                                               const struct doc *doc),
                            void *context, stow_error *err)
{
    struct kube *kube = all->kube;
    struct applier a = {all, kube, .on_created = on_created, .context = context};
    for (size_t i = 0; all->proposed.count && i < kube->proposal.objects.count; i++)
        if (kind_is_workload(kube->proposal.objects.at[i]->kind))
            must_have_memory(map_put(&a.workloads, kube->proposal.objects.at[i]->key,
                                     kube->proposal.objects.at[i]));
    stow_status status = kube->input.has_custom_owners ? owners_mark_dump(all, err) : STOW_OK;
    for (size_t i = 0; status == STOW_OK && i < all->proposed.count; i++)
        status = apply_object(&a, all->proposed.at[i], err);
    struct custom_list affected = {0};
    if (status == STOW_OK) {
        borrowers_find(all, &affected);
        scale_targets_find_custom(all, &affected);
        custom_list_sort(&affected);
    }
    for (size_t i = 0; status == STOW_OK && i < affected.count; i++) {
        if (i && affected.at[i] == affected.at[i - 1])
            continue;
        struct custom_object proposed = *affected.at[i];
        proposed.is_proposed = true;
        status = apply_object(&a, &proposed, err);
    }
    vec_free(&affected);
    if (status == STOW_OK && all->proposed.count)
        scale_targets_propose_built_in(kube, &a.workloads);
    operator_pods_free(&a.pods);
    map_free(&a.workloads);
    if (status != STOW_OK || !all->rows.has_shipped_error)
        return status;
    return error_set(err, STOW_EINVAL, "%s", all->rows.shipped_error.message);
}
