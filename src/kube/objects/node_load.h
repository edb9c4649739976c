/* The measured load of nodes, from the metrics API, the custom metrics API or Prometheus. A value
 * that is missing or is not a number is never stored, so it stays unknown. */
#ifndef KUBE_OBJECTS_NODE_LOAD_H
#define KUBE_OBJECTS_NODE_LOAD_H

#include "kube/objects/field.h"
#include "sched/plugins/plugins.h"

#define NO_LOAD_KIND LOAD_KINDS

/* One node's newest samples, indexed by LOAD_CPU and LOAD_MEMORY. */
struct node_load {
    struct load_sample {
        double value;  /* a percentage, or with `is_amount` thousandths of cores or of bytes */
        int64_t taken; /* the time of the sample; 0 if there is no sample */
        bool is_amount;
    } of[LOAD_KINDS];
};

/* The samples of all nodes. */
struct node_loads {
    struct map by_node;     /* node name -> struct node_load */
    const char *node_label; /* the label of a Prometheus series that names the node */
};

/* Stores the samples in a document whose "kind" is `type`. Returns false if the document is neither
 * a sample nor a Prometheus response. For such a response, `kind` says whether CPU or memory was
 * queried; with NO_LOAD_KIND, its labels or its file's name must say so. */
bool node_load_read(struct reader *r, const struct doc *doc, const char *type, size_t kind);

/* Returns NULL if the node has no sample. */
const struct node_load *node_load_find(const struct kube *kube, const char *node);
/* Returns the time of the newest sample of any node, or 0. */
int64_t node_load_newest_time(const struct kube *kube);
/* Forgets the nodes whose samples are all older than `time`. */
void node_load_forget_before(struct kube *kube, int64_t time);
void node_load_free_all(struct kube *kube);

#endif
