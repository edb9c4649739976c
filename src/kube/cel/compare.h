/* Equality and order of values, and the lookups that rest on them. */
#ifndef KUBE_CEL_COMPARE_H
#define KUBE_CEL_COMPARE_H

#include "kube/cel/value.h"

/* Returns a bool, or an error if `a` is of a kind that Kubernetes adds and `b` is of another. */
struct cel_value cel_equal(struct cel_run *run, struct cel_value a, struct cel_value b);
/* Returns the int -1, 0 or 1, or an error if the operator < does not apply. */
struct cel_value cel_order(struct cel_run *run, struct cel_value a, struct cel_value b);

bool cel_list_has(struct cel_run *run, struct cel_value list, struct cel_value wanted);
/* Returns the value of a key, or NULL. A map's default plays no part. */
const struct cel_value *cel_map_find(struct cel_run *run, struct cel_value map,
                                     struct cel_value key);

#endif
