/* Implements folder.h. */
#include "base/output/folder.h"

#include <errno.h>
#include <fcntl.h>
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

/* Returns 0 or an errno. */
static int write_and_close(int fd, const struct text *content)
{
    FILE *file = must(fdopen(fd, "w"));
    bool ok = fwrite(text_view(content), 1, content->count, file) == content->count &&
              fflush(file) == 0 && (fsync(fd) == 0 || errno == EINVAL);
    int error = ok ? 0 : errno;
    return fclose(file) == 0 || error ? error : errno;
}

/* Writes a hidden file beside `path`, and renames it once it is on the disk. Returns 0 or an
 * errno. */
static int replace(const char *path, const struct text *content)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) { /* a pipe or a device is written directly */
        int fd = open(path, O_WRONLY | O_CLOEXEC);
        return fd < 0 ? errno : write_and_close(fd, content);
    }
    if (exists && access(path, W_OK) != 0)
        return errno;
    struct text draft = {0};
    text_add(&draft, "%.*s/.stowplan-XXXXXX", (int)(strrchr(path, '/') - path), path);
    mode_t mask = umask(0);
    umask(mask);
    int fd = mkstemp(draft.at), error = fd < 0 ? errno : 0;
    if (fd >= 0) {
        /* not every file system has modes */
        (void)fchmod(fd, exists ? old.st_mode & 0777 : 0666 & ~mask);
        error = write_and_close(fd, content);
        if (!error && rename(draft.at, path) != 0)
            error = errno;
        if (error)
            unlink(draft.at);
    }
    vec_free(&draft);
    return error;
}

stow_status folder_save(const char *folder, const char *name, const struct text *content,
                        stow_error *err)
{
    TRY(folder_create(folder, err));
    struct text path = {0};
    text_add(&path, "%s/%s", folder, name);
    for (char *at = path.at + strlen(folder) + 1; (at = strpbrk(at, " /"));)
        *at = '-';
    char *target = realpath(path.at, NULL); /* so that a symbolic link is kept */
    int error = replace(target ? target : path.at, content);
    if (error)
        error_set(err, STOW_EINVAL, "%s: %s", path.at, strerror(error));
    free(target);
    vec_free(&path);
    return error ? STOW_EINVAL : STOW_OK;
}

stow_status folder_save_written(const char *folder, const char *name,
                                void (*write)(const void *subject, FILE *file), const void *subject,
                                stow_error *err)
{
    struct text content = {0};
    FILE *file = must(open_memstream(&content.at, &content.count));
    write(subject, file);
    must_have_memory(fclose(file) == 0);
    stow_status status = folder_save(folder, name, &content, err);
    free(content.at);
    return status;
}
