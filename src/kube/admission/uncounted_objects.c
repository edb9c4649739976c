/* Implements uncounted_objects.h. */
#include "kube/admission/uncounted_objects.h"

#include "kube/admission/quota.h"
#include "kube/objects/pod_set.h"

/* `total` is what this object and the earlier ones in its namespace may add. */
static void check_quota(struct kube *kube, const struct resource_quota *quota,
                        const struct object *object, quantities total)
{
    const millis *used = quota_use_of(kube, quota).now;
    EACH (i, used && selector_matches(quota->scopes, NULL) ? quota->hard : NULL) {
        const char *name = quota->hard[i]->name;
        const char *resource =
            text_begins(name, "count/") ? atom_text(kube->atoms, name + strlen("count/")) : name;
        millis own =
            quantity_millis(quantities_find(pod_set_of(object)->uncounted_objects, resource));
        millis left = quantity_millis(quota->hard[i]) - used[i] -
                      (quantity_millis(quantities_find(total, resource)) - own);
        if (own && own > left)
            kube_doubt_unassumable(
                kube, kube_describe(kube, object),
                atom_format(kube->atoms,
                            "makes its operator add up to %lld of %s, and the quota %s may have "
                            "room for only %lld",
                            (long long)(own / 1000), name, object_name(&quota->object),
                            (long long)(left > 0 ? left / 1000 : 0)));
    }
}

void uncounted_objects_check(struct kube *kube)
{
    struct map totals = {0}; /* by namespace */
    EACH_IN (i, &kube->proposal.objects) {
        const struct object *object = kube->proposal.objects.at[i];
        const struct pod_set *set = pod_set_of(object);
        if (!set || !set->uncounted_objects || !quota_exists_in(kube, object->namespace))
            continue;
        struct map_slot *slot = must_slot(&totals, object->namespace);
        quantities total =
            quantities_merge(kube->atoms, slot->constant, set->uncounted_objects, ADD_UP);
        slot->constant = total;
        EACH_OBJECT (struct resource_quota, quota, &kube->store, KIND_RESOURCE_QUOTA)
            if (quota->object.namespace == object->namespace)
                check_quota(kube, quota, object, total);
    }
    map_free(&totals);
}
