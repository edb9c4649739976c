/* The table of flags. --help lists them in this order. */
#include "cli/options/flags.h"

#include "eval/replay/policy.h"
#include "whatif/answer/answer.h"

#define INTO(member, reading) offsetof(struct options, member), reading

/* clang-format off */
static const struct flag flags[] = {
    {0, "trace", "PATH", INTO(trace, AS_TEXT), "the file of jobs, which may be gzipped, or -"},
    {0, "nodes", "PATH", INTO(node_files, AS_TEXTS), "a CSV file, or Kubernetes Nodes and Queues; repeatable"},
    {0, "policy", "NAME", INTO(policies, AS_TEXTS), "a policy to compare; repeatable",
     POLICY_NAMES},
    {0, "fill", "PERCENT", INTO(fill, AS_COUNT), "submit jobs until they request this share of the GPUs"},
    {0, "seed", "A[-B]", INTO(seeds, AS_TEXT), "with --fill: random seeds to average over (default: 42)"},
    {0, "order", "FILE", INTO(orders, AS_TEXTS), "with --fill: a file with the order of jobs; repeatable"},
    {0, "skip-bad-rows", NULL, INTO(skip_bad_rows, AS_SWITCH), "count the rows that cannot be read, and go on"},
    {'c', "cluster", "PATH", INTO(clusters, AS_TEXTS),
     "the cluster as it is: a file, a folder or -; repeatable"},
    {'c', "cluster", "PATH", INTO(clusters, AS_TEXTS),
     "Nomad's state, for its example case; repeatable", .listed_as = "cluster/bench"},
    {0, "kubeconfig", "PATH", INTO(kubeconfig, AS_TEXT), "use a live cluster, through this kubeconfig"},
    {0, "context", "NAME", INTO(context, AS_TEXT), "use a live cluster, through this kubeconfig context"},
    {'f', "filename", "PATH", INTO(proposals, AS_TEXTS),
     "what you propose, in the same forms as -c; repeatable"},
    {'n', "namespace", "NAME", INTO(namespace, AS_TEXT),
     "the namespace of objects with none (default: default)"},
    {0, "config", "PATH", INTO(config, AS_TEXT),
     "a kube-scheduler, Volcano, YuniKorn or Nomad config"},
    {0, "profile", "NAME", INTO(profile, AS_TEXT),
     "kubernetes, nomad, volcano, yunikorn or pack", SCHEDULER_TYPE_NAMES " nomad pack"},
    {0, "config", "PATH", INTO(config, AS_TEXT),
     "a kube-scheduler, Volcano or YuniKorn config", .listed_as = "config/kube"},
    {0, "profile", "NAME", INTO(profile, AS_TEXT),
     "kubernetes, volcano, yunikorn or pack", SCHEDULER_TYPE_NAMES " pack", "profile/kube"},
    {0, "reserve-after", "DURATION", INTO(reserve_after, AS_DURATION_OR_OFF),
     "the wait before a stuck job reserves nodes, or off"},
    {0, "gang-timeout", "DURATION", INTO(gang_seconds, AS_SECONDS),
     "how long a gang may be partly bound (default: 60s)"},
    {0, "ignore-kind", "KIND", INTO(ignored_kinds, AS_TEXTS),
     "a kind in -f that runs no pods; repeatable"},
    {0, "kinds", "FILE", INTO(kind_files, AS_TEXTS),
     "rows that say which pods custom kinds make; repeatable"},
    {0, "server-dry-run", NULL, INTO(dry_runs, AS_SWITCH),
     "ask a live cluster's admission about each proposed pod"},
    {0, "assume", "NAME", INTO(assumed, AS_CHOICES),
     "accept the risk that a \"cannot tell\" names; repeatable", ASSUMPTION_NAMES},
    {0, "scheduler-name", "NAME", INTO(scheduler_names, AS_TEXTS),
     "the schedulerName to serve (default: stowplan); repeatable"},
    {0, "scheduler-name", "NAME", INTO(scheduler_names, AS_TEXTS),
     "live: a scheduler to benchmark; repeatable", .listed_as = "scheduler-name/bench"},
    {0, "shadow", NULL, INTO(shadow, AS_SWITCH), "write nothing, and compare with another scheduler"},
    {0, "listen", "ADDRESS", INTO(listen, AS_TEXT),
     "serve probes and metrics here (default: 127.0.0.1:10269)"},
    {0, "verbose", NULL, INTO(verbose, AS_SWITCH), "log each pod, and every repeated warning"},
    {0, "leader-elect", NULL, INTO(leader_elect, AS_SWITCH),
     "elect a leader by a Lease; =false for a single replica"},
    {0, "leader-elect-lease-duration", "DURATION", INTO(lease_seconds, AS_SECONDS),
     "how long standbys wait for a renewal (default: 15s)"},
    {0, "leader-elect-renew-deadline", "DURATION", INTO(renew_seconds, AS_SECONDS),
     "how long the leader may go without renewing (default: 10s)"},
    {0, "leader-elect-retry-period", "DURATION", INTO(retry_seconds, AS_SECONDS),
     "the time between attempts (default: 2s)"},
    {0, "leader-elect-resource-name", "NAME", INTO(lease_name, AS_TEXT),
     "the Lease's name (default: the first scheduler name)"},
    {0, "leader-elect-resource-namespace", "NAME", INTO(lease_namespace, AS_TEXT),
     "the Lease's namespace (default: kube-system)"},
    {0, "case", "GLOB", INTO(case_glob, AS_TEXT), "run only the cases whose names match"},
    {0, "repeat", "COUNT", INTO(repeats, AS_COUNT),
     "timed runs of each case (default: 5; 1 live)"},
    {0, "compare", "FILE", INTO(compared, AS_TEXT), "show what has changed since these results"},
    {0, "out", "DIR", INTO(out_folder, AS_TEXT), "write results.json, charts and report.html there"},
    {0, "scenarios", "NAMES", INTO(scenarios, AS_TEXT),
     "live: some of throughput,e2e_perf,node_fairness"},
    {0, "preload", NULL, INTO(preload, AS_SWITCH), "live: create all the pods before the clock starts"},
    {0, "synthetic-nodes", "COUNT", INTO(synthetic_nodes, AS_LARGE_COUNT), "live: create nodes with no kubelet, and use only those"},
    {0, "cleanup", NULL, INTO(cleanup, AS_SWITCH), "live: only remove what interrupted runs have left"},
    {0, "save-inputs", "DIR", INTO(inputs_folder, AS_TEXT),
     "write the cases' inputs there, and run nothing"},
    {'l', "selector", "SELECTOR", INTO(selector, AS_TEXT), "the nodes with these labels, as for kubectl"},
    {0, "by", "LABEL", INTO(by, AS_TEXT), "one row for each pool, instance-type, zone or label value"},
    {0, "force", NULL, INTO(force, AS_SWITCH), "also evict pods that nothing would replace"},
    {0, "waves", NULL, INTO(waves, AS_SWITCH), "plan a rolling drain, in batches of nodes"},
    {0, "consolidate", NULL, INTO(consolidate, AS_SWITCH), "find nodes that can be removed permanently"},
    {0, "each", "node|LABEL", INTO(each, AS_TEXT), "lose each node, or each value of a label, in turn"},
    {0, "like", "NAME", INTO(like, AS_TEXTS), "a pool, instance type or node to add more of; repeatable"},
    {0, "node-types", "FILE", INTO(node_types, AS_TEXT), "add nodes of these types, at the least price"},
    {0, "survive", "node|LABEL", INTO(survive, AS_TEXT), "also survive losing any one node, or value of a label"},
    {0, "deleted", NULL, INTO(deleted, AS_SWITCH), "lost nodes are deleted, and not just unreachable"},
    {0, "require", "TEST", INTO(require, AS_TEXT),
     "all (default): all comes back; available: workloads stay up", "all available"},
    {0, "only", "WORKLOADS", INTO(only, AS_TEXTS),
     "judge only proposal, ns/NAME or NAMESPACE/NAME; repeatable"},
    {0, "max-nodes", "COUNT", INTO(max_nodes, AS_LARGE_COUNT_OR_ZERO), "say no if it takes more than this"},
    {0, "at-least", "COUNT", INTO(at_least, AS_LARGE_COUNT_OR_ZERO), "say no unless this many more fit"},
    {'o', "output", "FORMAT", INTO(output, AS_OUTPUT), "table (default), wide, json, html, markdown or junit",
     OUTPUT_NAMES},
    {'o', "output", "FORMAT", INTO(output, AS_OUTPUT), "table (default), wide, json or html",
     "table wide json html", "output/replay"},
    {'o', "output", "FORMAT", INTO(output, AS_OUTPUT), "table (default), wide or json; --out writes a page",
     "table wide json", "output/bench"},
    {0, "now", "TIME", INTO(now, AS_TIME), "the current time (default: the newest in the input)"},
    {0, "stats", NULL, INTO(stats, AS_SWITCH), "add timings"},
    {'h', "help", NULL, INTO(help, AS_SWITCH), "show this help"},
};
/* clang-format on */

_Static_assert(COUNT_OF(flags) <= MAX_FLAGS, "the table of flags is too long");

const struct flag *flag_next(const struct command *command, const struct flag *flag)
{
    for (flag = flag ? flag + 1 : flags; flag < flags + COUNT_OF(flags); flag++)
        if (flag->letter == 'h' ||
            text_is_one_of(flag->listed_as ? flag->listed_as : flag->name, command->flags))
            return flag;
    return NULL;
}
