/* Turns the jobs and nodes that the readers find into Kubernetes objects, and builds the
 * cluster. */
#include "eval/replay/trace.h"

#include "eval/replay/present.h"
#include "eval/replay/racks.h"
#include "kube/batch/pack.h"
#include "kube/translate/build.h"

#define GPU_MODEL_LABEL "nvidia.com/gpu.product"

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
    struct pod_spec spec = {list_of_one(atoms, ATOM(atoms, struct container, name, name,
                                                    quantities_of(trace->kube, amounts, 0))),
                            .priority = priority, .has_priority = true, .deadline_seconds = limit};
    if (amounts.models)
        spec.required_nodes =
            matcher_of(atoms, require_values(atoms, atom_text(atoms, GPU_MODEL_LABEL), TEST_IN,
                                             amounts.models));
    trace->has_gpu_fractions |= amounts.gpu % DEVICE_MILLI != 0;
    return pod_spec_make(atoms, &spec);
}

const char *trace_add_job(struct trace *trace, struct trace_job job)
{
    if ((trace->is_at_limit = (trace->tasks += job.count) > MAX_TRACE_TASKS))
        return atom_format(trace->kube->atoms, "a trace may have up to %d tasks", MAX_TRACE_TASKS);
    must_push(&trace->jobs, job);
    return NULL;
}

static void add_node(struct trace *trace, const char *name, struct trace_amounts amounts)
{
    struct kube *kube = trace->kube;
    size_t begin = list_begin(kube->atoms);
    list_add(kube->atoms, label_make(kube->atoms, kube->names.name, name));
    list_add(kube->atoms, label_make(kube->atoms, kube->names.hostname, name));
    EACH (i, amounts.models)
        list_add(kube->atoms, label_make(kube->atoms, atom_text(kube->atoms, GPU_MODEL_LABEL),
                                         amounts.models[i]));
    if (amounts.rack)
        list_add(kube->atoms,
                 label_make(kube->atoms, atom_text(kube->atoms, RACK_LABEL), amounts.rack));
    if (amounts.block)
        list_add(kube->atoms,
                 label_make(kube->atoms, atom_text(kube->atoms, BLOCK_LABEL), amounts.block));
    label_list labels = list_end(kube->atoms, begin);
    struct kube_node *node = must_new(struct kube_node);
    *node = (struct kube_node){{name, .kind = KIND_NODE},
                               labels,
                               quantities_of(kube, amounts, (millis)MAX_TRACE_TASKS * 1000)};
    store_put(&kube->store, &node->object);
    must_push(&trace->nodes, name);
}

static const char *node_name(struct atoms *atoms, const char *stem, size_t index, size_t count)
{
    return count == 1 ? stem : atom_format(atoms, "%s-%zu", stem, index);
}

const char *trace_add_nodes(struct trace *trace, const char *stem, size_t count,
                            struct trace_amounts amounts)
{
    struct atoms *atoms = trace->kube->atoms;
    if ((trace->is_at_limit = trace->nodes.count + count > MAX_TRACE_NODES))
        return atom_format(atoms, "a cluster may have up to %d nodes", MAX_TRACE_NODES);
    for (size_t i = 0; i < count; i++)
        if (store_get(&trace->kube->store, KIND_NODE, node_name(atoms, stem, i, count)))
            return atom_format(atoms, "there is a node \"%.80s\" already",
                               node_name(atoms, stem, i, count));
    for (size_t i = 0; i < count; i++)
        add_node(trace, node_name(atoms, stem, i, count), amounts);
    return NULL;
}

stow_status trace_check_row(struct trace *trace, const char *file, size_t line, const char *fault,
                            stow_error *err)
{
    bool is_at_limit = trace->is_at_limit;
    if (fault && (is_at_limit || !trace->skips_bad_rows))
        return error_set(err, STOW_EINVAL, "%s:%zu: %s%s", file, line, fault,
                         is_at_limit ? "" : " (--skip-bad-rows leaves out such rows)");
    if (fault && !trace->skipped_rows++)
        ASSUME(trace->kube, "the first bad row is %s:%zu: %s", file, line, fault);
    return STOW_OK;
}

/* Enables fractional GPUs. policy_install() then lists them in the inventory. */
static stow_status share_devices(struct trace *trace, stow_error *err)
{
    struct kube *kube = trace->kube;
    kube->names.shared_device = atom_text(kube->atoms, GPU_RESOURCE);
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE) {
        const struct quantity *gpus = quantities_find(node->allocatable, kube->names.shared_device);
        if (gpus && gpus->units > MAX_SHARED_DEVICES)
            return error_set(err, STOW_ERANGE,
                             "the node %.80s has over %d GPUs, the most that can be shared",
                             node->object.key, MAX_SHARED_DEVICES);
    }
    return STOW_OK;
}

/* Drops the jobs that never ran, unless they are wanted, and cuts each run time to the job's
 * limit. */
static void finish_jobs(struct trace *trace, bool keeps_never_ran)
{
    size_t kept = 0;
    EACH_IN (i, &trace->jobs) {
        struct trace_job job = trace->jobs.at[i];
        int64_t limit = job.spec->deadline_seconds;
        job.run_seconds = limit && job.run_seconds > limit ? limit : job.run_seconds;
        if (job.never_ran && !keeps_never_ran)
            free(job.pod);
        else
            trace->jobs.at[kept++] = job;
    }
    if (kept < trace->jobs.count)
        ASSUME(trace->kube, "jobs that were cancelled or gated before they ran are left out: %zu",
               trace->jobs.count - kept);
    trace->jobs.count = kept;
}

static void note_cordons(struct kube *kube)
{
    size_t count = 0;
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE)
        count += labels_value(node->labels, kube->names.cordon) != NULL;
    if (count)
        ASSUME(kube, "nodes that end up cordoned are treated as always cordoned: %zu", count);
}

stow_status trace_finish(struct trace *trace, struct trace_request request, stow_error *err)
{
    struct kube *kube = trace->kube;
    size_t listed = trace->jobs.count;
    finish_jobs(trace, request.keeps_never_ran);
    if (request.starts_from_present && trace->dumped_at)
        present_prepare(trace);
    if (!trace->jobs.count)
        return error_set(err, STOW_EINVAL, "%s: there are no jobs in it%s", trace->name,
                         listed ? " that ever ran" : "");
    if (!trace->nodes.count)
        return error_set(err, STOW_EINVAL,
                         "%s: there are no nodes to run it on; give them with --nodes",
                         trace->name);
    if (trace->has_gpu_fractions)
        TRY(share_devices(trace, err));
    TRY(racks_define(trace, request.rack, request.block, err));
    note_cordons(kube);
    kube->input.has_now = kube->store.kinds[KIND_POD].was_listed = true;
    return kube_build(kube, err);
}

void trace_free(struct trace *trace)
{
    EACH_IN (i, &trace->jobs)
        free(trace->jobs.at[i].pod);
    vec_free(&trace->jobs);
    vec_free(&trace->nodes);
    kube_free(trace->kube);
}
