/* Reads the kubeconfig files and looks up entries in them. If two files have an entry with the same
 * name, the first file wins. */
#ifndef KUBE_CLIENT_KUBECONFIG_FILES_H
#define KUBE_CLIENT_KUBECONFIG_FILES_H

#include "base/parse/doc.h"
#include "base/util/text.h"

/* A whole file, or one cluster, context or user in it. */
struct kubeconfig_entry {
    const char *file;
    const struct doc *doc;
};

struct kubeconfig_files {
    struct arena *arena;
    VEC(struct kubeconfig_entry) files;
};

/* Reads `path`. If that is NULL, reads the files of $KUBECONFIG or ~/.kube/config that exist. */
stow_status kubeconfig_files_read(struct kubeconfig_files *files, const char *path,
                                  stow_error *err);
/* Finds the entry called `name`. `type` is "cluster", "context" or "user". A NULL `name` stands for
 * the value of current-context. */
stow_status kubeconfig_files_find(const struct kubeconfig_files *files, const char *type,
                                  const char *name, struct kubeconfig_entry *out, stow_error *err);

#endif
