/* Implements immutable_sets.h. */
#include "kube/operators/immutable_sets.h"

static bool is_same(const struct creation *a, const struct creation *b)
{
    const struct workload *x = (const void *)a->object, *y = (const void *)b->object;
    return a->immutable == b->immutable && a->object->key == b->object->key &&
           a->after == b->after && a->after_ready == b->after_ready &&
           (!a->immutable || (x->replicas == y->replicas && x->completions == y->completions &&
                              x->spec->containers == y->spec->containers));
}

static const struct creation *compare_with_old(const struct creations *made,
                                               const struct creations *before,
                                               const struct creation *first)
{
    EACH_IN (i, made)
        if (made->at[i].immutable && (i >= before->count || !is_same(&made->at[i], &before->at[i])))
            return &made->at[i];
    return made->count == before->count ? NULL : first;
}

/* A dump with one of the object's workloads has all of them, apart from those that wait. */
static const struct creation *compare_with_dump(struct kube *kube, const struct creations *made,
                                                const struct creation *first)
{
    size_t owned = 0, kept = 0;
    EACH_OBJECT (struct object, real, &kube->store, first->object->kind)
        owned += have_same_operator_owner(real, first->object) && !real->terminating;
    EACH_OF (const struct creation, each, made->at, owned ? made->count : 0) {
        if (!each->immutable)
            continue;
        bool exists = store_get(&kube->store, each->object->kind, each->object->key);
        if (!exists && !each->after && !each->after_ready)
            return each;
        kept += exists;
    }
    return kept < owned ? first : NULL;
}

void immutable_sets_check(struct kube *kube, const struct creations *made,
                          const struct creations *before)
{
    EACH_OF (const struct creation, first, made->at, made->count) {
        if (!first->immutable)
            continue;
        const struct creation *changed =
            before ? compare_with_old(made, before, first) : compare_with_dump(kube, made, first);
        if (changed)
            changed->set->is_refused_update = true;
        return;
    }
}
