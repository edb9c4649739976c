/* Finds the place in a user's custom object that a field of its pods comes from. */
#ifndef KUBE_WHATIF_PATCH_PATH_H
#define KUBE_WHATIF_PATCH_PATH_H

#include "kube/objects/pod_set.h"

/* Takes a JSON pointer into the set's pod spec, and returns one into the custom object. Returns
 * NULL if the field comes from the operator, or its place is not known. Unless `must_exist`, the
 * field may be a new one. */
const char *patch_path_in_source(struct atoms *atoms, const struct pod_set *set, const char *path,
                                 bool must_exist);
/* Appends a key to a JSON pointer, escaped as RFC 6901 requires. */
void patch_path_add_key(struct text *path, const char *key);

#endif
