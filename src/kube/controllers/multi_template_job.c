#include "kube/controllers/multi_template_job.h"

#include "kube/controllers/expand.h"
#include "kube/controllers/ownership.h"
#include "kube/objects/annotations.h"
#include "kube/objects/batch_hooks.h"

#include <inttypes.h>

#define JOB_NAME "volcano.sh/job-name"

struct maker {
    struct kube *kube;
    const struct multi_template_job *multi_template;
    struct change *change;
    const char *name;
    bool is_job;
    struct map wanted; /* the keys of its pods */
};

int64_t multi_template_job_size(const struct multi_template_job *multi_template)
{
    int64_t pods = 0;
    EACH (i, multi_template->parts)
        pods += multi_template->parts[i]->replicas;
    return pods * multi_template->copies;
}

static const char *number_text(struct maker *m, int64_t number)
{
    return atom_format(m->kube->atoms, "%" PRId64, number);
}

/* `index` counts within the part; a set's leader is its part 0. */
static const char *pod_key(struct maker *m, int64_t copy, size_t part, int64_t index)
{
    struct atoms *atoms = m->kube->atoms;
    const char *base = m->multi_template->object.key;
    if (m->is_job)
        return atom_format(atoms, "%s-%s-%" PRId64, base, m->multi_template->parts[part]->name,
                           index);
    return part ? atom_format(atoms, "%s-%" PRId64 "-%" PRId64, base, copy, index + 1)
                : atom_format(atoms, "%s-%" PRId64, base, copy);
}

static label_list pod_labels(struct maker *m, int64_t copy, size_t part, int64_t index)
{
    struct kube *kube = m->kube;
    const struct multi_template_part *of = m->multi_template->parts[part];
    if (m->is_job) {
        label_list labels = expand_label(kube, of->labels, JOB_NAME, m->name);
        labels = expand_label(kube, labels, VOLCANO_ROLE, of->name);
        return expand_label(kube, labels, "volcano.sh/task-index", number_text(m, index));
    }
    label_list labels = expand_label(kube, of->labels, LWS_LABEL("name"), m->name);
    labels = expand_label(kube, labels, LWS_LABEL("group-index"), number_text(m, copy));
    labels = expand_label(kube, labels, LWS_LABEL("group-key"), pod_key(m, copy, 0, 0));
    return expand_label(kube, labels, LWS_LABEL("worker-index"),
                        number_text(m, part ? index + 1 : 0));
}

static bool is_a_gang(const struct maker *m)
{
    return m->is_job || m->kube->leader_worker_sets_are_gangs ||
           text_is(m->multi_template->parts[0]->spec->scheduler, "volcano");
}

/* Returns its name, which for one that runs already is the name that its pods give. */
static const char *put_group(struct maker *m, int64_t copy)
{
    struct kube *kube = m->kube;
    const struct multi_template_job *multi_template = m->multi_template;
    const char *name = NULL, *queue = kube_label(multi_template->object.annotations, VOLCANO_QUEUE);
    size_t begin = list_begin(kube->atoms);
    EACH (i, multi_template->parts) {
        const struct multi_template_part *part = multi_template->parts[i];
        const struct pod *first = store_get(&kube->store, KIND_POD, pod_key(m, copy, i, 0));
        name = name || !first ? name : kube_label(first->object.annotations, GROUP_NAME);
        queue = queue ? queue : kube_label(part->annotations, VOLCANO_QUEUE);
        if (m->is_job)
            list_add(kube->atoms,
                     ATOM(kube->atoms, struct role_minimum, part->name, part->min_members));
    }
    if (!name)
        name = m->is_job ? m->name : atom_format(kube->atoms, "%s-%" PRId64, m->name, copy);
    struct pod_group *group = must_array(1, struct pod_group);
    *group = (struct pod_group){
        multi_template->object, multi_template->queue ? multi_template->queue : queue,
        multi_template->priority_class, .roles = list_end(kube->atoms, begin),
        .min_members = multi_template->min_members};
    group->object.kind = KIND_VOLCANO_GROUP;
    group->object.key = kube_key(kube, multi_template->object.namespace, name);
    store_put(&kube->store, &group->object);
    batch_hooks_object_changed(kube, KIND_VOLCANO_GROUP, group->object.key);
    return name;
}

static void want_pod(struct maker *m, const char *key, const struct pod_spec *spec,
                     label_list labels, label_list annotations)
{
    struct kube *kube = m->kube;
    struct pod *existing = store_get(&kube->store, KIND_POD, key);
    bool runs = existing && !existing->finished && !existing->object.terminating;
    must_hold(map_put(&m->wanted, key, key));
    if (existing && existing->finished && !existing->has_failed && m->is_job)
        return;
    if (runs && pod_looks_like(kube, existing, spec, NULL)) {
        must_push(&m->change->kept, existing);
        return;
    }
    if (runs) {
        must_push(&m->change->surplus, existing);
        kube_note_unknown(kube, kube_describe(kube, &m->multi_template->object),
                          atom_text(kube->atoms, "changes the template of pods that exist, and "
                                                 "stowplan does not model its rollout"));
    }
    struct pod *pod = expand_named(kube, &m->multi_template->object, key, spec, labels);
    pod->object.annotations = annotations;
    must_push(&m->change->fresh, pod);
}

static void make_copy(struct maker *m, int64_t copy)
{
    struct kube *kube = m->kube;
    const char *group = is_a_gang(m) ? put_group(m, copy) : NULL;
    EACH (i, m->multi_template->parts) {
        const struct multi_template_part *part = m->multi_template->parts[i];
        struct admission_result admitted = admission_admit_pod(
            kube, part->spec, pod_labels(m, copy, i, 0), &m->multi_template->object);
        label_list annotations = part->annotations;
        annotations = group ? expand_label(kube, annotations, GROUP_NAME, group) : annotations;
        if (m->is_job)
            annotations = expand_label(kube, annotations, VOLCANO_ROLE, part->name);
        if (admitted.refusal && part->replicas)
            m->change->refusal = admitted.refusal;
        for (int64_t index = 0; index < part->replicas; index++)
            want_pod(m, pod_key(m, copy, i, index), admitted.spec, pod_labels(m, copy, i, index),
                     annotations);
    }
}

void multi_template_job_reconcile(struct kube *kube,
                                  const struct multi_template_job *multi_template,
                                  struct change *change)
{
    struct maker m = {kube, multi_template, change,
                      atom_text(kube->atoms, object_name(&multi_template->object)),
                      multi_template->object.kind == KIND_VOLCANO_JOB};
    for (int64_t copy = 0; copy < multi_template->copies; copy++)
        make_copy(&m, copy);
    const char *label = atom_text(kube->atoms, m.is_job ? JOB_NAME : LWS_LABEL("name"));
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD)
        if (pod->object.namespace == multi_template->object.namespace && !pod->finished &&
            !pod->object.terminating && labels_value(pod->labels, label) == m.name &&
            !map_get(&m.wanted, pod->object.key))
            must_push(&change->surplus, pod);
    map_free(&m.wanted);
}
