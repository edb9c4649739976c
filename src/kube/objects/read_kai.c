/* Reads KAI's Queues, PodGroups and Topologies, and what its pod grouper reads of a workload. */
#include "kube/objects/annotations.h"
#include "kube/objects/kai_objects.h"
#include "kube/objects/read.h"

#include <ctype.h>

enum {
    DEFAULT_QUEUE_PRIORITY = 100,
    MAX_SUBGROUPS = 4096,
    MAX_LEVELS = 16,
};

static struct kai_bounds read_bounds(struct reader *r, const struct doc *resources,
                                     const char *name, double unit)
{
    const double most = 1e15;
    const struct doc *doc = field_map(r, resources, name);
    return (struct kai_bounds){value_real(r, doc_get(doc, "quota"), 0, -1, most) * unit,
                               value_real(r, doc_get(doc, "limit"), 0, -1, most) * unit,
                               value_real(r, doc_get(doc, "overQuotaWeight"), 0, 0, most)};
}

void read_kai_queue(struct reader *r, const struct doc *doc, void *into)
{
    struct kai_queue *queue = into;
    const struct doc *spec = field_map(r, doc, "spec"),
                     *resources = field_map(r, spec, "resources");
    if (queue->object.proposed) {
        field_allow_only(r, spec,
                         "displayName parentQueue resources priority preemptMinRuntime "
                         "reclaimMinRuntime");
        field_allow_only(r, resources, "gpu cpu memory");
    }
    queue->parent = field_text(r, spec, "parentQueue");
    queue->bounds[KAI_GPU] = read_bounds(r, resources, "gpu", 1);
    queue->bounds[KAI_CPU] = read_bounds(r, resources, "cpu", 1);
    queue->bounds[KAI_MEMORY_BYTES] = read_bounds(r, resources, "memory", 1e6);
    queue->priority =
        value_integer(r, doc_get(spec, "priority"), DEFAULT_QUEUE_PRIORITY, INT32_MIN, INT32_MAX);
    queue->has_min_runtime = value_seconds(r, doc_get(spec, "preemptMinRuntime"), 0) > 0 ||
                             value_seconds(r, doc_get(spec, "reclaimMinRuntime"), 0) > 0;
}

void read_kai_topology(struct reader *r, const struct doc *doc, void *into)
{
    struct kai_topology *topology = into;
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (level, r, field_map(r, doc, "spec"), "levels")
        list_add(r->atoms, field_required_text(r, level, "nodeLabel"));
    topology->levels = list_end(r->atoms, begin);
    if (!topology->levels || list_count(topology->levels) > MAX_LEVELS)
        field_fail(r, doc, "a Topology needs from 1 to %d levels", MAX_LEVELS);
}

const struct kai_constraint *kai_constraint_make(struct atoms *atoms, const char *topology,
                                                 const char *required, const char *preferred)
{
    return topology ? ATOM(atoms, struct kai_constraint, topology, required, preferred) : NULL;
}

static const struct kai_constraint *read_constraint(struct reader *r, const struct doc *parent,
                                                    bool is_proposed)
{
    const struct doc *doc = field_map(r, parent, "topologyConstraint");
    if (is_proposed)
        field_allow_only(r, doc, "topology requiredTopologyLevel preferredTopologyLevel");
    return kai_constraint_make(r->atoms, field_text(r, doc, "topology"),
                               field_text(r, doc, "requiredTopologyLevel"),
                               field_text(r, doc, "preferredTopologyLevel"));
}

/* KAI looks a parent up in lower case. */
static const char *read_parent(struct reader *r, const struct doc *subgroup)
{
    struct text name = {0};
    for (const char *c = field_view(r, subgroup, "parent"); c && *c; c++)
        text_add(&name, "%c", tolower((unsigned char)*c));
    return name.count ? text_finish(&name, r->atoms) : NULL;
}

void read_kai_pod_group(struct reader *r, const struct doc *doc, void *into)
{
    struct kai_pod_group *object = into;
    const struct doc *spec = field_map(r, doc, "spec");
    bool is_proposed = object->object.proposed;
    if (is_proposed)
        field_allow_only(r, spec,
                         "minMember queue priorityClassName preemptibility parallelism completions "
                         "backoffLimit markUnschedulable schedulingBackoff topologyConstraint "
                         "subGroups");
    struct kai_group group = {field_text(r, spec, "queue"),
                              field_text(r, spec, "priorityClassName"),
                              field_text(r, spec, "preemptibility"),
                              read_constraint(r, spec, is_proposed),
                              .subgroup_label = atom_text(r->atoms, KAI_SUBGROUP),
                              .min_members = field_count(r, spec, "minMember", 1)};
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, spec, "subGroups") {
        if (is_proposed)
            field_allow_only(r, item, "name parent minMember topologyConstraint");
        list_add(r->atoms, ATOM(r->atoms, struct kai_subgroup, field_required_text(r, item, "name"),
                                read_parent(r, item), read_constraint(r, item, is_proposed),
                                field_count(r, item, "minMember", 1)));
    }
    group.subgroups = list_end(r->atoms, begin);
    if (list_count(group.subgroups) > MAX_SUBGROUPS)
        field_fail(r, spec, "a PodGroup may have at most %d subGroups", MAX_SUBGROUPS);
    if (kube_label(read_labels(r, field_map(r, doc, "metadata")), KAI_NODE_POOL))
        group.unmodelled = atom_text(r->atoms, "a node pool");
    object->spec = ATOM_OF(r->atoms, struct kai_group, &group);
}

static void add_settings(struct reader *r, const struct doc *map, const char *keys)
{
    for (const struct doc *entry = map && map->type == DOC_MAP ? map->first : NULL; entry;
         entry = entry->next)
        if (entry->type == DOC_TEXT && entry->length && text_is_one_of(entry->key, keys))
            list_add(r->atoms, label_make(r->atoms, entry_key(r, entry), value_text(r, entry)));
}

label_list read_kai_settings(struct reader *r, const struct doc *workload)
{
    const struct doc *metadata = doc_get(workload, "metadata"),
                     *annotations = doc_get(metadata, "annotations");
    size_t begin = list_begin(r->atoms);
    add_settings(r, doc_get(metadata, "labels"),
                 KAI_QUEUE " " KAI_PROJECT " " KAI_NODE_POOL " " KAI_PRIORITY_CLASS
                           " " KAI_PREEMPTIBILITY);
    add_settings(r, annotations,
                 KAI_TOPOLOGY " " KAI_REQUIRED_LEVEL " " KAI_PREFERRED_LEVEL " " KAI_SEGMENT_LEVEL);
    if (doc_get(annotations, KAI_REQUIRED_LEVEL) &&
        text_is(doc_text(doc_get(workload, "spec"), "startupPolicy"), "LeaderReady"))
        list_add(r->atoms,
                 label_make(r->atoms, atom_text(r->atoms, KAI_UNMODELLED),
                            atom_text(r->atoms, "a leader that chooses the domain alone")));
    return list_end(r->atoms, begin);
}
