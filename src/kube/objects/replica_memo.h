/* Remembers the last pod that was read, so that its replicas need not be read again in full.
 *
 * A dump lists pods by namespace and name, so the replicas of a workload come one after another,
 * and their trees differ in only a few places. Comparing two trees is several times faster than
 * reading one, since it interns nothing. A zeroed memo is empty. It does not mark its atoms, so it
 * must be freed before garbage is collected. */
#ifndef KUBE_OBJECTS_REPLICA_MEMO_H
#define KUBE_OBJECTS_REPLICA_MEMO_H

#include "base/parse/doc.h"
#include "kube/objects/pod_spec.h"

/* A pod that was read with no error and no unknown field. */
struct remembered_pod {
    struct arena arena;
    const struct doc *doc; /* a copy of its tree, or NULL */
    struct pod_spec spec;  /* as read_pod_spec() returned it */
    label_list labels;
};

/* Pending replicas are mixed with bound ones, and differ from them, so one of each is kept. */
struct replica_memo {
    struct remembered_pod pending, bound;
};

void remembered_pod_set(struct remembered_pod *pod, const struct doc *doc,
                        const struct pod_spec *spec, label_list labels);
/* Returns whether read_pod_spec() would give `doc` the remembered spec, apart from `volumes`,
 * `required_nodes` and `node_name`. */
bool remembered_pod_has_spec_of(const struct remembered_pod *pod, const struct doc *doc);
/* For a `doc` that has the remembered spec, returns whether it has the remembered labels too. */
bool remembered_pod_has_labels_of(const struct remembered_pod *pod, const struct doc *doc);
void replica_memo_free(struct replica_memo *memo);

#endif
