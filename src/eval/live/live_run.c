/* Implements a run. All times come from one watch on the benchmark's pods, which is reopened
 * whenever it ends. */
#include "eval/live/live_run.h"

#include "kube/informer/paths.h"

#include <math.h>
#include <unistd.h>

enum {
    WATCH_SECONDS = 60,
    /* If no kubelet reports within this time of the last bind, the cluster has none. */
    KUBELET_SECONDS = 10,
};

const char *const stage_names[STAGE_COUNT] = {"PodCreated",  "PodScheduled", "PodStarted",
                                              "Initialized", "Ready",        "ContainersReady"};

static void record_stage(struct live_run *run, struct watched_pod *pod, enum pod_stage stage,
                         bool has)
{
    if (!has || pod->at[stage] > 0)
        return;
    pod->at[stage] = loop_clock();
    run->reached[stage]++;
    run->began = run->began > 0 ? run->began : pod->at[stage];
    run->has_kubelets |= stage == STAGE_STARTED;
}

static struct watched_pod *find_or_add_pod(struct live_run *run, const char *name)
{
    struct map_slot *slot = must_slot(&run->by_name, name = atom_text(&run->atoms, name));
    if (!slot->number) {
        must_push(&run->pods, (struct watched_pod){name});
        slot->number = (int64_t)run->pods.count;
        run->present++;
    }
    return &run->pods.at[slot->number - 1];
}

static void take_pod(struct live_run *run, const struct doc *object, bool is_gone)
{
    const struct doc *metadata = doc_get(object, "metadata"), *spec = doc_get(object, "spec"),
                     *status = doc_get(object, "status");
    struct watched_pod *pod = find_or_add_pod(run, doc_text(metadata, "name"));
    if (pod->is_gone)
        return;
    if ((pod->is_gone = is_gone || doc_text(metadata, "deletionTimestamp") ||
                        text_is_one_of(doc_text(status, "phase"), "Failed Succeeded"))) {
        run->present--;
        for (enum pod_stage stage = 0; stage < STAGE_COUNT; stage++)
            run->reached[stage] -= pod->at[stage] > 0;
        return;
    }
    pod->node = atom_text(&run->atoms, doc_text(spec, "nodeName"));
    record_stage(run, pod, STAGE_CREATED, pod->node || !doc_get(spec, "schedulingGates"));
    record_stage(run, pod, STAGE_SCHEDULED, pod->node);
    record_stage(run, pod, STAGE_STARTED, doc_text(status, "startTime"));
    EACH_DOC (condition, status, "conditions") {
        const char *type = doc_text(condition, "type");
        bool holds = text_is(doc_text(condition, "status"), "True");
        for (enum pod_stage stage = STAGE_INITIALIZED; stage < STAGE_COUNT; stage++)
            record_stage(run, pod, stage, holds && text_is(type, stage_names[stage]));
        if (!holds && pod->at[STAGE_CREATED] > 0 &&
            text_is(doc_text(condition, "reason"), "Unschedulable"))
            run->refusal = atom_text(&run->atoms, doc_text(condition, "message"));
    }
}

static stow_status on_event(void *context, const char *file, const struct doc *event,
                            const struct doc *list)
{
    (void)file, (void)list;
    struct live_run *run = context;
    const char *type = doc_text(event, "type");
    const struct doc *object = doc_get(event, "object"), *metadata = doc_get(object, "metadata");
    const char *version = doc_text(metadata, "resourceVersion");
    /* An error event has no version, so the next watch starts from the current pods. */
    run->version.count = 0;
    text_add(&run->version, "%s", version ? version : "");
    if (text_is_one_of(type, "ADDED MODIFIED DELETED") && doc_text(metadata, "name"))
        take_pod(run, object, text_is(type, "DELETED"));
    return STOW_OK;
}

static bool on_line(void *context, const char *line, size_t length)
{
    static const struct doc_filter metadata[] = {DROP("managedFields"), {0}};
    static const struct doc_filter object[] = {ALL_BUT("metadata", metadata), {0}};
    static const struct doc_filter event[] = {ALL_BUT("object", object), {0}};
    return doc_read_text("", line, length,
                         &(struct doc_sink){on_event,
                                            .filter = &(struct doc_filter)ALL_BUT("", event), true,
                                            .context = context}) == STOW_OK;
}

static void on_watch_end(void *context, const struct reply *reply)
{
    struct live_run *run = context;
    if (reply_is_ok(reply) || run->watch_at == 0)
        return;
    log_progress("The watch broke, so some times will be late: %s", reply_describe(reply).text);
    run->watch_at = loop_clock() + 1;
    run->version.count = reply->status == 410 ? 0 : run->version.count;
}

static void keep_watching(struct live_run *run)
{
    struct test_cluster *cluster = run->cluster;
    if (loop_clock() < run->watch_at || !channel_has_free_slot(&cluster->watch))
        return;
    struct text path = {0};
    text_add(&path,
             "%s?watch=1&timeoutSeconds=%d&labelSelector=", test_cluster_path(cluster, "pods"),
             WATCH_SECONDS);
    path_add_escaped(&path, BENCH_LABEL, strlen(BENCH_LABEL));
    text_add(&path, "%%3D%s&resourceVersion=", cluster->bench_id);
    path_add_escaped(&path, text_view(&run->version), run->version.count);
    channel_send(&cluster->watch, &(struct request){.path = path.at,
                                                    .timeout_seconds = WATCH_SECONDS + 5,
                                                    .on_line = on_line,
                                                    on_watch_end,
                                                    run});
    run->watch_at = loop_clock() + 0.1;
    vec_free(&path);
}

/* Waits until `*count` reaches the number of pods, and fails at the time `end`. If no kubelet has
 * reported by `kubelet_deadline`, it stops and succeeds. `state` is for messages. */
static bool wait_for(struct live_run *run, const size_t *count, const char *state, double end,
                     double kubelet_deadline)
{
    bool shows_progress = isatty(STDERR_FILENO), ok = true;
    for (double shown_at = 0;
         ok && *count < run->wanted && (run->has_kubelets || loop_clock() < kubelet_deadline);) {
        if (shows_progress && loop_clock() > shown_at + 0.2) {
            int filled = (int)(20 * *count / run->wanted);
            (void)fprintf(stderr, "\r\033[K[%.*s%*s] %zu of %zu pods %s", filled,
                          "####################", 20 - filled, "", *count, run->wanted, state);
            shown_at = loop_clock();
        }
        keep_watching(run);
        ok = test_cluster_poll(run->cluster);
        if (ok && loop_clock() > end && *count < run->wanted)
            ok = test_cluster_fail(
                run->cluster, "after %.0f s, %zu of %zu pods are %s%s%s",
                run->cluster->config->max_wait_seconds, *count, run->wanted, state,
                run->refusal                     ? "; the scheduler says: "
                : run->present < run->wanted     ? "; the controllers have not created them all"
                : !run->reached[STAGE_SCHEDULED] ? "; is that scheduler running?"
                                                 : "",
                run->refusal ? run->refusal : "");
    }
    if (shows_progress)
        (void)fputs("\r\033[K", stderr);
    return ok;
}

static void write_gate_removal(void *context, size_t index, struct text *path, struct text *body)
{
    struct live_run *run = context;
    const char *name = run->pods.at[index].name;
    keep_watching(run);
    text_add(path, "/api/v1/namespaces/%s/pods/", run->cluster->config->namespace);
    path_add_escaped(path, name, strlen(name));
    text_add(body, "{\"spec\":{\"schedulingGates\":[{\"name\":\"" BENCH_LABEL
                   "\",\"$patch\":\"delete\"}]}}");
}

/* Starts the watch, creates the pods, and waits for the last stage that the scenario measures. */
static bool watch_all(struct live_run *run, const struct bench_candidate *candidate)
{
    struct test_cluster *cluster = run->cluster;
    const double wait = cluster->config->max_wait_seconds;
    struct list_request initial_list = {test_cluster_path(cluster, "pods"), BENCH_LABEL};
    if (!test_cluster_list(cluster, &initial_list))
        return false;
    text_add(&run->version, "%s", initial_list.version);
    keep_watching(run);
    if (!test_cluster_wait(cluster, 0.2) || !objects_create_deployments(cluster, candidate))
        return false;
    if (cluster->options->preloads &&
        !(wait_for(run, &run->present, "created", loop_clock() + wait, INFINITY) &&
          test_cluster_wait(cluster, 1) &&
          test_cluster_send(cluster,
                            (struct request_batch){"PATCH", "remove the pods' scheduling gates",
                                                   run->pods.count, write_gate_removal, run})))
        return false;
    double end = loop_clock() + wait;
    if (!wait_for(run, &run->reached[STAGE_SCHEDULED], "bound", end, INFINITY))
        return false;
    double kubelet_deadline =
        cluster->options->synthetic_nodes ? 0 : fmin(loop_clock() + KUBELET_SECONDS, end - 0.5);
    return candidate->perf_case->kind != E2E_PERF ||
           wait_for(run, &run->reached[STAGE_READY], "ready", end, kubelet_deadline);
}

bool live_run_execute(struct live_run *run, struct test_cluster *cluster,
                      const struct bench_candidate *candidate)
{
    run->cluster = cluster;
    run->atoms.on_failure = out_of_memory;
    cluster->run_count++;
    for (size_t i = 0; i < candidate->request_count; i++)
        run->wanted += candidate->requests[i].pods * candidate->requests[i].repeat;
    bool ok = watch_all(run, candidate) &&
              test_cluster_wait(cluster, candidate->perf_case->cleanup_delay);
    run->watch_at = 0;
    channel_abort(&cluster->watch, "the run is over");
    size_t kept = 0;
    EACH_IN (i, &run->pods)
        if (!run->pods.at[i].is_gone && run->pods.at[i].at[STAGE_SCHEDULED] > 0)
            run->pods.at[kept++] = run->pods.at[i];
    run->pods.count = kept;
    return ok && (kept || test_cluster_fail(cluster, "its pods were removed by someone else"));
}

void live_run_free(struct live_run *run)
{
    vec_free(&run->pods);
    vec_free(&run->version);
    map_free(&run->by_name);
    atoms_free(&run->atoms);
}

double *live_run_count_by_second(const struct live_run *run, enum pod_stage stage, size_t *slots)
{
    *slots = 1;
    EACH_IN (i, &run->pods)
        if (run->pods.at[i].at[stage] > 0 &&
            live_run_second(run, &run->pods.at[i], stage) >= *slots)
            *slots = live_run_second(run, &run->pods.at[i], stage) + 1;
    double *counts = must_array(*slots, double);
    EACH_IN (i, &run->pods)
        if (run->pods.at[i].at[stage] > 0)
            counts[live_run_second(run, &run->pods.at[i], stage)]++;
    return counts;
}

struct run_timing live_run_timing(const struct live_run *run)
{
    size_t count = run->pods.count;
    double *waits = must_array(count, double), last = 0;
    EACH_IN (i, &run->pods) {
        const double *at = run->pods.at[i].at;
        waits[i] = at[STAGE_SCHEDULED] - at[STAGE_CREATED];
        last = fmax(last, at[STAGE_SCHEDULED]);
    }
    double median = bench_median(waits, count);
    struct run_timing timing = {last - run->began, median, waits[(count * 90 - 1) / 100],
                                waits[(count * 99 - 1) / 100], waits[count - 1]};
    free(waits);
    return timing;
}
