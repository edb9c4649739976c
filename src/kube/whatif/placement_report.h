/* Where does everything pending, and everything proposed, go? */
#ifndef KUBE_WHATIF_PLACEMENT_REPORT_H
#define KUBE_WHATIF_PLACEMENT_REPORT_H

#include "kube/translate/message.h"
#include "kube/whatif/run.h"

struct placement {
    const struct pod *pod;
    node_id node;
};

struct unplaced_pod {
    const struct pod *pod;
    struct refusal refusal;
    bool affects_verdict; /* toward the verdict */
};

struct evicted_pod {
    const struct pod *pod, *preemptor;
    node_id from, moved_to;
    bool affects_verdict;
    const char *failure; /* why its replacement would not run, though there is room for it */
};

/* With `kube->notes`. Pods come in the order in which they were submitted. */
struct placement_report {
    enum verdict verdict;
    VEC(struct placement) placed;
    VEC(struct unplaced_pod) unplaced;
    VEC(struct evicted_pod) evicted;
    struct pod_list stopped;
    VEC(const char *) stalled; /* a sentence for each rollout that cannot finish */
};

void placement_report_free(struct placement_report *report);

/* Refusals have messages only if they are to be `in_words`. */
void placement_report_for_run(struct kube_run *run, bool in_words, struct placement_report *out);

/* The replacement of a pod that has lost its node. */
struct replacement {
    struct pod *pod;
    const char *refusal;   /* why it would not be created */
    struct pdb_state *pdb; /* the budget that it gives back once it has a node */
    bool was_unready;      /* the pod that it replaces */
};

struct replacement_list {
    struct replacement *at;
    size_t count, capacity;
};

void placement_report_for_removal(struct run_state *state,
                                  const struct replacement_list *replacements, bool in_words,
                                  struct placement_report *out);

/* Whether it matters if the victim gets no new node. One with no controller matters only where the
 * question `is_caused_by_question` for its eviction. */
bool victim_needs_node(const struct kube *kube, const struct pod *victim,
                       bool is_caused_by_question);
#endif
