/* Recognizes HCL jobs and snapshots, and runs `nomad` as a child process to convert them. */
#include "nomad/objects/convert.h"

#include "base/util/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

/* A snapshot is a gzipped tar file, whose first member has this name. */
static bool is_snapshot(const char *start, size_t length)
{
    return length > sizeof "meta.json" && memcmp(start, "meta.json", sizeof "meta.json") == 0;
}

static const char *skip_comments(const char *at)
{
    for (at += strncmp(at, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;;) {
        const char *end;
        at += strspn(at, " \t\r\n");
        if (*at == '#' || strncmp(at, "//", 2) == 0)
            at += strcspn(at, "\n");
        else if (strncmp(at, "/*", 2) == 0 && (end = strstr(at + 2, "*/")))
            at = end + 2;
        else
            return at;
    }
}

static bool opens_block(const char *at, const char *type)
{
    if (!text_begins(at, type))
        return false;
    at += strlen(type);
    size_t blanks = strspn(at, " \t");
    return at[blanks] == '"' || at[blanks] == '{' || (blanks && isalpha((unsigned char)at[blanks]));
}

/* Returns whether the text has a job block. Variable blocks alone do not count, since other tools'
 * HCL files have them too. */
static bool is_hcl_job(const char *text)
{
    const char *at = skip_comments(text);
    if (opens_block(at, "variable") || opens_block(at, "variables") || opens_block(at, "locals"))
        while (*at && !opens_block(at, "job"))
            at = skip_comments(at + strcspn(at, "\n"));
    return opens_block(at, "job");
}

bool convert_is_needed(const char *start, size_t length)
{
    if (*start == '{' || *start == '[' || is_snapshot(start, length))
        return is_snapshot(start, length);
    struct text text = {0};
    text_append(&text, start, length);
    bool is_job = is_hcl_job(text_view(&text));
    vec_free(&text);
    return is_job;
}

struct conversion {
    const char *file;
    char **argv;
    FILE *input, *errors;
};

static stow_status fail_with_child_stderr(const struct conversion *c, stow_error *err)
{
    struct text message = {0};
    rewind(c->errors);
    bool after_blank = false;
    for (int next; message.count < sizeof err->message && (next = getc(c->errors)) != EOF;) {
        if (!isspace(next))
            text_add(&message, "%s%c", after_blank && message.count ? " " : "", next);
        after_blank = isspace(next);
    }
    error_set(err, STOW_EINVAL, "%s: nomad could not read it: %s", c->file, text_view(&message));
    vec_free(&message);
    return STOW_EINVAL;
}

/* Starts `nomad` with its output on the pipe. Returns 0 or an errno value. */
static int start(const struct conversion *c, const int pipe_ends[2], pid_t *child)
{
    posix_spawn_file_actions_t actions;
    must_have_memory(
        !posix_spawn_file_actions_init(&actions) &&
        !posix_spawn_file_actions_adddup2(&actions, fileno(c->input), STDIN_FILENO) &&
        !posix_spawn_file_actions_adddup2(&actions, pipe_ends[1], STDOUT_FILENO) &&
        !posix_spawn_file_actions_adddup2(&actions, fileno(c->errors), STDERR_FILENO) &&
        !posix_spawn_file_actions_addclose(&actions, pipe_ends[0]));
    int code = posix_spawnp(child, c->argv[0], &actions, NULL, c->argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(pipe_ends[1]);
    if (code)
        close(pipe_ends[0]);
    return code;
}

/* Runs `nomad`, and reads its output. Returns STOW_ENOENT if it is not installed. */
static stow_status run(const struct conversion *c, const struct doc_sink *sink)
{
    int pipe_ends[2], exit_status;
    pid_t child = 0;
    int code = !c->input || !c->errors || pipe(pipe_ends) ? errno : start(c, pipe_ends, &child);
    if (code || !child)
        return error_set(sink->err, code == ENOENT ? STOW_ENOENT : STOW_EINVAL,
                         "%s: cannot run nomad: %s", c->file, strerror(code));
    struct text name = {0};
    text_add(&name, "%s" CONVERTED_SUFFIX, c->file);
    stow_status status = doc_read_descriptor(name.at, pipe_ends[0], sink);
    vec_free(&name);
    if (waitpid(child, &exit_status, 0) != child || !exit_status)
        return status;
    /* If we stopped reading, the child died of the closed pipe, so report our own error. */
    return status != STOW_OK && !WIFEXITED(exit_status) ? status
                                                        : fail_with_child_stderr(c, sink->err);
}

static stow_status fail_with_conversion_hint(const char *file, bool is_state, const char *cause,
                                             stow_error *err)
{
    struct text word = {0};
    bool is_plain = true;
    /* The name of a pipe, such as /dev/fd/63, is of no use in a later command. */
    struct stat info;
    bool is_file = !text_is(file, "standard input") && !stat(file, &info) && S_ISREG(info.st_mode);
    for (const char *at = is_file ? file : "FILE"; *at; at++) {
        is_plain &= isalnum((unsigned char)*at) || strchr("./_-", *at);
        text_append(&word, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    }
    error_set(err, STOW_EINVAL, "%s: this is %s, and %s; convert it with: nomad %s %s%s%s > %s",
              file, is_state ? "a binary Nomad snapshot" : "a Nomad job in HCL", cause,
              is_state ? "operator snapshot state" : "job run -output", is_plain ? "" : "'",
              text_view(&word), is_plain ? "" : "'", is_state ? "state.json" : "job.json");
    vec_free(&word);
    return STOW_EINVAL;
}

stow_status convert_and_read(const struct doc_sink *sink, const char *file, const char *text,
                             size_t length)
{
    bool is_state = is_snapshot(text, length);
    struct stat info;
    char *path =
        is_state && !stat(file, &info) && S_ISREG(info.st_mode) ? realpath(file, NULL) : NULL;
    if (is_state && !path)
        return fail_with_conversion_hint(file, true, "nomad reads one only from a file", sink->err);

    /* A job goes in on standard input, because nomad would treat some file names as URLs to
     * fetch. */
    struct conversion c = {file,
                           is_state
                               ? (char *[]){"nomad", "operator", "snapshot", "state", path, NULL}
                               : (char *[]){"nomad", "job", "run", "-output", "-", NULL},
                           tmpfile(), tmpfile()};
    stow_status status;
    if (c.input && !is_state &&
        (fwrite(text, 1, length, c.input) != length || fseek(c.input, 0, SEEK_SET)))
        status = error_set(sink->err, STOW_EINVAL, "%s: cannot copy it for nomad: %s", file,
                           strerror(errno));
    else if ((status = run(&c, sink)) == STOW_ENOENT)
        status =
            fail_with_conversion_hint(file, is_state, "there is no nomad on the PATH", sink->err);
    if (c.input)
        (void)fclose(c.input);
    if (c.errors)
        (void)fclose(c.errors);
    free(path);
    return status;
}
