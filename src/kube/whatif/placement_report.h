/* Reports where each pod went in a run or a removal, and why the others went nowhere, and decides
 * the verdict. */
#ifndef KUBE_WHATIF_PLACEMENT_REPORT_H
#define KUBE_WHATIF_PLACEMENT_REPORT_H

#include "kube/translate/message.h"
#include "kube/whatif/run.h"
#include "whatif/answer/view.h"

struct placement {
    const struct pod *pod;
    node_id node;
};

struct unplaced_pod {
    const struct pod *pod;
    struct refusal refusal;
    bool affects_verdict;
};

/* A victim of preemption. `moved_to` is NO_NODE if it gets no new node. */
struct evicted_pod {
    const struct pod *pod, *preemptor;
    node_id from, moved_to;
    bool affects_verdict;
    const char *failure; /* why its replacement would not run although it has room, or NULL */
};

/* Together with the cluster's notes, this is the whole answer. Pods are listed in the order in
 * which they were submitted. */
struct placement_report {
    enum verdict verdict;
    VEC(struct placement) placed;
    VEC(struct unplaced_pod) unplaced;
    VEC(struct evicted_pod) evicted;
    struct pod_list stopped;
    VEC(struct stall) stalled;
};

void placement_report_free(struct placement_report *report);

/* Reports on the run that is in effect, and notes its doubts. The unplaced pods get messages only
 * if `in_words` is set. */
void placement_report_for_run(struct kube_run *run, bool in_words, struct placement_report *out);

/* The replacement of a pod that has lost its node. */
struct replacement {
    struct pod *pod;
    const char *refusal;   /* why it would not be created, or NULL */
    struct pdb_state *pdb; /* the PDB that regains an eviction once this pod starts, or NULL */
    bool was_unready;      /* the pod that it replaces was not ready */
    bool is_running;       /* it has a node, and can start there */
    /* `pod` is a plain pod (plain_pods.h) that replaces itself, and this is its task. */
    bool is_in_place;
    task_id task;
};

struct replacement_list {
    struct replacement *at;
    size_t count, capacity;
};

/* Does the same for a removal, whose new pods are `replacements`. */
void placement_report_for_removal(struct run_state *state,
                                  const struct replacement_list *replacements, bool in_words,
                                  struct placement_report *out);

/* Returns whether it is a failure if the victim gets no new node. For a victim with no controller,
 * that is so only if its eviction `is_caused_by_question`. */
bool victim_needs_node(const struct kube *kube, const struct pod *victim,
                       bool is_caused_by_question);
#endif
