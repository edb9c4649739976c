/* A workload to replay, and its cluster. Every format becomes Kubernetes's nodes and pods, so every
 * profile and configuration applies to every trace.
 *
 *   load.c        telling the format      read_swf.c   Standard Workload Format
 *   read_table.c  CSV, by csv_cells.h         read_pods.c  a dump, or a recorded watch */
#ifndef EVAL_REPLAY_TRACE_H
#define EVAL_REPLAY_TRACE_H

#include "kube/objects/kube.h"

enum {
    MAX_TRACE_TASKS = 10000000,
    MAX_TRACE_NODES = 1000000,
    MAX_JOB_TASKS = 100000,
    MAX_TRACE_MEBIBYTES = 1024, /* of a file that is read whole */
};

#define LAST_TRACE_SECOND INT64_C(4000000000)

/* Texts are atoms. */
struct trace_job {
    const char *name, *user, *queue; /* the last may be NULL */
    const struct pod_spec *spec;
    struct pod *pod;     /* in a trace of Kubernetes, the one that was recorded */
    int64_t submit;      /* positive, since the engine takes 0 for unknown */
    int64_t run_seconds; /* NEVER if the trace does not show its end */
    uint32_t count;      /* of tasks, which start together */
    bool never_ran;      /* so that `run_seconds` says nothing */
};

struct trace {
    struct kube *kube;
    const char *name;
    VEC(struct trace_job) jobs; /* in the order of the file */
    VEC(const char *) nodes;    /* their names, likewise */
    size_t tasks, skipped_rows;
    bool skips_bad_rows, is_at_limit;
    bool has_times, has_gpu_fractions;
};

struct trace_request {
    const char *path;
    const char *const *node_paths;
    size_t node_path_count;
    bool skips_bad_rows;
    bool keeps_never_ran; /* jobs that never ran, for a use that ignores times */
};

/* Leaves the nodes in the engine, and what it has assumed in the kube's notes. Call trace_free()
 * whether or not it succeeds. */
stow_status trace_load(struct trace *out, const struct kernels *kernels,
                       struct trace_request request, stow_error *err);
void trace_free(struct trace *trace);

/* The rest is between the files above. */

/* In thousandths, as Kubernetes's quantities are. */
struct trace_amounts {
    millis cpu, memory, gpu;
    LIST(char) models; /* of GPU; a node has at most one */
};

/* `limit` is 0 for none. */
const struct pod_spec *trace_spec(struct trace *trace, struct trace_amounts amounts, int64_t limit,
                                  int64_t priority);
/* Each returns what is wrong, or NULL. */
const char *trace_add_job(struct trace *trace, struct trace_job job);
const char *trace_add_nodes(struct trace *trace, const char *stem, size_t count,
                            struct trace_amounts amounts);
/* For a row with a fault, which may be NULL: an error, unless such rows are skipped. */
stow_status trace_check_row(struct trace *trace, const char *file, size_t line, const char *fault,
                            stow_error *err);
stow_status trace_finish(struct trace *trace, bool keeps_unrun, stow_error *err);

/* In any format. */
stow_status trace_read_text(struct trace *trace, const char *file, const struct text *bytes,
                            bool of_nodes, stow_error *err);
stow_status read_table(struct trace *trace, const char *file, const char *text, bool of_nodes,
                       stow_error *err);
bool swf_is_format_of(const char *text);
stow_status read_swf(struct trace *trace, const char *file, const char *text, stow_error *err);
/* From `text`, or if that is NULL from the path `file`. Unless it `takes_pods`, it leaves them out.
 */
stow_status read_objects(struct trace *trace, const char *file, const struct text *text,
                         bool takes_pods, stow_error *err);

#endif
