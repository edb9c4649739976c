/* A trace is a workload to replay, with its cluster. Every input format becomes Kubernetes nodes
 * and pods, so every profile and configuration applies to every trace.
 *
 *   load.c        opens the files, and detects their formats
 *   read_table.c  reads CSV, with csv_cells.c
 *   read_swf.c    reads the Standard Workload Format
 *   read_pods.c   reads a Kubernetes dump, or a recorded watch
 *   present.c     makes a dump start from its present placement
 *   racks.c       puts the nodes in racks and blocks
 *   trace.c       adds the jobs and nodes that the readers find */
#ifndef EVAL_REPLAY_TRACE_H
#define EVAL_REPLAY_TRACE_H

#include "kube/objects/kube.h"

enum {
    MAX_TRACE_TASKS = 10000000,
    MAX_TRACE_NODES = 1000000,
    MAX_JOB_TASKS = 100000,
    MAX_TRACE_MEBIBYTES = 1024, /* the limit for a file that is read into memory */
};

#define LAST_TRACE_SECOND INT64_C(4000000000)

/* The labels that hold the columns of the same names. */
#define RACK_LABEL "rack"
#define BLOCK_LABEL "block"

/* The levels of the network. Each is also its tier in the domain tree. */
enum rack_level {
    NO_LEVEL,
    LEVEL_RACK,
    LEVEL_BLOCK,
};

/* One job of a trace. Its strings are atoms. */
struct trace_job {
    const char *name, *user, *queue; /* `queue` may be NULL */
    const struct pod_spec *spec;
    struct pod *pod;     /* the recorded pod, in a Kubernetes trace; otherwise NULL */
    int64_t submit;      /* always positive, since the engine takes 0 for unknown */
    int64_t run_seconds; /* NEVER if the trace does not show its end */
    uint32_t count;      /* the number of tasks, which start together */
    enum rack_level required, preferred;
    bool never_ran; /* if set, `run_seconds` has no meaning */
    /* What the last version of a recorded pod shows. See present.h. */
    struct {
        const char *node;
        int64_t started, ends_at; /* each may be NEVER */
        bool has_finished;
    } dumped;
};

struct trace {
    struct kube *kube;
    const char *name;
    VEC(struct trace_job) jobs; /* in the order of the file */
    VEC(const char *) nodes;    /* the nodes' names, in the same order */
    size_t tasks, skipped_rows;
    /* `is_at_limit` means that the last row exceeded the limit on tasks or nodes, which is an error
     * even under --skip-bad-rows. */
    bool skips_bad_rows, is_at_limit;
    /* For a dump with running pods: the latest time that it shows. 0 for any other trace. */
    int64_t dumped_at;
    int64_t present; /* when the replay begins, if it starts from that placement; otherwise 0 */
    bool has_times, has_gpu_fractions;
    struct {
        LIST(char) levels;  /* label keys, widest first; NULL if there are no racks */
        bool are_asked_for; /* the jobs have a column `require` or `prefer` */
    } racks;
};

struct trace_request {
    const char *path;
    const char *const *node_paths;
    size_t node_path_count;
    bool skips_bad_rows;
    bool keeps_never_ran;     /* keep the jobs that never ran, since a fill ignores times */
    const char *rack, *block; /* the flags of those names, or NULL */
    bool starts_from_present; /* if the trace is a dump with running pods */
};

/* Loads a trace, and adds its nodes to the engine. Its assumptions go in the notes of `out->kube`.
 * Call trace_free() whether or not it succeeds. */
stow_status trace_load(struct trace *out, const struct kernels *kernels,
                       struct trace_request request, stow_error *err);
void trace_free(struct trace *trace);

/* The remaining declarations are internal to the readers. */

/* The size of a task or a node, in thousandths like Kubernetes quantities. */
struct trace_amounts {
    millis cpu, memory, gpu;
    LIST(char) models;        /* the GPU models that a job accepts, or a node's one model */
    const char *rack, *block; /* of a node; each may be NULL */
};

/* Returns the spec of a job's pods. `limit` is a time limit in seconds, or 0 for none. */
const struct pod_spec *trace_spec(struct trace *trace, struct trace_amounts amounts, int64_t limit,
                                  int64_t priority);
/* These two return an error message, or NULL on success. */
const char *trace_add_job(struct trace *trace, struct trace_job job);
const char *trace_add_nodes(struct trace *trace, const char *stem, size_t count,
                            struct trace_amounts amounts);
/* Handles the outcome of a row. If `fault` is not NULL, it returns an error, or counts the row as
 * skipped under --skip-bad-rows. */
stow_status trace_check_row(struct trace *trace, const char *file, size_t line, const char *fault,
                            stow_error *err);
/* Checks the trace once all files are read, and builds its cluster. */
stow_status trace_finish(struct trace *trace, struct trace_request request, stow_error *err);

/* Detects the format of a file's contents, and reads them. */
stow_status trace_read_text(struct trace *trace, const char *file, const struct text *bytes,
                            bool is_node_file, stow_error *err);
stow_status read_table(struct trace *trace, const char *file, const char *text, bool is_node_file,
                       stow_error *err);
bool swf_is_format_of(const char *text);
stow_status read_swf(struct trace *trace, const char *file, const char *text, stow_error *err);
/* Reads Kubernetes objects from `text`, or from the path `file` if `text` is NULL. Pods are skipped
 * unless `takes_pods` is set. */
stow_status read_objects(struct trace *trace, const char *file, const struct text *text,
                         bool takes_pods, stow_error *err);

#endif
