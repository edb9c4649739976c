/* Implements the expansion of templates, with the names, labels and volumes that each built-in
 * controller gives its pods. */
#include "kube/controllers/expand.h"

#include "kube/controllers/exclusive_topology.h"
#include "kube/objects/kinds.h"
#include "kube/translate/storage.h"

#include <inttypes.h>
#include <stdio.h>

label_list labels_with_value(struct kube *kube, label_list labels, const char *key,
                             const char *value)
{
    const struct label *added = label_make(kube->atoms, atom_text(kube->atoms, key), value);
    size_t begin = list_begin(kube->atoms);
    list_add(kube->atoms, added);
    EACH (i, labels)
        if (labels[i]->key != added->key)
            list_add(kube->atoms, labels[i]);
    return list_end(kube->atoms, begin);
}

struct admission_result expand_admit(struct kube *kube, const struct workload *workload)
{
    static const char *const daemon_taints[] = {
        "node.kubernetes.io/disk-pressure",       "node.kubernetes.io/memory-pressure",
        "node.kubernetes.io/pid-pressure",        TAINT_UNSCHEDULABLE,
        "node.kubernetes.io/network-unavailable", /* only with hostNetwork */
    };
    const struct pod_spec *spec = workload->spec;
    if (workload->object.kind == KIND_DAEMON_SET)
        for (size_t i = 0; i < COUNT_OF(daemon_taints) - !spec->host_network; i++)
            spec = admission_add_toleration(kube, spec, daemon_taints[i], "NoSchedule");
    return admission_admit_pod(kube, spec, workload->labels, &workload->object);
}

/* Returns the value of a revision label: the sibling's if it has one, or else one made from the
 * template's fingerprint. */
static const char *revision(struct kube *kube, const struct workload *workload,
                            const struct pod *sibling, const char *key)
{
    const char *shared =
        sibling ? labels_value(sibling->labels, atom_text(kube->atoms, key)) : NULL;
    return shared ? shared
                  : atom_format(kube->atoms, "%016" PRIx64 "%s", workload->fingerprint,
                                workload->restarted_at ? "r" : "");
}

/* Does what JobSet's pod webhook does to every pod of a Job. */
static void join_job_set(struct kube *kube, struct pod_template *template,
                         const struct pod *sibling)
{
    if (exclusive_is_by_node_selector(template->admitted.spec))
        return;
    const char *key = sibling ? kube_label(sibling->labels, JOB_SET_JOB_KEY) : NULL;
    if (key)
        template->labels = labels_with_value(kube, template->labels, JOB_SET_JOB_KEY, key);
    template->labels =
        labels_with_value(kube, template->labels, JOB_SET_PRIORITY,
                          atom_format(kube->atoms, "%" PRId64, template->admitted.spec->priority));
    template->exclusive_topology =
        kube_label(template->workload->pod_annotations, JOB_SET_EXCLUSIVE);
    template->has_leader = key;
}

struct pod_template pod_template_make(struct kube *kube, const struct workload *workload,
                                      struct admission_result admitted, const struct pod *sibling)
{
    struct atoms *atoms = kube->atoms;
    struct pod_template template = {workload, admitted, workload->labels};
    enum kind kind = workload->object.kind;
    const char *name = atom_text(atoms, object_name(&workload->object));
    if (kind_is_scalable(kind) && workload->pods != kube->match_nothing)
        template.siblings = workload->pods;
    if (kind == KIND_DEPLOYMENT) {
        const char *key = atom_text(atoms, "pod-template-hash");
        const char *hash = revision(kube, workload, sibling, key);
        template.labels = labels_with_value(kube, template.labels, key, hash);
        if (!sibling || labels_value(sibling->labels, key))
            template.siblings = list_join(atoms, template.siblings,
                                          list_of_one(atoms, require_value(atoms, key, hash)));
    } else if (kind == KIND_STATEFUL_SET || kind == KIND_DAEMON_SET) {
        const char *key = "controller-revision-hash";
        template.labels =
            labels_with_value(kube, template.labels, key, revision(kube, workload, sibling, key));
    } else if (kind == KIND_JOB || kind == KIND_CRON_JOB) {
        const char *uid =
            sibling ? revision(kube, workload, sibling, "controller-uid") : workload->object.key;
        template.labels = labels_with_value(kube, template.labels, "job-name", name);
        template.labels =
            labels_with_value(kube, template.labels, "batch.kubernetes.io/job-name", name);
        template.labels = labels_with_value(kube, template.labels, "controller-uid", uid);
        template.labels =
            labels_with_value(kube, template.labels, "batch.kubernetes.io/controller-uid", uid);
        if (kube_label(template.labels, JOB_SET_JOB_KEY))
            join_job_set(kube, &template, sibling);
    }
    return template;
}

struct pod *expand_named(struct kube *kube, const struct object *source, const char *key,
                         const struct pod_spec *spec, label_list labels)
{
    struct pod *pod = must(arena_take(&kube->arena, sizeof *pod));
    *pod = (struct pod){
        .object = {.key = key,
                   .namespace = source->namespace,
                   .owner = source->key,
                   .file = source->file,
                   .line = source->line,
                   .kind = KIND_POD,
                   .owner_kind = source->kind,
                   .on_loss = source->kind == KIND_JOB ? LOSS_IS_UNSTATED : source->on_loss,
                   .owner_lacks_scale = source->owner_lacks_scale,
                   .proposed = true},
        .spec = pod_spec_merge_label_keys(kube->atoms, spec, labels),
        .labels = labels,
        .started = INT64_MAX,
        .origin.source = source,
        .engine.task = NO_TASK,
    };
    return pod;
}

static struct pod *make_pod(struct kube *kube, const struct pod_template *template, const char *key,
                            const struct pod_spec *spec, label_list labels)
{
    struct pod *pod = expand_named(kube, &template->workload->object, key, spec, labels);
    pod->object.annotations = template->workload->pod_annotations;
    pod->origin.controller_selector = template->siblings;
    return pod;
}

/* Returns "base-number". It avoids printf, which would dominate the time of a large rollout. */
static const char *numbered_key(struct kube *kube, const char *base, size_t number)
{
    char key[400], digits[20];
    size_t length = atom_size(base) - 1, count = 0;
    if (length + sizeof digits + 2 > sizeof key)
        return atom_format(kube->atoms, "%s-%zu", base, number);
    do
        digits[count++] = (char)('0' + number % 10);
    while (number /= 10);
    memcpy(key, base, length);
    key[length++] = '-';
    while (count)
        key[length++] = digits[--count];
    key[length] = '\0';
    return atom_text_of_length(kube->atoms, key, length);
}

struct pod *expand_replica(struct kube *kube, struct pod_template *template)
{
    const char *key;
    do
        key = numbered_key(kube, template->workload->object.key, template->next_number++);
    while (store_get(&kube->store, KIND_POD, key));
    label_list labels = template->labels;
    if (template->workload->is_indexed)
        labels = labels_with_value(kube, labels, "batch.kubernetes.io/job-completion-index",
                                   atom_text(kube->atoms, strrchr(key, '-') + 1));
    const struct pod_spec *spec = template->admitted.spec;
    if (template->exclusive_topology)
        spec = exclusive_add_to_job_pod(kube->atoms, spec, template->exclusive_topology,
                                        !template->has_leader);
    template->has_leader = true;
    return make_pod(kube, template, key, spec, labels);
}

/* In a row of the table of kinds, a "*" in the template's name stands for the pod's name. */
static const char *claim_name(struct kube *kube, const struct claim_template *template,
                              const char *pod)
{
    const char *star = strchr(template->name, '*');
    return star ? atom_format(kube->atoms, "%.*s%s%s", (int)(star - template->name), template->name,
                              pod, star + 1)
                : atom_format(kube->atoms, "%s-%s", template->name, pod);
}

struct pod *expand_ordinal(struct kube *kube, const struct pod_template *template, int64_t ordinal)
{
    struct atoms *atoms = kube->atoms;
    const struct workload *set = template->workload;
    const char *key = numbered_key(kube, set->object.key, (size_t)ordinal);
    const char *name = atom_text(atoms, key + atom_size(set->object.namespace));
    label_list labels =
        labels_with_value(kube, template->labels, "statefulset.kubernetes.io/pod-name", name);
    labels = labels_with_value(kube, labels, "apps.kubernetes.io/pod-index",
                               atom_text(atoms, strrchr(key, '-') + 1));

    struct pod_spec spec = *template->admitted.spec;
    size_t begin = list_begin(atoms);
    EACH (i, set->claim_templates)
        list_add(atoms, pod_volume_make(
                            atoms, &(struct pod_volume){
                                       .name = set->claim_templates[i]->name,
                                       .claim = claim_name(kube, set->claim_templates[i], name)}));
    EACH (i, spec.volumes) {
        bool replaced = false;
        EACH (j, set->claim_templates)
            replaced |= set->claim_templates[j]->name == spec.volumes[i]->name;
        if (!replaced)
            list_add(atoms, spec.volumes[i]);
    }
    spec.volumes = list_end(atoms, begin);
    return make_pod(kube, template, key, pod_spec_make(atoms, &spec), labels);
}

struct pod *expand_daemon(struct kube *kube, const struct pod_template *template, const char *node)
{
    struct pod_spec spec = *template->admitted.spec;
    spec.required_nodes =
        matcher_of(kube->atoms, require_value(kube->atoms, kube->names.name, node));
    return make_pod(kube, template,
                    atom_format(kube->atoms, "%s-%s", template->workload->object.key, node),
                    pod_spec_make(kube->atoms, &spec), template->labels);
}

void expand_claim(struct kube *kube, const struct pod *pod, const char *name,
                  const struct claim_spec *spec)
{
    struct claim *claim = must_array(1, struct claim);
    claim->object = pod->object;
    claim->object.kind = KIND_CLAIM;
    claim->object.key = kube_key(kube, pod->object.namespace, name);
    claim->spec = spec;
    storage_add_claim(kube, claim);
}

void expand_claims(struct kube *kube, const struct pod *pod)
{
    const char *name = pod_claim_stem(pod);
    LIST(struct pod_volume) volumes = pod->spec->volumes;
    EACH (i, volumes)
        if (volumes[i]->ephemeral)
            expand_claim(kube, pod, atom_format(kube->atoms, "%s-%s", name, volumes[i]->name),
                         volumes[i]->ephemeral);
    if (!pod->origin.source || pod->origin.source->kind != KIND_STATEFUL_SET)
        return;
    LIST(struct claim_template) templates =
        ((const struct workload *)pod->origin.source)->claim_templates;
    if (templates && !store_was_listed(&kube->store, KIND_CLAIM)) {
        /* The pod that this one replaces has claims, and translation will report that they are
         * missing. */
        if (store_get(&kube->store, KIND_POD, pod->object.key))
            return;
        ASSUME(
            kube,
            "the dump holds no claims, so a StatefulSet's new pods are assumed to get new claims");
    }
    EACH (i, templates)
        expand_claim(kube, pod, claim_name(kube, templates[i], name), templates[i]->spec);
}
