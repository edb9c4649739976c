/* Translates the engine's refusals into Nomad's metric keys, messages and our hints. */
#include "nomad/scheduler/alloc_metric.h"

#include "nomad/scheduler/feasibility.h"
#include "nomad/scheduler/preemption.h"
#include "sched/engine/diagnosis.h"

#include <inttypes.h>

const struct filter *nomad_first_refusal(struct cluster *cluster, const struct task_class *class,
                                         node_id node)
{
    const struct filter *request = NULL;
    EACH_OF (const struct filter, f, class->filters, class->filter_count) {
        bool comes_last = f->is_request && f->config->clause != NOMAD_ALLOC_LIMIT;
        if ((comes_last && request) || !filter_rejects_node(cluster, f, node))
            continue;
        if (!comes_last)
            return f;
        request = f;
    }
    return request;
}

static const char *property_key(struct atoms *atoms, const struct counter *counter, node_id node)
{
    const struct topology *topology = counter->topology;
    const char *value = topology->domains.at[counter_domain(counter, node)].value;
    return atom_format(atoms, "distinct_property: %s=%s used by %d allocs",
                       topology->key ? topology->key : "", topology->key ? value : "",
                       counter_at_node(counter, node));
}

/* Returns Nomad's key for a refusal, such as "missing drivers" or "memory". */
static const char *metric_key(struct nomad *nomad, const struct filter *filter, node_id node)
{
    static const char *const fixed[] = {
        [OUTSIDE_BY_POOL] = "in another node pool",
        [OUTSIDE_BY_DATACENTER] = "in another datacenter",
        [FILTERED_BY_DRIVERS] = "missing drivers",
        [FILTERED_BY_DEVICES] = "missing devices",
        [FILTERED_BY_NETWORK] = "missing network",
        [FILTERED_BY_VOLUMES] = "missing compatible host volumes",
        [FILTERED_BY_DISTINCT_HOSTS] = "distinct_hosts",
        [EXHAUSTED_OF_DYNAMIC_PORTS] = "network: dynamic port selection failed",
        [EXHAUSTED_OF_DEVICES] = "devices: no devices match request",
        [EXHAUSTED_OF_CORES] = "cores",
        [EXHAUSTED_OF_CPU] = "cpu",
    };
    struct atoms *atoms = nomad->atoms;
    const struct nomad_constraint *constraint = filter->subject;
    const struct resource *resource = filter->subject;
    const struct port_request *port = filter->subject;
    switch (filter->reason) {
    case OUTSIDE_BY_STATE:
        return filter->is_set ? host_at(nomad->cluster, node)->traits->state
                              : nomad->disabled_node_state;
    case FILTERED_BY_JOB:
    case FILTERED_BY_GROUP:
        return atom_format(atoms, "%s %s %s", constraint->left, constraint->operator_name,
                           constraint->right);
    case FILTERED_BY_HOST_NETWORK:
        return atom_format(atoms, "missing host network \"%s\" for port \"%s\"", port->network,
                           port->label);
    case FILTERED_BY_NO_PROPERTY:
        return atom_format(atoms, "missing property \"%s\"", constraint->left);
    case FILTERED_BY_PROPERTY:
        return property_key(atoms, filter->state, node);
    case EXHAUSTED_OF_PORT:
        return atom_format(atoms, "network: reserved port collision %s=%" PRId64, port->label,
                           port->number);
    case REASON_RESOURCE:
        return resource->number == nomad->resources.slots
                   ? atom_text(atoms, "max allocation exceeded")
                   : resource->name;
    default:
        return atom_text(atoms, fixed[filter->reason]);
    }
}

const char *nomad_refusal_text(struct nomad *nomad, const struct filter *filter, node_id node)
{
    const char *key = metric_key(nomad, filter, node);
    return atom_format(nomad->atoms,
                       reason_is_outside(filter->reason)      ? "Node is %s"
                       : reason_is_exhaustion(filter->reason) ? "Dimension \"%s\" exhausted"
                                                              : "Constraint \"%s\"",
                       key);
}

static bool is_unique(const char *target)
{
    return text_begins(target, "${node.unique.") || text_begins(target, "${attr.unique.") ||
           text_begins(target, "${meta.unique.");
}

static int by_address(const void *a, const void *b)
{
    return ORDER(MAP_KEY(*(const void *const *)a), MAP_KEY(*(const void *const *)b));
}

/* Returns an atom that is equal for the nodes that Nomad puts in one computed class. */
static const void *computed_class(struct atoms *atoms, const struct host *host)
{
    size_t begin = list_begin(atoms);
    EACH (i, host->targets)
        if (!is_unique(host->targets[i]->key))
            list_add(atoms, host->targets[i]);
    LIST(struct device_group) devices = host->hardware->devices;
    EACH (i, devices) {
        list_add(atoms, devices[i]->name);
        list_add_all(atoms, devices[i]->attributes);
    }
    return list_end_sorted(atoms, begin, by_address);
}

static bool escapes_computed_class(LIST(struct nomad_constraint) constraints)
{
    EACH (i, constraints)
        if (is_unique(constraints[i]->left) || is_unique(constraints[i]->right))
            return true;
    return false;
}

/* Returns whether an earlier node of the same computed class was filtered. Nomad reports a class's
 * reason once, and after that only remembers that the class failed. */
static bool class_was_refused(struct metric_builder *builder, const struct filter *filter,
                              node_id node)
{
    const struct nomad_group *group = builder->group;
    if (job_is_system(group->job) || filter->reason >= FILTERED_BY_VOLUMES ||
        escapes_computed_class(filter->reason == FILTERED_BY_JOB ? group->job->constraints
                                                                 : group->constraints))
        return false;
    const void *class =
        computed_class(builder->nomad->atoms, host_at(builder->nomad->cluster, node));
    return must_slot(&builder->refused_classes, class)->number++;
}

static void note_free_amount(struct metric_builder *builder, const struct filter *filter,
                             node_id node)
{
    const struct resource *resource = filter->subject;
    if (filter->reason != REASON_RESOURCE ||
        (size_t)resource->number >= COUNT_OF(builder->most_free))
        return;
    if (host_at(builder->nomad->cluster, node)->traits->lacks_hardware)
        return;
    struct most_free *best = &builder->most_free[resource->number];
    int64_t available = resource->capacity[node] - resource->used[node];
    if (!best->asked || available > best->free)
        *best = (struct most_free){node, available, filter->amount};
}

void metric_builder_add(struct metric_builder *builder, const struct filter *refusing, node_id node)
{
    struct nomad *nomad = builder->nomad;
    if (!refusing)
        return;
    const char *key = metric_key(nomad, refusing, node);
    const char *class = host_at(nomad->cluster, node)->traits->node_class;
    if (reason_is_outside(refusing->reason)) {
        must_slot(&builder->outside, key)->number++;
        return;
    }
    bool is_exhausted = reason_is_exhaustion(refusing->reason);
    builder->sums.evaluated++;
    ++*(is_exhausted ? &builder->sums.exhausted : &builder->sums.filtered);
    if (*class)
        must_slot(&builder->metrics[is_exhausted ? CLASS_EXHAUSTED : CLASS_FILTERED], class)
            ->number++;
    if (is_exhausted) {
        must_slot(&builder->metrics[DIMENSION_EXHAUSTED], key)->number++;
        note_free_amount(builder, refusing, node);
        return;
    }
    must_slot(&builder->reasons, key)->number++;
    if (class_was_refused(builder, refusing, node))
        key = atom_text(nomad->atoms, "computed class ineligible");
    must_slot(&builder->metrics[CONSTRAINT_FILTERED], key)->number++;
}

void metric_builder_add_all(struct metric_builder *builder, const struct nomad_alloc *alloc)
{
    struct cluster *cluster = builder->nomad->cluster;
    const struct task_class *class =
        cluster->node_count ? translate_task_class(builder->nomad, alloc) : NULL;
    for (node_id node = 0; node < cluster->node_count; node++)
        metric_builder_add(builder, nomad_first_refusal(cluster, class, node), node);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const struct named_count *const *)a)->name,
                  (*(const struct named_count *const *)b)->name);
}

static LIST(struct named_count) take_counts(struct atoms *atoms, struct map *counts)
{
    size_t begin = list_begin(atoms);
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(counts, &cursor));)
        list_add(atoms, ATOM(atoms, struct named_count, map_key_pointer(slot), slot->number));
    map_free(counts);
    return list_end_sorted(atoms, begin, by_name);
}

/* Returns the resource that most nodes have run out of. If every node was filtered before that, it
 * returns the most common constraint. */
static const char *main_cause(struct atoms *atoms, LIST(struct named_count) reasons,
                              LIST(struct named_count) dimensions)
{
    LIST(struct named_count) all = list_join(atoms, dimensions, reasons);
    size_t best = 0;
    int64_t most = 0;
    EACH (i, all) {
        bool is_capacity = i < list_count(dimensions) || text_begins(all[i]->name, "distinct_");
        int64_t weight = all[i]->count + (is_capacity ? MAX_NODES : 0);
        best = weight > most ? i : best;
        most = weight > most ? weight : most;
    }
    return !all ? NULL
                : atom_format(atoms,
                              best < list_count(dimensions) ? "Dimension \"%s\" exhausted"
                                                            : "Constraint \"%s\"",
                              all[best]->name);
}

/* Returns the lines that `nomad job plan` would print, except that it omits node classes and gives
 * every node's real reason. */
static const char *make_message(struct metric_builder *builder, const struct alloc_metric *sums,
                                LIST(struct named_count) reasons)
{
    enum {
        MAX_REASONS = 8
    };
    LIST(struct named_count) dimensions = sums->metrics[DIMENSION_EXHAUSTED];
    struct text text = {0};
    if (!sums->evaluated)
        text_add(&text, "No nodes were eligible for evaluation");
    int64_t omitted = sums->filtered;
    for (size_t i = 0; i < list_count(reasons) && i < MAX_REASONS; omitted -= reasons[i++]->count) {
        text_separate(&text, "; ");
        text_add(&text, "Constraint \"%s\": %" PRId64 " nodes excluded by filter", reasons[i]->name,
                 reasons[i]->count);
    }
    if (omitted)
        text_add(&text, "; %" PRId64 " more nodes excluded by filter", omitted);
    EACH (i, dimensions) {
        text_separate(&text, "; ");
        text_add(&text, "Dimension \"%s\" exhausted on %" PRId64 " nodes", dimensions[i]->name,
                 dimensions[i]->count);
    }
    return text_finish(&text, builder->nomad->atoms);
}

static LIST(char) make_hints(struct metric_builder *builder)
{
    struct nomad *nomad = builder->nomad;
    struct atoms *atoms = nomad->atoms;
    const struct nomad_job *job = builder->group->job;
    LIST(struct named_count) outside = take_counts(atoms, &builder->outside);
    size_t begin = list_begin(atoms);
    for (size_t i = 0; i < COUNT_OF(builder->most_free); i++) {
        const struct most_free *best = &builder->most_free[i];
        const char *unit = (int64_t)i == nomad->resources.cpu ? "MHz" : "MB";
        if (best->asked)
            list_add(atoms,
                     atom_format(
                         atoms,
                         "It needs %" PRId64
                         " %s of %s; of the nodes with too little, %s comes closest, with %" PRId64
                         " %s free.",
                         best->asked, unit, nomad->cluster->resources.at[i]->name,
                         nomad_node_name(nomad, best->node), best->free > 0 ? best->free : 0,
                         unit));
    }
    struct text text = {0};
    EACH (i, outside)
        text_add(&text, "%s%" PRId64 " %s",
                 i ? ", " : "Nodes that were not evaluated: ", outside[i]->count, outside[i]->name);
    if (outside)
        list_add(atoms, atom_format(atoms, "%s.", text_finish(&text, atoms)));
    if (builder->sums.exhausted && !nomad->config.preempts[job->type] &&
        nomad_has_lower_priority_allocs(nomad, job))
        list_add(
            atoms,
            atom_text(atoms,
                      "Jobs of lower priority run, but preemption is off for this type of job."));
    if (builder->our_preemption_node)
        list_add(atoms, atom_format(atoms,
                                    "stowplan could preempt on %s, but Nomad would not; use "
                                    "--assume stowplan to plan that.",
                                    builder->our_preemption_node));
    return list_end(atoms, begin);
}

struct alloc_metric *metric_builder_finish(struct metric_builder *builder, int64_t unplaced)
{
    struct nomad *nomad = builder->nomad;
    const struct nomad_job *job = builder->group->job;
    struct alloc_metric *sums = NOMAD_NEW(nomad, struct alloc_metric);
    *sums = builder->sums;
    sums->group = builder->group;
    sums->unplaced = unplaced;
    /* Nomad leaves these counts out for a system job that no node passes. */
    for (node_id node = 0; (sums->exhausted || !job_is_system(job)) && node < nomad->nodes.count;
         node++) {
        const struct node_traits *traits = &nomad->nodes.at[node]->traits;
        if (node_is_candidate(traits, job)) {
            sums->in_pool++;
            must_slot(&builder->metrics[NODES_AVAILABLE], traits->datacenter)->number++;
        }
    }
    sums->lacks_cpu =
        map_find(&builder->metrics[DIMENSION_EXHAUSTED], MAP_KEY(atom_text(nomad->atoms, "cpu")));
    sums->lacks_memory = builder->most_free[nomad->resources.memory].asked;
    for (size_t i = 0; i < METRIC_COUNT; i++)
        sums->metrics[i] = take_counts(nomad->atoms, &builder->metrics[i]);
    LIST(struct named_count) reasons = take_counts(nomad->atoms, &builder->reasons);
    sums->refusal =
        (struct refusal){make_message(builder, sums, reasons), make_hints(builder),
                         main_cause(nomad->atoms, reasons, sums->metrics[DIMENSION_EXHAUSTED])};
    map_free(&builder->refused_classes);
    return sums;
}
