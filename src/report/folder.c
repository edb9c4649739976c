#include "report/folder.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

stow_status folder_create(const char *folder, stow_error *err)
{
    struct text path = {0};
    text_add(&path, "%s/", folder);
    bool ok = true;
    for (char *slash = path.at; ok && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        ok = mkdir(path.at, 0777) == 0 || errno == EEXIST;
    }
    ok = ok && access(path.at, W_OK) == 0;
    if (!ok)
        error_set(err, STOW_EINVAL, "cannot write in the folder %s: %s", folder, strerror(errno));
    vec_free(&path);
    return ok ? STOW_OK : STOW_EINVAL;
}

stow_status folder_save(const char *folder, const char *name, const struct text *content,
                        stow_error *err)
{
    TRY(folder_create(folder, err));
    struct text path = {0};
    text_add(&path, "%s/%s", folder, name);
    for (char *at = path.at + strlen(folder) + 1; (at = strpbrk(at, " /"));)
        *at = '-';
    FILE *file = fopen(path.at, "w");
    bool saved = file && fwrite(text_view(content), 1, content->count, file) == content->count;
    saved = file && fclose(file) == 0 && saved;
    if (!saved)
        error_set(err, STOW_EINVAL, "%s: %s", path.at, strerror(errno));
    vec_free(&path);
    return saved ? STOW_OK : STOW_EINVAL;
}

stow_status folder_save_written(const char *folder, const char *name,
                                void (*write)(const void *subject, FILE *file), const void *subject,
                                stow_error *err)
{
    struct text content = {0};
    FILE *file = must(open_memstream(&content.at, &content.count));
    write(subject, file);
    must_hold(fclose(file) == 0);
    stow_status status = folder_save(folder, name, &content, err);
    free(content.at);
    return status;
}
