/* Static types, and how they are matched with signatures, as in cel-go's checker/types.go. */
#ifndef KUBE_CEL_TYPES_H
#define KUBE_CEL_TYPES_H

#include "kube/cel/tree.h"

const struct cel_type *cel_type_new(struct cel_tree *tree, enum cel_kind kind,
                                    const struct cel_type *first, const struct cel_type *second);
/* Returns the type that is spelled as in a signature. */
const struct cel_type *cel_type_spelled(struct cel_tree *tree, const char *spelling);

/* Returns whether a value of this type may be of any kind. */
bool cel_type_is_dynamic(const struct cel_type *type);
bool cel_type_contains(const struct cel_type *type, enum cel_kind kind);
bool cel_types_are_same(const struct cel_type *a, const struct cel_type *b);
/* Returns the more general of two types, or NULL if they have no value in common. */
const struct cel_type *cel_type_join(struct cel_tree *tree, const struct cel_type *a,
                                     const struct cel_type *b);

/* Returns the type of the result, or NULL if the types of the node's children do not match the
 * parameters. Sets the kinds of the parameters in `candidate`. */
const struct cel_type *cel_type_apply(struct cel_tree *tree, const char *signature,
                                      const struct cel_node *node, struct cel_candidate *candidate);

#endif
