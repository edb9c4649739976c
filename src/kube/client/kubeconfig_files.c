/* Parses kubeconfig files and searches them in order. */
#include "kube/client/kubeconfig_files.h"

#include "base/util/suggestion.h"

#include <unistd.h>

static stow_status on_object(void *context, const char *file, const struct doc *doc,
                             const struct doc *list)
{
    (void)list;
    struct kubeconfig_files *files = context;
    must_push(&files->files, (struct kubeconfig_entry){arena_format(files->arena, "%s", file),
                                                       doc_copy(files->arena, doc)});
    return STOW_OK;
}

static stow_status read_one(struct kubeconfig_files *files, const char *path, stow_error *err)
{
    stow_status status =
        doc_read_path(path, &(struct doc_sink){.object = on_object, .context = files, .err = err});
    if (status != STOW_EINVAL)
        return status;
    /* The parser's message quotes the text around the error, which may be a secret. */
    long line =
        text_begins(err->message, path) ? strtol(err->message + strlen(path) + 1, NULL, 10) : 0;
    return error_set(err, status, "%s:%ld: this kubeconfig is not valid YAML or JSON", path, line);
}

stow_status kubeconfig_files_read(struct kubeconfig_files *files, const char *path, stow_error *err)
{
    if (path)
        return read_one(files, path, err);
    const char *listed = getenv("KUBECONFIG"), *home = getenv("HOME");
    char *paths = listed && *listed
                      ? arena_format(files->arena, "%s", listed)
                      : arena_format(files->arena, "%s/.kube/config", home ? home : "");
    while ((path = strsep(&paths, ":")))
        if (access(path, F_OK) == 0)
            TRY(read_one(files, path, err));
    return STOW_OK;
}

stow_status kubeconfig_files_find(const struct kubeconfig_files *files, const char *type,
                                  const char *name, struct kubeconfig_entry *out, stow_error *err)
{
    const char *first = files->files.at[0].file, *list = arena_format(files->arena, "%ss", type);
    for (size_t i = 0; !name && i < files->files.count; i++)
        name = doc_text(files->files.at[i].doc, "current-context");
    if (!name)
        return error_set(err, STOW_EINVAL,
                         "%s: there is no current-context; name one with --context", first);
    struct suggestion nearest = {.typed = name};
    EACH_IN (i, &files->files) {
        EACH_DOC (item, files->files.at[i].doc, list) {
            const char *item_name = doc_text(item, "name");
            *out = (struct kubeconfig_entry){files->files.at[i].file, doc_get(item, type)};
            if (text_is(item_name, name))
                return STOW_OK;
            if (item_name)
                suggestion_consider(&nearest, item_name);
        }
    }
    if (nearest.best)
        return error_set(err, STOW_ENOENT, "%s: there is no %s \"%s\"; did you mean \"%s\"?", first,
                         type, name, nearest.best);
    return error_set(err, STOW_ENOENT, "%s: there is no %s \"%s\"", first, type, name);
}
