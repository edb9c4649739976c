/* Builds the API server's paths for objects and lists. Each function appends to `path`. */
#ifndef KUBE_INFORMER_PATHS_H
#define KUBE_INFORMER_PATHS_H

#include "base/util/text.h"
#include "kube/objects/kinds.h"
#include "kube/objects/objects.h"

/* Appends the path of one object. `key` is "namespace/name", or just the name. */
void path_of_object(struct text *path, enum kind kind, const char *key);
/* Appends percent-encoded text. */
void path_add_escaped(struct text *path, const char *text, size_t length);
/* Appends the query that asks a list for one page. */
void path_add_paging(struct text *path, const char *continue_token);

#endif
