/* Models operators, which create pods for custom objects. A row of the table of kinds says which
 * built-in objects an operator would create. They join the proposal, and from there on go through
 * the same admission and rollouts as any other. docs/kinds.md describes the rows.
 *
 *   rows.h            the table, and reading its files
 *   custom_objects.h  the input's custom objects
 *   saved_fields.h    what a snapshot keeps of them
 *   row_evaluation.h  evaluating their rows
 *   owners.h          what they do when their pods or Jobs are lost
 *   creations.h       the built-in objects for one custom object
 *   job_parts.h       the stages of a job
 *   schemas.h         the fields that an object's CustomResourceDefinition lacks
 *   near_misses.h     the fields that look misspelt, if there is no such definition
 *   numbering.h       the numbers of pods that several pools share
 *   immutable_sets.h  the updates that the operator refuses
 *   running_sets.h    what the dump already runs of those objects
 *   other_objects.h   how many Services, Secrets and the like the operator may add
 *   borrowers.h       the dump's objects that take a template which the proposal changes
 *   scale_targets.h   the dump's objects that a proposed autoscaler scales */
#ifndef KUBE_OPERATORS_OPERATORS_H
#define KUBE_OPERATORS_OPERATORS_H

#include "kube/operators/custom_objects.h"

/* Adds to the proposal what the operators would create, and marks the dump's pods with what their
 * operators do when they are lost. Call it once all the input is loaded, and before kube_build().
 * `on_created` is optional, and is called with each object. */
stow_status operators_apply(struct custom_objects *all,
                            void (*on_created)(void *context, const struct object *object,
                                               const struct doc *doc),
                            void *context, stow_error *err);

#endif
