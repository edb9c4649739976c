/* Evaluates the formulas of a row for one custom object. */
#ifndef KUBE_OPERATORS_ROW_EVALUATION_H
#define KUBE_OPERATORS_ROW_EVALUATION_H

#include "kube/operators/custom_objects.h"

/* The evaluation of rows for one object, and for the custom objects that it creates. */
struct row_evaluation {
    struct evaluation e;
    struct custom_objects *all;
    const struct custom_object *root;
    bool is_for_owner; /* objects() also lists trimmed objects */
};

/* The values that it makes last as long as the struct kube. */
struct row_evaluation row_evaluation_begin(struct custom_objects *all,
                                           const struct custom_object *root, stow_error *err);
/* Returns the map of `creates`, `unknown` and the like for the object. */
const struct doc *row_evaluate(struct row_evaluation *run, const struct custom_object *object);
/* Evaluates a formula of the object's row. `labels` is a map for those that can read it, or NULL.
 */
const struct doc *row_evaluate_formula(struct row_evaluation *run,
                                       const struct custom_object *object,
                                       const struct formula *formula, const struct doc *labels);

#endif
