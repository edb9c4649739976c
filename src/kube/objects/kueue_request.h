/* What a pod or a template asks of Kueue, through its labels and annotations and those of its
 * owner. Both structs are atoms. */
#ifndef KUBE_OBJECTS_KUEUE_REQUEST_H
#define KUBE_OBJECTS_KUEUE_REQUEST_H

#include "base/core/atom.h"

#define KUEUE_PREFIX "kueue.x-k8s.io/"
#define KUEUE_QUEUE_NAME KUEUE_PREFIX "queue-name"

enum kueue_topology_mode {
    KUEUE_UNCONSTRAINED,
    KUEUE_PREFERRED,
    KUEUE_REQUIRED,
};

struct kueue_topology_request {
    const char *level;       /* a node label; NULL if unconstrained */
    const char *slice_level; /* each `slice_size` pods share a domain of this level; may be NULL */
    const char *group;       /* a leader and its workers that have the same name share a domain */
    int64_t mode, slice_size;
};
ATOM_LAYOUT(struct kueue_topology_request, LINKS(level, slice_level, group),
            NUMBERS(mode, slice_size));

struct kueue_request {
    const char *queue, *priority_class; /* each may be NULL */
    const struct kueue_topology_request *topology;
    const char *unmodelled; /* what it uses that stowplan does not model, or NULL */
    /* For an admitted pod: why its replacement might not be a copy of it, or NULL. */
    const char *replacement_doubt;
    int64_t min_count;   /* the fewest pods of a partial admission, or 0 */
    int64_t max_seconds; /* its maximum execution time, or 0 */
    int64_t is_of_owner; /* the workload itself names the queue, and not only its template */
};
ATOM_LAYOUT(struct kueue_request,
            LINKS(queue, priority_class, topology, unmodelled, replacement_doubt),
            NUMBERS(min_count, max_seconds, is_of_owner));

#endif
