/* Proves, without placing anything, that the tasks of some failed nodes find other nodes in every
 * order and with no eviction. That saves the removal's reruns, or the whole removal if only its
 * success matters. */
#ifndef WHATIF_QUESTIONS_REMOVAL_PROOF_H
#define WHATIF_QUESTIONS_REMOVAL_PROOF_H

#include "whatif/questions/removal.h"

/* It remembers how many nodes each kind of task fits, so it is valid only while the cluster is as
 * it was at removal_prover_begin(). */
struct removal_prover {
    struct simulation *sim;
    enum removal_mode how;
    bool applies;
    struct map counts; /* see has_enough_nodes() */
};

/* Call this after a run, and after the frontend's prepare(). */
struct removal_prover removal_prover_begin(struct simulation *sim, enum removal_mode how);
void removal_prover_free(struct removal_prover *prover);
/* A result of false means only that there is no proof. If workloads decide the verdict, the proof
 * covers just the tasks that are replaced, and removal_surely_fails_workloads() is then exact. */
bool removal_always_succeeds(struct removal_prover *prover, const struct node_list *nodes);

#endif
