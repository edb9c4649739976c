/* Reads what a pod or a template asks of Kueue, from labels and annotations. */
#include "kube/objects/read_kueue_request.h"

const char *kueue_unmodelled_key(struct reader *r, const struct doc *metadata)
{
    static const char known[] =
        "queue-name priority-class job-min-parallelism job-completions-equal-parallelism "
        "max-exec-time-seconds podset-required-topology podset-preferred-topology "
        "podset-unconstrained-topology podset-slice-required-topology podset-slice-size "
        "podset-group-name podset workload managed job-uid job-owner-gvk job-owner-name "
        "cluster-queue-name local-queue-name role-hash pod-suspending-parent is-group-workload "
        "component-workload-index pod-index-offset safe-to-forcefully-delete";
    static const char *const maps[] = {"labels", "annotations"};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        EACH_ENTRY (entry, r, metadata, maps[i])
            if (text_begins(entry->key, KUEUE_PREFIX) &&
                !text_is_one_of(entry->key + strlen(KUEUE_PREFIX), known))
                return entry_key(r, entry);
    return NULL;
}

const struct kueue_topology_request *
kueue_topology_request_make(struct reader *r, const char *required, const char *preferred,
                            bool is_unconstrained, struct kueue_topology_request rest)
{
    rest.level = required ? required : preferred;
    rest.mode = required ? KUEUE_REQUIRED : preferred ? KUEUE_PREFERRED : KUEUE_UNCONSTRAINED;
    return rest.level || rest.slice_level || is_unconstrained
               ? ATOM_OF(r->atoms, struct kueue_topology_request, &rest)
               : NULL;
}

/* Returns 0 if the annotation is absent, and -1 if it is not a positive number. */
static int64_t annotated_count(struct reader *r, const struct doc *annotations, const char *key)
{
    const char *text = field_view(r, annotations, key);
    long long count;
    return !text                                                              ? 0
           : text_to_integer(text, &count) && count > 0 && count <= INT32_MAX ? count
                                                                              : -1;
}

static void read_topology_annotations(struct reader *r, const struct doc *annotations,
                                      struct kueue_request *request)
{
    const char *required = field_text(r, annotations, KUEUE_PREFIX "podset-required-topology"),
               *preferred = field_text(r, annotations, KUEUE_PREFIX "podset-preferred-topology"),
               *anywhere = field_view(r, annotations, KUEUE_PREFIX "podset-unconstrained-topology");
    struct kueue_topology_request rest = {
        .slice_level = field_text(r, annotations, KUEUE_PREFIX "podset-slice-required-topology"),
        .group = field_text(r, annotations, KUEUE_PREFIX "podset-group-name"),
        .slice_size = annotated_count(r, annotations, KUEUE_PREFIX "podset-slice-size")};
    if (!!required + !!preferred + !!anywhere > 1 || (anywhere && !text_is(anywhere, "true")) ||
        !rest.slice_level != !rest.slice_size ||
        (rest.group && (rest.slice_level || !(required || preferred))))
        request->unmodelled = atom_text(r->atoms, "this combination of topology annotations");
    request->topology = kueue_topology_request_make(r, required, preferred, anywhere, rest);
}

const struct kueue_request *read_kueue_request(struct reader *r, const struct doc *owner,
                                               const struct doc *holder)
{
    const struct doc *outer = field_map(r, owner, "metadata"),
                     *inner = field_map(r, holder, "metadata"),
                     *outer_labels = field_map(r, outer, "labels");
    struct kueue_request request = {field_text(r, outer_labels, KUEUE_QUEUE_NAME),
                                    field_text(r, outer_labels, KUEUE_PREFIX "priority-class")};
    request.is_of_owner = request.queue != NULL;
    const struct doc *inner_labels = field_map(r, inner, "labels");
    if (!request.queue && (request.queue = field_text(r, inner_labels, KUEUE_QUEUE_NAME)))
        request.priority_class = field_text(r, inner_labels, KUEUE_PREFIX "priority-class");
    int64_t max_seconds = annotated_count(r, request.is_of_owner ? outer_labels : inner_labels,
                                          KUEUE_PREFIX "max-exec-time-seconds");
    request.max_seconds = max_seconds > 0 ? max_seconds : 0;
    request.min_count =
        annotated_count(r, field_map(r, outer, "annotations"), KUEUE_PREFIX "job-min-parallelism");
    request.unmodelled = kueue_unmodelled_key(r, outer);
    request.unmodelled = request.unmodelled ? request.unmodelled : kueue_unmodelled_key(r, inner);
    read_topology_annotations(r, field_map(r, inner, "annotations"), &request);
    return request.queue || request.priority_class || request.topology || request.min_count ||
                   request.unmodelled
               ? ATOM_OF(r->atoms, struct kueue_request, &request)
               : NULL;
}
