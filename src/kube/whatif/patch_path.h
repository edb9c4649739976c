/* Finds the place in a user's custom object that a field of its pods comes from, and writes the
 * parts of a JSON patch. */
#ifndef KUBE_WHATIF_PATCH_PATH_H
#define KUBE_WHATIF_PATCH_PATH_H

#include "base/output/json.h"
#include "kube/objects/pod_set.h"

/* Takes a JSON pointer into the set's pod spec, and returns one into the custom object. Returns
 * NULL if the field comes from the operator, or its place is not known. Unless `must_exist`, the
 * field may be a new one. */
const char *patch_path_in_source(struct atoms *atoms, const struct pod_set *set, const char *path,
                                 bool must_exist);
/* Appends a key to a JSON pointer, escaped as RFC 6901 requires. */
void patch_path_add_key(struct text *path, const char *key);

/* Begins one operation of a patch. The caller adds the value, if any, and calls json_end(). After
 * the last operation, it closes the patch with "]". */
json_writer *patch_begin_op(struct text *patch, const char *op, const char *path);
/* Ends an operation whose value tolerates the taint: an item if there is a list, or else a list. */
void patch_end_with_toleration(json_writer *json, const struct taint *taint, bool has_list);

#endif
