#include "eval/live/live_run.h"

#include "kube/informer/paths.h"

#include <math.h>
#include <unistd.h>

enum {
    WATCH_SECONDS = 60,
    KUBELET_SECONDS = 10, /* after the last bind, by which any kubelet would have shown itself */
};

const char *const stage_names[STAGE_COUNT] = {"PodCreated",  "PodScheduled", "PodStarted",
                                              "Initialized", "Ready",        "ContainersReady"};

static void reach(struct heat *heat, struct runner *pod, enum stage stage, bool has)
{
    if (!has || pod->at[stage] > 0)
        return;
    pod->at[stage] = loop_clock();
    heat->reached[stage]++;
    heat->began = heat->began > 0 ? heat->began : pod->at[stage];
    heat->has_kubelets |= stage == STAGE_STARTED;
}

static struct runner *runner_of(struct heat *heat, const char *name)
{
    struct map_slot *slot = must_slot(&heat->by_name, name = atom_text(&heat->atoms, name));
    if (!slot->number) {
        must_push(&heat->pods, (struct runner){name});
        slot->number = (int64_t)heat->pods.count;
        heat->present++;
    }
    return &heat->pods.at[slot->number - 1];
}

static void take_pod(struct heat *heat, const struct doc *object, bool is_gone)
{
    const struct doc *metadata = doc_get(object, "metadata"), *spec = doc_get(object, "spec"),
                     *status = doc_get(object, "status");
    struct runner *pod = runner_of(heat, doc_text(metadata, "name"));
    if (pod->is_gone)
        return;
    if ((pod->is_gone = is_gone || doc_text(metadata, "deletionTimestamp") ||
                        text_is_one_of(doc_text(status, "phase"), "Failed Succeeded"))) {
        heat->present--;
        for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
            heat->reached[stage] -= pod->at[stage] > 0;
        return;
    }
    pod->node = atom_text(&heat->atoms, doc_text(spec, "nodeName"));
    reach(heat, pod, STAGE_CREATED, pod->node || !doc_get(spec, "schedulingGates"));
    reach(heat, pod, STAGE_SCHEDULED, pod->node);
    reach(heat, pod, STAGE_STARTED, doc_text(status, "startTime"));
    EACH_DOC (condition, status, "conditions") {
        const char *type = doc_text(condition, "type");
        bool holds = text_is(doc_text(condition, "status"), "True");
        for (enum stage stage = STAGE_INITIALIZED; stage < STAGE_COUNT; stage++)
            reach(heat, pod, stage, holds && text_is(type, stage_names[stage]));
        if (!holds && pod->at[STAGE_CREATED] > 0 &&
            text_is(doc_text(condition, "reason"), "Unschedulable"))
            heat->refusal = atom_text(&heat->atoms, doc_text(condition, "message"));
    }
}

static stow_status on_event(void *context, const char *file, const struct doc *event,
                            const struct doc *list)
{
    (void)file, (void)list;
    struct heat *heat = context;
    const char *type = doc_text(event, "type");
    const struct doc *object = doc_get(event, "object"), *metadata = doc_get(object, "metadata");
    const char *version = doc_text(metadata, "resourceVersion");
    heat->version.count = 0; /* after an error, the next watch begins with the pods as they are */
    text_add(&heat->version, "%s", version ? version : "");
    if (text_is_one_of(type, "ADDED MODIFIED DELETED") && doc_text(metadata, "name"))
        take_pod(heat, object, text_is(type, "DELETED"));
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
    struct heat *heat = context;
    if (reply_is_ok(reply) || heat->watch_at == 0)
        return;
    venue_say("The watch broke, so some times will be late: %s", reply_describe(reply).text);
    heat->watch_at = loop_clock() + 1;
    heat->version.count = reply->status == 410 ? 0 : heat->version.count;
}

static void keep_watching(struct heat *heat)
{
    struct venue *venue = heat->venue;
    if (loop_clock() < heat->watch_at || !channel_has_free_slot(&venue->watch))
        return;
    struct text path = {0};
    text_add(&path, "%s?watch=1&timeoutSeconds=%d&labelSelector=", venue_path(venue, "pods"),
             WATCH_SECONDS);
    path_add_escaped(&path, RUN_LABEL, strlen(RUN_LABEL));
    text_add(&path, "%%3D%s&resourceVersion=", venue->run);
    path_add_escaped(&path, text_view(&heat->version), heat->version.count);
    channel_send(&venue->watch, &(struct request){.path = path.at,
                                                  .timeout_seconds = WATCH_SECONDS + 5,
                                                  .on_line = on_line,
                                                  on_watch_end,
                                                  heat});
    heat->watch_at = loop_clock() + 0.1;
    vec_free(&path);
}

/* Until `*count` is all the pods. It stops without failing at `enough_at`, if no kubelet has shown.
 */
static bool wait_for(struct heat *heat, const size_t *count, const char *state, double end,
                     double enough_at)
{
    bool shows_progress = isatty(STDERR_FILENO), ok = true;
    for (double shown_at = 0;
         ok && *count < heat->wanted && (heat->has_kubelets || loop_clock() < enough_at);) {
        if (shows_progress && loop_clock() > shown_at + 0.2) {
            int filled = (int)(20 * *count / heat->wanted);
            (void)fprintf(stderr, "\r\033[K[%.*s%*s] %zu of %zu pods %s", filled,
                          "####################", 20 - filled, "", *count, heat->wanted, state);
            shown_at = loop_clock();
        }
        keep_watching(heat);
        ok = venue_turn(heat->venue);
        if (ok && loop_clock() > end && *count < heat->wanted)
            ok = venue_fail(heat->venue, "after %.0f s, %zu of %zu pods are %s%s%s",
                            heat->venue->plan->longest_wait, *count, heat->wanted, state,
                            heat->refusal ? "; the scheduler says: "
                            : heat->present < heat->wanted
                                ? "; the controllers have not created them all"
                            : !heat->reached[STAGE_SCHEDULED] ? "; is that scheduler running?"
                                                              : "",
                            heat->refusal ? heat->refusal : "");
    }
    if (shows_progress)
        (void)fputs("\r\033[K", stderr);
    return ok;
}

static void write_opening(void *context, size_t index, struct text *path, struct text *body)
{
    struct heat *heat = context;
    const char *name = heat->pods.at[index].name;
    keep_watching(heat);
    text_add(path, "/api/v1/namespaces/%s/pods/", heat->venue->plan->namespace);
    path_add_escaped(path, name, strlen(name));
    text_add(body, "{\"spec\":{\"schedulingGates\":[{\"name\":\"" RUN_LABEL
                   "\",\"$patch\":\"delete\"}]}}");
}

static bool watch_all(struct heat *heat, const struct entrant *entrant)
{
    struct venue *venue = heat->venue;
    const double wait = venue->plan->longest_wait;
    struct listing none = {venue_path(venue, "pods"), RUN_LABEL};
    if (!venue_list(venue, &none))
        return false;
    text_add(&heat->version, "%s", none.version);
    keep_watching(heat);
    if (!venue_pause(venue, 0.2) || !objects_create_deployments(venue, entrant))
        return false;
    if (venue->options->preloads &&
        !(wait_for(heat, &heat->present, "created", loop_clock() + wait, INFINITY) &&
          venue_pause(venue, 1) &&
          venue_send(venue, (struct errand){"PATCH", "open the pods' gates", heat->pods.count,
                                            write_opening, heat})))
        return false;
    double end = loop_clock() + wait;
    if (!wait_for(heat, &heat->reached[STAGE_SCHEDULED], "bound", end, INFINITY))
        return false;
    double enough_at =
        venue->options->synthetic_nodes ? 0 : fmin(loop_clock() + KUBELET_SECONDS, end - 0.5);
    return entrant->of->kind != E2E_PERF ||
           wait_for(heat, &heat->reached[STAGE_READY], "ready", end, enough_at);
}

bool heat_run(struct heat *heat, struct venue *venue, const struct entrant *entrant)
{
    heat->venue = venue;
    heat->atoms.on_failure = out_of_memory;
    venue->heats++;
    for (size_t i = 0; i < entrant->request_count; i++)
        heat->wanted += entrant->requests[i].pods * entrant->requests[i].repeat;
    bool ok = watch_all(heat, entrant) && venue_pause(venue, entrant->of->cleanup_delay);
    heat->watch_at = 0;
    channel_abort(&venue->watch, "the heat is over");
    size_t kept = 0;
    EACH_IN (i, &heat->pods)
        if (!heat->pods.at[i].is_gone && heat->pods.at[i].at[STAGE_SCHEDULED] > 0)
            heat->pods.at[kept++] = heat->pods.at[i];
    heat->pods.count = kept;
    return ok && (kept || venue_fail(venue, "its pods were removed by someone else"));
}

void heat_free(struct heat *heat)
{
    vec_free(&heat->pods);
    vec_free(&heat->version);
    map_free(&heat->by_name);
    atoms_free(&heat->atoms);
}

double *heat_distribution(const struct heat *heat, enum stage stage, size_t *slots)
{
    *slots = 1;
    EACH_IN (i, &heat->pods)
        if (heat->pods.at[i].at[stage] > 0 && heat_slot(heat, &heat->pods.at[i], stage) >= *slots)
            *slots = heat_slot(heat, &heat->pods.at[i], stage) + 1;
    double *counts = must_array(*slots, double);
    EACH_IN (i, &heat->pods)
        if (heat->pods.at[i].at[stage] > 0)
            counts[heat_slot(heat, &heat->pods.at[i], stage)]++;
    return counts;
}

struct pace heat_pace(const struct heat *heat)
{
    size_t count = heat->pods.count;
    double *waits = must_array(count, double), last = 0;
    EACH_IN (i, &heat->pods) {
        const double *at = heat->pods.at[i].at;
        waits[i] = at[STAGE_SCHEDULED] - at[STAGE_CREATED];
        last = fmax(last, at[STAGE_SCHEDULED]);
    }
    double median = bench_median(waits, count);
    struct pace pace = {last - heat->began, median, waits[(count * 90 - 1) / 100],
                        waits[(count * 99 - 1) / 100], waits[count - 1]};
    free(waits);
    return pace;
}
