/* Where the API server keeps things. Each call adds to `path`. */
#ifndef KUBE_INFORMER_PATHS_H
#define KUBE_INFORMER_PATHS_H

#include "base/util/text.h"
#include "kube/objects/objects.h"

/* Every object of a kind, in all namespaces. */
void path_of_kind(struct text *path, enum kind kind);
/* `key` is "namespace/name", or the name. */
void path_of_object(struct text *path, enum kind kind, const char *key);
/* One page of a consistent list. `next` is the last page's "continue", or empty for the first. */
void path_of_page(struct text *path, enum kind kind, const char *next);
/* Adds a value for a query. */
void path_add_escaped(struct text *path, const char *text, size_t length);

#endif
