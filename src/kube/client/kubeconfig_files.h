/* The files of a kubeconfig, and the entries in them. Of two with one name, the first file's wins.
 */
#ifndef KUBE_CLIENT_KUBECONFIG_FILES_H
#define KUBE_CLIENT_KUBECONFIG_FILES_H

#include "base/parse/doc.h"
#include "base/util/text.h"

/* A whole file, or one cluster, context or user in it. */
struct entry {
    const char *file;
    const struct doc *doc;
};

struct kubeconfig_files {
    struct arena *arena;
    VEC(struct entry) files;
};

/* Reads `path`, or with NULL those of the usual files that exist. */
stow_status kubeconfig_files_read(struct kubeconfig_files *files, const char *path,
                                  stow_error *err);
/* `type` is "cluster", "context" or "user". A NULL `name` is the current context's. */
stow_status kubeconfig_files_find(const struct kubeconfig_files *files, const char *type,
                                  const char *name, struct entry *out, stow_error *err);

#endif
