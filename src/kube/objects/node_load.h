/* Nodes' measured load, as the metrics API, the custom metrics API and Prometheus give it. A value
 * that is missing or is not a number is never stored, so it stays unknown. */
#ifndef KUBE_OBJECTS_NODE_LOAD_H
#define KUBE_OBJECTS_NODE_LOAD_H

#include "kube/objects/field.h"
#include "sched/plugins/plugins.h"

#define NO_LOAD_KIND LOAD_KINDS

/* The newest sample of each of LOAD_CPU and LOAD_MEMORY. */
struct node_load {
    struct sample {
        double value;  /* a percentage, or with `is_amount` thousandths of cores or of bytes */
        int64_t taken; /* 0 if there is none */
        bool is_amount;
    } of[LOAD_KINDS];
};

/* The samples of all nodes. */
struct node_loads {
    struct map by_node;     /* node name -> struct node_load */
    const char *node_label; /* the label of a Prometheus series that names the node */
};

/* Returns whether the object, whose "kind" is `type`, was a sample or a reply of Prometheus. For
 * such a reply, `kind` says what was asked; with NO_LOAD_KIND its labels or its file's name must.
 */
bool node_load_read(struct reader *r, const struct doc *doc, const char *type, size_t kind);

/* NULL if the node has no sample. */
const struct node_load *node_load_find(const struct kube *kube, const char *node);
int64_t node_load_newest_time(const struct kube *kube);
void node_load_forget_before(struct kube *kube, int64_t time);
void node_load_free_all(struct kube *kube);

#endif
