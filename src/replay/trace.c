#include "replay/trace.h"

#include "batch/batcher.h"
#include "batch/pack.h"
#include "doc/rows.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define GPU_MODEL_LABEL "nvidia.com/gpu.product"

enum {
    CHUNK_BYTES = 1 << 16
};

static quantities quantities_of(struct kube *kube, struct trace_amounts amounts, millis pods)
{
    const char *const names[] = {kube->names.cpu, kube->names.memory,
                                 atom_text(kube->atoms, GPU_RESOURCE), kube->names.pods};
    const millis values[] = {amounts.cpu, amounts.memory, amounts.gpu, pods};
    size_t begin = list_begin(kube->atoms);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (values[i])
            list_add(kube->atoms, quantity_make(kube->atoms, names[i], values[i]));
    return list_end(kube->atoms, begin);
}

const struct pod_spec *trace_spec(struct trace *trace, struct trace_amounts amounts, int64_t limit,
                                  int64_t priority)
{
    struct atoms *atoms = trace->kube->atoms;
    const char *name = atom_text(atoms, "task");
    struct pod_spec spec = {list_of_one(atoms, ATOM(atoms, 4, struct container, name, name,
                                                    quantities_of(trace->kube, amounts, 0))),
                            .priority = priority, .has_priority = true, .deadline_seconds = limit};
    if (amounts.models)
        spec.required_nodes =
            matcher_of(atoms, require_values(atoms, atom_text(atoms, GPU_MODEL_LABEL), TEST_IN,
                                             amounts.models));
    trace->has_shares |= amounts.gpu % DEVICE_MILLI != 0;
    return pod_spec_make(atoms, &spec);
}

const char *trace_add_job(struct trace *trace, struct trace_job job)
{
    if ((trace->tasks += job.count) > MAX_TRACE_TASKS)
        return atom_format(trace->kube->atoms, "a trace may have up to %d tasks", MAX_TRACE_TASKS);
    if (job.run != NEVER && job.spec->deadline_seconds && job.run > job.spec->deadline_seconds)
        job.run = job.spec->deadline_seconds;
    must_push(&trace->jobs, job);
    return NULL;
}

const char *trace_add_node(struct trace *trace, const char *name, struct trace_amounts amounts)
{
    struct kube *kube = trace->kube;
    if (store_get(&kube->store, KIND_NODE, name))
        return atom_format(kube->atoms, "there is a node \"%.80s\" already", name);
    if (trace->nodes.count == MAX_TRACE_NODES)
        return atom_format(kube->atoms, "a cluster may have up to %d nodes", MAX_TRACE_NODES);
    size_t begin = list_begin(kube->atoms);
    list_add(kube->atoms, label_make(kube->atoms, kube->names.name, name));
    list_add(kube->atoms, label_make(kube->atoms, kube->names.hostname, name));
    EACH (i, amounts.models)
        list_add(kube->atoms, label_make(kube->atoms, atom_text(kube->atoms, GPU_MODEL_LABEL),
                                         amounts.models[i]));
    label_list labels = list_end(kube->atoms, begin);
    struct kube_node *node = must_array(0, struct kube_node);
    *node = (struct kube_node){{name, .kind = KIND_NODE},
                               labels,
                               quantities_of(kube, amounts, (millis)MAX_TRACE_TASKS * 1000)};
    store_put(&kube->store, &node->object);
    must_push(&trace->nodes, name);
    return NULL;
}

stow_status trace_check_row(struct trace *trace, const char *file, size_t line, const char *fault,
                            stow_error *err)
{
    bool is_at_limit = trace->tasks > MAX_TRACE_TASKS || trace->nodes.count == MAX_TRACE_NODES;
    if (fault && (is_at_limit || !trace->skips_bad_rows))
        return error_set(err, STOW_EINVAL, "%s:%zu: %s%s", file, line, fault,
                         is_at_limit ? "" : " (--skip-bad-rows leaves out such rows)");
    if (fault && !trace->skipped_rows++)
        kube_assume(trace->kube, atom_format(trace->kube->atoms, "the first bad row is %s:%zu: %s",
                                             file, line, fault));
    return STOW_OK;
}

static const char *after_mark(const struct text *text)
{
    return text_view(text) + (text_begins(text_view(text), "\xef\xbb\xbf") ? 3 : 0);
}

static bool holds_objects(const char *path, const char *text)
{
    static const char *const starts[] = {"{",           "[",     "---",    "- ",
                                         "apiVersion:", "kind:", "items:", "metadata:"};
    text += strspn(text, " \t\r\n");
    if (*text == '#')
        return holds_objects(path, rows_next_line(text));
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_begins(text, starts[i]))
            return true;
    return text_ends(path, ".json") || text_ends(path, ".yaml");
}

/* A file of objects that can be opened again is left after its first chunk, to be streamed. */
static stow_status read_bytes(const char *path, const char *name, struct text *out, bool *is_whole,
                              stow_error *err)
{
    struct stat info;
    bool is_input = text_is(path, "-");
    int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC), count, code;
    if (fd < 0 || fstat(fd, &info) != 0)
        return error_set(err, STOW_ENOENT, "%s: %s", name, strerror(errno));
    gzFile file = must(gzdopen(fd, "rb"));
    stow_status status = STOW_OK;
    char chunk[CHUNK_BYTES];
    for (*is_whole = !S_ISDIR(info.st_mode);
         *is_whole && status == STOW_OK && (count = gzread(file, chunk, sizeof chunk)) > 0;) {
        bool is_first = !out->count;
        text_append(out, chunk, (size_t)count);
        *is_whole = !is_first || is_input || !S_ISREG(info.st_mode) ||
                    !holds_objects(path, after_mark(out));
        if (*is_whole && memchr(chunk, '\0', (size_t)count))
            status = error_set(err, STOW_EINVAL,
                               "%s: it is UTF-16, or is not text; save it as CSV in UTF-8", name);
        else if (*is_whole && (out->count >> 20 >= MAX_TRACE_MEBIBYTES ||
                               info.st_size >> 20 >= MAX_TRACE_MEBIBYTES))
            status = error_set(err, STOW_ERANGE, "%s: it is over the limit of %d MiB", name,
                               MAX_TRACE_MEBIBYTES);
    }
    const char *cause = gzerror(file, &code), *after_name = strstr(cause, ": ");
    if (status == STOW_OK && code != Z_OK)
        status = error_set(err, STOW_EINVAL, "%s: cannot read on: %s", name,
                           after_name ? after_name + 2 : cause);
    gzclose(file);
    return status;
}

static stow_status read_file(struct trace *trace, const char *path, bool of_nodes, stow_error *err)
{
    const char *name = text_is(path, "-") ? "standard input" : path;
    struct text bytes = {0};
    bool is_whole = false;
    stow_status status = read_bytes(path, name, &bytes, &is_whole, err);
    const char *text = after_mark(&bytes);
    if (status == STOW_OK && (!is_whole || holds_objects(path, text)))
        status = read_objects(trace, name, is_whole ? &bytes : NULL, !of_nodes, err);
    else if (status == STOW_OK && !of_nodes && swf_is_format_of(text))
        status = read_swf(trace, name, text, err);
    else if (status == STOW_OK)
        status = read_table(trace, name, text, of_nodes, err);
    trace->name = name;
    vec_free(&bytes);
    return status;
}

/* A column for each device of the largest node. */
static stow_status share_devices(struct trace *trace, stow_error *err)
{
    struct kube *kube = trace->kube;
    struct amount columns[MAX_SHARED_DEVICES] = {0};
    size_t count = 1;
    kube->names.shared_device = atom_text(kube->atoms, GPU_RESOURCE);
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE) {
        const struct quantity *gpus = quantities_find(node->allocatable, kube->names.shared_device);
        if (gpus && gpus->units > MAX_SHARED_DEVICES)
            return error_set(err, STOW_ERANGE,
                             "the node %.80s has over %d GPUs, the most that can be shared",
                             node->object.key, MAX_SHARED_DEVICES);
        count = gpus && (size_t)gpus->units > count ? (size_t)gpus->units : count;
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = atom_private(kube->atoms, atom_format(kube->atoms, "device %zu", i));
        if (cluster_resource(kube->cluster, name, &columns[i].resource) != STOW_OK)
            out_of_memory();
    }
    kube->device_shares = amounts_make(kube->atoms, columns, count);
    return STOW_OK;
}

stow_status trace_load(struct trace *out, const struct kernels *kernels,
                       struct trace_request request, stow_error *err)
{
    struct kube *kube = kube_create(kernels);
    *out = (struct trace){kube, .skips_bad_rows = request.skips_bad_rows};
    batcher_create(kube);
    for (size_t i = 0; i < request.node_path_count; i++)
        TRY(read_file(out, request.node_paths[i], true, err));
    TRY(read_file(out, request.path, false, err));
    if (!out->jobs.count)
        return error_set(err, STOW_EINVAL, "%s: there are no jobs in it", out->name);
    if (!out->nodes.count)
        return error_set(err, STOW_EINVAL,
                         "%s: there are no nodes to run it on; give them with --nodes", out->name);
    if (out->has_shares)
        TRY(share_devices(out, err));
    kube->has_now = kube->store.shelves[KIND_POD].was_listed = true;
    return world_build(kube, err);
}

void trace_free(struct trace *trace)
{
    EACH_IN (i, &trace->jobs)
        free(trace->jobs.at[i].pod);
    vec_free(&trace->jobs);
    vec_free(&trace->nodes);
    kube_free(trace->kube);
}
