/* Reads proposed Volcano Jobs and LeaderWorkerSets. */
#include "kube/objects/annotations.h"
#include "kube/objects/kai_objects.h"
#include "kube/objects/network_topology.h"
#include "kube/objects/read.h"

static const struct doc *required_map(struct reader *r, const struct doc *parent, const char *key)
{
    return value_of_type(r, field_required(r, parent, key), DOC_MAP);
}

/* Reads one template. `job_defaults` has the fields that the workload gives to each of its pods. */
static struct multi_template_part read_part(struct reader *r, const struct doc *doc,
                                            const struct doc *template,
                                            const struct multi_template_job *of,
                                            const struct pod_spec *job_defaults)
{
    const struct doc *metadata = field_map(r, template, "metadata");
    r->is_strict = true;
    struct pod_spec spec = read_pod_spec(r, template, NULL);
    read_new_pod_fields(r, doc, template, &spec);
    spec.scheduler = spec.scheduler ? spec.scheduler : job_defaults->scheduler;
    spec.priority_class = spec.priority_class ? spec.priority_class : job_defaults->priority_class;
    spec.unmodelled = spec.unmodelled ? spec.unmodelled : job_defaults->unmodelled;
    return (struct multi_template_part){NULL, pod_spec_make(r->atoms, &spec),
                                        read_pod_labels(r, metadata, &of->object),
                                        read_annotations(r, metadata)};
}

static void add_part(struct reader *r, struct multi_template_part part)
{
    list_add(r->atoms, ATOM_OF(r->atoms, struct multi_template_part, &part));
}

static const char *not_modelled(struct reader *r, const char *what)
{
    return atom_format(r->atoms, "has %s, which stowplan does not model", what);
}

void read_volcano_job(struct reader *r, const struct doc *doc, void *into)
{
    struct multi_template_job *job = into;
    const struct doc *spec = required_map(r, doc, "spec");
    field_allow_only(
        r, spec,
        "schedulerName minAvailable volumes tasks policies plugins runningEstimate queue "
        "maxRetry ttlSecondsAfterFinished priorityClassName minSuccess networkTopology");
    const char *scheduler = field_text(r, spec, "schedulerName");
    job->queue = field_text(r, spec, "queue");
    job->priority_class = field_text(r, spec, "priorityClassName");
    job->replicas = 1;
    job->kai_settings = read_kai_settings(r, doc);
    struct pod_spec job_defaults = {.scheduler =
                                        scheduler ? scheduler : atom_text(r->atoms, "volcano"),
                                    .priority_class = job->priority_class};
    if (field_first(r, spec, "volumes", DOC_LIST))
        job_defaults.unmodelled = not_modelled(r, "job-level volumes");
    job->topology = read_network_topology(r, spec, true);
    int64_t sum_of_replicas = 0, sum_of_minimums = 0;
    size_t begin = list_begin(r->atoms), number = 0;
    LIST(char) names = NULL;
    field_required(r, spec, "tasks");
    EACH_ITEM (task, r, spec, "tasks") {
        field_allow_only(r, task,
                         "name replicas minAvailable template policies topologyPolicy maxRetry "
                         "dependsOn partitionPolicy");
        struct multi_template_part part =
            read_part(r, doc, required_map(r, task, "template"), job, &job_defaults);
        if (!(part.name = field_text(r, task, "name")))
            part.name = atom_format(r->atoms, "default%zu", number);
        if (list_has(names, part.name))
            field_fail(r, task, "two tasks are named \"%.80s\"", part.name);
        names = list_join(r->atoms, names, list_of_one(r->atoms, part.name));
        sum_of_replicas += part.replicas = field_count(r, task, "replicas", 0);
        part.partitions = read_partition_policy(r, task, part.name, part.replicas);
        int64_t partitioned =
            part.partitions ? part.partitions->min_count * part.partitions->size : 0;
        sum_of_minimums += part.min_members =
            value_integer(r, doc_get(task, "minAvailable"),
                          partitioned ? partitioned : part.replicas, 0, part.replicas);
        add_part(r, part);
        number++;
    }
    job->parts = list_end(r->atoms, begin);
    job->min_members = value_integer(r, doc_get(spec, "minAvailable"), 0, 0, sum_of_replicas);
    job->min_members = job->min_members ? job->min_members : sum_of_minimums;
}

/* Checks the subgroups as the operator's webhook does. */
static void read_subgroups(struct reader *r, const struct doc *group, const struct doc *annotations,
                           int64_t size, struct multi_template_job *set)
{
    const struct doc *policy = field_map(r, group, "subGroupPolicy");
    set->subgroup_topology = field_text(r, annotations, LWS_LABEL("subgroup-exclusive-topology"));
    if (!policy) {
        if (set->subgroup_topology)
            field_fail(r, annotations, "subgroup-exclusive-topology needs a subGroupPolicy");
        return;
    }
    set->subgroup_size = value_integer(r, field_required(r, policy, "subGroupSize"), 1, 1, size);
    set->subgroups_omit_leader =
        text_is(field_text(r, policy, "subGroupPolicyType"), "LeaderExcluded");
    if (!r->failed && (size - 1) % set->subgroup_size &&
        (set->subgroups_omit_leader || size % set->subgroup_size))
        field_fail(r, policy, "subGroupSize must divide %sthe number of workers",
                   set->subgroups_omit_leader ? "" : "the size or ");
}

void read_leader_worker_set(struct reader *r, const struct doc *doc, void *into)
{
    struct multi_template_job *set = into;
    const struct doc *spec = required_map(r, doc, "spec");
    const struct doc *group = required_map(r, spec, "leaderWorkerTemplate");
    const struct doc *workers = required_map(r, group, "workerTemplate");
    const struct doc *leader = field_map(r, group, "leaderTemplate");
    field_allow_only(r, spec,
                     "replicas leaderWorkerTemplate rolloutStrategy startupPolicy networkConfig");
    field_allow_only(r, group,
                     "leaderTemplate workerTemplate size restartPolicy subGroupPolicy "
                     "volumeClaimTemplates persistentVolumeClaimRetentionPolicy");
    struct pod_spec job_defaults = {0};
    const struct doc *annotations = field_map(r, field_map(r, doc, "metadata"), "annotations");
    set->exclusive_topology = field_text(r, annotations, LWS_LABEL("exclusive-topology"));
    if (field_first(r, group, "volumeClaimTemplates", DOC_LIST))
        job_defaults.unmodelled = not_modelled(r, "claim templates");
    set->kai_settings = read_kai_settings(r, doc);
    set->replicas = field_count(r, spec, "replicas", 1);
    int64_t size = value_integer(r, doc_get(group, "size"), 1, 1, INT32_MAX);
    read_subgroups(r, group, annotations, size, set);
    /* Workers that wait for the leader to be ready cannot count towards its gang. */
    set->min_members = text_is(field_text(r, spec, "startupPolicy"), "LeaderReady") ? 1 : size;
    struct multi_template_part parts[] = {
        read_part(r, doc, leader ? leader : workers, set, &job_defaults),
        read_part(r, doc, workers, set, &job_defaults)};
    parts[0].replicas = 1;
    parts[1].replicas = size - 1;
    size_t begin = list_begin(r->atoms);
    add_part(r, parts[0]);
    add_part(r, parts[1]);
    set->parts = list_end(r->atoms, begin);
}
