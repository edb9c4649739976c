/* Writes the daemon's metrics. A metric has kube-scheduler's name if it means the same, and
 * otherwise begins with stowplan_. Label values need no escaping: the only ones from outside are
 * scheduler names, which have been validated. */
#include "kube/scheduler/daemon.h"

#include "kube/objects/kinds.h"

#include <inttypes.h>
#include <stowplan/stowplan.h>
#include <time.h>
#include <unistd.h>

struct page {
    struct text *out;
    const char *name; /* of the metric that is being written */
};

static void begin_metric(struct page *page, const char *type, const char *name, const char *help)
{
    page->name = name;
    text_add(page->out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_labelled(struct page *page, const char *label, const char *text, uint64_t value)
{
    text_add(page->out, "%s{%s=\"%s\"} %" PRIu64 "\n", page->name, label, text, value);
}

static void write_metric(struct page *page, const char *type, const char *name, const char *help,
                         double value)
{
    begin_metric(page, type, name, help);
    text_add(page->out, "%s %.15g\n", name, value);
}

static void write_histogram(struct page *page, const char *name, const char *help,
                            const struct histogram *values, int buckets)
{
    begin_metric(page, "histogram", name, help);
    uint64_t so_far = 0;
    for (int i = 0; i < buckets; i++) {
        so_far += values->buckets[i];
        text_add(page->out, "%s_bucket{le=\"%.12g\"} %" PRIu64 "\n", name,
                 histogram_bound(values, i), so_far);
    }
    text_add(page->out, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n%s_sum %.15g\n%s_count %" PRIu64 "\n",
             name, values->count, name, values->sum, name, values->count);
}

static void write_scheduling_queue(struct page *page, const struct scheduling_queue *queue)
{
    size_t backing_off = 0, unschedulable = queue->unschedulable_count, assumed = 0,
           awaiting_claims = 0;
    EACH_QUEUED_POD (queued, queue) {
        awaiting_claims += queued->awaits_claims;
        assumed += queued->pod->live.is_assumed;
        unschedulable += queued->pod->live.is_in_pending_queue && queued->condition;
        backing_off += !queued->pod->live.is_assumed && queued->entry.heap == &queue->backoff;
    }
    begin_metric(page, "gauge", "scheduler_pending_pods",
                 "Pods that wait for a decision, by queue.");
    write_labelled(page, "queue", "active",
                   queue->pods.count - assumed - backing_off - unschedulable - awaiting_claims);
    write_labelled(page, "queue", "backoff", backing_off);
    write_labelled(page, "queue", "gated", queue->gated_count + awaiting_claims);
    write_labelled(page, "queue", "unschedulable", unschedulable);
    write_metric(page, "gauge", "stowplan_assumed_pods",
                 "Pods assumed on a node whose bind is not yet confirmed.", (double)assumed);
}

static void write_scheduler(struct page *page, const struct daemon *d)
{
    static const char *const results[RESULT_COUNT] = {"scheduled", "unschedulable", "error"};
    const struct scheduler *s = &d->scheduler;
    write_scheduling_queue(page, &d->queue);
    begin_metric(page, "counter", "scheduler_schedule_attempts_total",
                 "Attempts to schedule pods, by result.");
    EACH (i, d->settings.scheduler_names)
        for (size_t r = 0; r < RESULT_COUNT; r++)
            text_add(page->out, "%s{profile=\"%s\",result=\"%s\"} %" PRIu64 "\n", page->name,
                     d->settings.scheduler_names[i], results[r], s->attempts[i][r]);
    write_histogram(page, "scheduler_scheduling_algorithm_duration_seconds",
                    "Time to choose a node.", &s->algorithm_seconds, 24);
    write_histogram(page, "scheduler_pod_scheduling_sli_duration_seconds",
                    "Time from when a pod could be scheduled until it is seen bound.",
                    &s->pod_seconds, 24);
    write_histogram(page, "scheduler_preemption_victims", "Victims of each preemption.",
                    &s->victim_counts, 7);
    write_metric(page, "counter", "stowplan_bind_fences_total",
                 "Writes made to settle a bind whose outcome was not known.", (double)s->fences);
    begin_metric(page, "counter", "stowplan_claim_writes_total",
                 "Writes sent to ResourceClaims, by purpose.");
    write_labelled(page, "purpose", "allocate", s->allocation_count);
    write_labelled(page, "purpose", "deallocate", s->deallocation_count);
    write_labelled(page, "purpose", "fence", s->claim_fence_count);
    begin_metric(page, "counter", "stowplan_events_total", "Events, by result.");
    write_labelled(page, "result", "sent", s->recorder.sent);
    write_labelled(page, "result", "dropped", s->recorder.dropped);
    write_metric(page, "gauge", "stowplan_events_waiting", "Events that are yet to be sent.",
                 (double)s->recorder.count);
    write_metric(page, "gauge", "stowplan_leading", "Whether this replica binds pods.",
                 s->is_leading);
    if (!d->election.uses_lease)
        return;
    begin_metric(page, "gauge", "leader_election_master_status",
                 "Whether this replica holds the lease.");
    write_labelled(page, "name", d->election.lease.settings.name,
                   d->election.state != LEADER_STANDBY);
}

static void write_shadow(struct page *page, const struct shadow *shadow)
{
    begin_metric(page, "counter", "stowplan_shadow_binds_total",
                 "The other scheduler's binds, by our verdict.");
    write_labelled(page, "verdict", "feasible", shadow->feasible);
    write_labelled(page, "verdict", "infeasible", shadow->infeasible);
    write_labelled(page, "verdict", "unjudged", shadow->unjudged);
    write_metric(page, "counter", "stowplan_shadow_best_binds_total",
                 "Binds to a node with the highest score.", (double)shadow->on_best_node);
    write_metric(page, "counter", "stowplan_shadow_placeable_pods_total",
                 "Pods left pending that we could place.", (double)shadow->placeable);
    write_histogram(page, "stowplan_shadow_score_gap",
                    "The best node's score minus the chosen node's score.", &shadow->score_gaps,
                    11);
}

static void write_informers(struct page *page, const struct daemon *d)
{
    const struct informers *informers = &d->informers;
    write_metric(page, "gauge", "stowplan_in_step",
                 "Whether the watches are recent enough to schedule from.", informers->is_synced);
    begin_metric(page, "gauge", "stowplan_objects", "Objects held, by kind.");
    EACH_WATCHED_KIND (kind)
        write_labelled(page, "kind", kind_unique_name(*kind),
                       informers->cache.kube->store.kinds[*kind].by_key.count);
    begin_metric(page, "counter", "stowplan_lists_total", "Full lists, by kind.");
    EACH_WATCHED_KIND (kind)
        write_labelled(page, "kind", kind_unique_name(*kind),
                       informers->reflectors[*kind].list_count);
    write_metric(page, "counter", "stowplan_unreadable_objects_total",
                 "Versions of objects that could not be read.", (double)d->unreadable);
    begin_metric(page, "counter", "rest_client_requests_total",
                 "Requests to the API server, by status.");
    for (int status = 0; status < STATUS_COUNT; status++) {
        char code[16] = "<error>";
        if (status)
            (void)snprintf(code, sizeof code, "%d", status);
        if (d->client->reply_counts[status])
            write_labelled(page, "code", code, d->client->reply_counts[status]);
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

static void write_config_and_load(struct page *page, const struct daemon *d)
{
    begin_metric(page, "counter", "stowplan_config_reloads_total",
                 "Changes to the configuration, by result.");
    write_labelled(page, "result", "applied", d->reload.applied);
    write_labelled(page, "result", "refused", d->reload.refused);
    if (!d->informers.metrics_poller.settings)
        return;
    write_metric(page, "gauge", "stowplan_measured_nodes",
                 "Nodes whose CPU and memory load are fresh.",
                 (double)d->informers.metrics_poller.measured_nodes);
    write_metric(page, "counter", "stowplan_load_query_failures_total",
                 "Queries for load that failed.", (double)d->informers.metrics_poller.failures);
}

void daemon_write_metrics(const struct daemon *daemon, struct text *out)
{
    struct page page = {out};
    if (daemon->settings.is_shadow)
        write_shadow(&page, &daemon->shadow);
    else
        write_scheduler(&page, daemon);
    write_config_and_load(&page, daemon);
    write_informers(&page, daemon);
    begin_metric(&page, "gauge", "stowplan_build_info", "The version, in a label.");
    write_labelled(&page, "version", STOW_VERSION, 1);
    write_metric(&page, "counter", "process_cpu_seconds_total", "User and system CPU time.",
                 (double)clock() / CLOCKS_PER_SEC);
    write_metric(&page, "gauge", "process_resident_memory_bytes", "Resident memory.",
                 resident_bytes());
    write_metric(&page, "gauge", "process_start_time_seconds",
                 "Start time of the process, in seconds since the Unix epoch.",
                 (double)daemon->started_micros / 1e6);
}
