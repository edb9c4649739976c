/* Implements uncounted_objects.h. */
#include "kube/admission/uncounted_objects.h"

#include "kube/admission/quota.h"
#include "kube/objects/pod_set.h"

/* What the earlier custom objects of a namespace may add. */
struct totals {
    quantities uncounted, optional;
};

static millis amount_of(quantities counts, const char *resource)
{
    return quantity_millis(quantities_find(counts, resource));
}

static void doubt_count(struct kube *kube, const struct object *object, const char *quota,
                        const char *name, millis count, millis left, bool is_optional)
{
    kube_doubt(kube, is_optional ? ASSUME_UNLISTED : NOT_ASSUMABLE, kube_describe(kube, object),
               atom_format(kube->atoms,
                           "%s its operator add up to %lld of %s, and the quota %s may have room "
                           "for only %lld",
                           is_optional ? "may have changed in a way that makes" : "makes",
                           (long long)(count / 1000), name, quota,
                           (long long)(left > 0 ? left / 1000 : 0)));
}

static void check_quota(struct kube *kube, const struct resource_quota *quota,
                        const struct object *object, struct totals earlier)
{
    const struct pod_set *set = pod_set_of(object);
    const millis *used = quota_use_of(kube, quota).now;
    EACH (i, used && selector_matches(quota->scopes, NULL) ? quota->hard : NULL) {
        const char *name = quota->hard[i]->name, *quota_name = object_name(&quota->object);
        const char *resource =
            text_begins(name, "count/") ? atom_text(kube->atoms, name + strlen("count/")) : name;
        millis own = amount_of(set->uncounted_objects, resource),
               most = own + amount_of(set->optional_objects, resource);
        millis left = quantity_millis(quota->hard[i]) - used[i] -
                      amount_of(earlier.uncounted, resource),
               least_left = left - amount_of(earlier.optional, resource);
        if (own && own > left)
            doubt_count(kube, object, quota_name, name, own, left, false);
        else if (most && most > least_left)
            doubt_count(kube, object, quota_name, name, most, least_left, true);
    }
}

void uncounted_objects_check(struct kube *kube)
{
    struct map by_namespace = {0};
    EACH_IN (i, &kube->proposal.objects) {
        const struct object *object = kube->proposal.objects.at[i];
        const struct pod_set *set = pod_set_of(object);
        if (!set || (!set->uncounted_objects && !set->optional_objects) ||
            !quota_exists_in(kube, object->namespace))
            continue;
        struct map_slot *slot = must_slot(&by_namespace, object->namespace);
        struct totals *totals = slot->pointer =
            slot->pointer ? slot->pointer : must(arena_array(&kube->arena, 1, sizeof *totals));
        EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA)
            if (quota->object.namespace == object->namespace)
                check_quota(kube, quota, object, *totals);
        *totals = (struct totals){
            quantities_merge(kube->atoms, totals->uncounted, set->uncounted_objects, ADD_UP),
            quantities_merge(kube->atoms, totals->optional, set->optional_objects, ADD_UP)};
    }
    map_free(&by_namespace);
}
