/* A metric has kube-scheduler's name where it means the same, and otherwise begins with stowplan_.
 * No label's value needs escaping: the only ones from outside are scheduler names, which are
 * checked.
 */
#include "kube/scheduler/daemon.h"

#include "kube/objects/kinds.h"

#include <inttypes.h>
#include <stowplan/stowplan.h>
#include <time.h>
#include <unistd.h>

struct page {
    struct text *out;
    const char *name; /* of the metric at hand */
};

static void begin(struct page *page, const char *type, const char *name, const char *help)
{
    page->name = name;
    text_add(page->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void labelled(struct page *page, const char *label, const char *text, uint64_t value)
{
    text_add(page->out, "%s{%s=\"%s\"} %" PRIu64 "\n", page->name, label, text, value);
}

static void single(struct page *page, const char *type, const char *name, const char *help,
                   double value)
{
    begin(page, type, name, help);
    text_add(page->out, "%s %.15g\n", name, value);
}

static void histogram(struct page *page, const char *name, const char *help,
                      const struct histogram *values, int buckets)
{
    begin(page, "histogram", name, help);
    uint64_t so_far = 0;
    for (int i = 0; i < buckets; i++) {
        so_far += values->buckets[i];
        text_add(page->out, "%s_bucket{le=\"%.12g\"} %" PRIu64 "\n", name,
                 histogram_bound(values, i), so_far);
    }
    text_add(page->out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n%s_sum %.15g\n%s_count %" PRIu64 "\n",
             name, values->count, name, values->sum, name, values->count);
}

static void write_backlog(struct page *page, const struct scheduling_queue *queue)
{
    size_t resting = 0, refused = queue->unschedulable_count, assumed = 0;
    EACH_QUEUED_POD (queued, queue) {
        assumed += queued->pod->is_assumed;
        refused += queued->pod->is_in_pending_queue && queued->condition;
        resting += !queued->pod->is_assumed && queued->entry.heap == &queue->backoff;
    }
    begin(page, "gauge", "scheduler_pending_pods", "Pods that wait for a decision, by queue.");
    labelled(page, "queue", "active", queue->pods.count - assumed - resting - refused);
    labelled(page, "queue", "backoff", resting);
    labelled(page, "queue", "gated", queue->gated_count);
    labelled(page, "queue", "unschedulable", refused);
    single(page, "gauge", "stowplan_assumed_pods",
           "Pods that have their room, and are not yet seen bound.", (double)assumed);
}

static void write_scheduler(struct page *page, const struct daemon *d)
{
    static const char *const results[RESULT_COUNT] = {"scheduled", "unschedulable", "error"};
    const struct scheduler *s = &d->scheduler;
    write_backlog(page, &d->queue);
    begin(page, "counter", "scheduler_schedule_attempts_total",
          "Attempts to schedule pods, by result.");
    EACH (i, d->settings.scheduler_names)
        for (size_t r = 0; r < RESULT_COUNT; r++)
            text_add(page->out, "%s{profile=\"%s\",result=\"%s\"} %" PRIu64 "\n", page->name,
                     d->settings.scheduler_names[i], results[r], s->attempts[i][r]);
    histogram(page, "scheduler_scheduling_algorithm_duration_seconds", "Time to choose a node.",
              &s->algorithm_seconds, 24);
    histogram(page, "scheduler_pod_scheduling_sli_duration_seconds",
              "Time from when a pod could be scheduled until it is seen bound.", &s->pod_seconds,
              24);
    histogram(page, "scheduler_preemption_victims", "Victims of each preemption.",
              &s->victim_counts, 7);
    single(page, "counter", "stowplan_bind_fences_total",
           "Writes made to settle a bind whose outcome was not known.", (double)s->fences);
    begin(page, "counter", "stowplan_events_total", "Events, by what became of them.");
    labelled(page, "result", "sent", s->recorder.sent);
    labelled(page, "result", "dropped", s->recorder.dropped);
    single(page, "gauge", "stowplan_events_waiting", "Events that are yet to be sent.",
           (double)s->recorder.count);
    single(page, "gauge", "stowplan_leading", "Whether this replica binds pods.", s->is_leading);
    if (!d->election.uses_lease)
        return;
    begin(page, "gauge", "leader_election_master_status", "Whether this replica holds the lease.");
    labelled(page, "name", d->election.lease.settings.name, d->election.state != LEADER_STANDBY);
}

static void write_shadow(struct page *page, const struct shadow *shadow)
{
    begin(page, "counter", "stowplan_shadow_binds_total",
          "The other scheduler's binds, by our verdict.");
    labelled(page, "verdict", "feasible", shadow->feasible);
    labelled(page, "verdict", "infeasible", shadow->infeasible);
    labelled(page, "verdict", "unjudged", shadow->unjudged);
    single(page, "counter", "stowplan_shadow_best_binds_total",
           "Binds to a node with the highest score.", (double)shadow->best);
    single(page, "counter", "stowplan_shadow_placeable_pods_total",
           "Pods left pending that we could place.", (double)shadow->placeable);
    histogram(page, "stowplan_shadow_score_gap",
              "The best node's score less that of the node chosen.", &shadow->score_gaps, 11);
}

static void write_mirror(struct page *page, const struct daemon *d)
{
    const struct informers *informers = &d->informers;
    single(page, "gauge", "stowplan_in_step",
           "Whether the watches are current enough to decide by.", informers->is_synced);
    begin(page, "gauge", "stowplan_objects", "Objects held, by kind.");
    EACH_WATCHED_KIND (kind)
        labelled(page, "kind", kind_unique_name(*kind),
                 informers->cache.kube->store.kinds[*kind].by_key.count);
    begin(page, "counter", "stowplan_lists_total", "Full lists, by kind.");
    EACH_WATCHED_KIND (kind)
        labelled(page, "kind", kind_unique_name(*kind), informers->reflectors[*kind].list_count);
    single(page, "counter", "stowplan_unreadable_objects_total",
           "Versions of objects that could not be read.", (double)d->unreadable);
    begin(page, "counter", "rest_client_requests_total", "Requests to the API server, by status.");
    for (int status = 0; status < STATUS_COUNT; status++) {
        char code[16] = "<error>";
        if (status)
            (void)snprintf(code, sizeof code, "%d", status);
        if (d->client->reply_counts[status])
            labelled(page, "code", code, d->client->reply_counts[status]);
    }
}

static double resident_bytes(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    const char *second = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (file)
        (void)fclose(file);
    return second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
}

static void write_sources(struct page *page, const struct daemon *d)
{
    begin(page, "counter", "stowplan_config_reloads_total",
          "Changes to the configuration, by result.");
    labelled(page, "result", "applied", d->reload.applied);
    labelled(page, "result", "refused", d->reload.refused);
    if (!d->informers.metrics_poller.settings)
        return;
    single(page, "gauge", "stowplan_measured_nodes", "Nodes whose CPU and memory load are fresh.",
           (double)d->informers.metrics_poller.measured_nodes);
    single(page, "counter", "stowplan_load_query_failures_total", "Queries for load that failed.",
           (double)d->informers.metrics_poller.failures);
}

void daemon_write_metrics(const struct daemon *daemon, struct text *out)
{
    struct page page = {out};
    if (daemon->settings.is_shadow)
        write_shadow(&page, &daemon->shadow);
    else
        write_scheduler(&page, daemon);
    write_sources(&page, daemon);
    write_mirror(&page, daemon);
    begin(&page, "gauge", "stowplan_build_info", "The version, in a label.");
    labelled(&page, "version", STOW_VERSION, 1);
    single(&page, "counter", "process_cpu_seconds_total", "User and system CPU time.",
           (double)clock() / CLOCKS_PER_SEC);
    single(&page, "gauge", "process_resident_memory_bytes", "Resident memory.", resident_bytes());
    single(&page, "gauge", "process_start_time_seconds", "When the process began, since 1970.",
           (double)daemon->started_micros / 1e6);
}
