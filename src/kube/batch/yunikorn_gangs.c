/* Reads YuniKorn's task groups. Each becomes a role of the job, with a placeholder that is
 * translated as a pod of the same description would be. */
#include "kube/batch/yunikorn.h"

#include "kube/objects/annotations.h"
#include "kube/objects/read.h"

enum {
    DEFAULT_TIMEOUT_SECONDS = 15 * 60,
    MOST_MEMBERS = 100000,
};

static const struct pod_spec *read_member(struct reader *r, const struct doc *group,
                                          const struct representative_pod *representative)
{
    const struct doc *affinity = field_map(r, group, "affinity");
    const struct doc *node_affinity = field_map(r, affinity, "nodeAffinity");
    const char *none = atom_text(r->atoms, "");
    field_required(r, group, "minResource");
    struct pod_spec spec = {
        list_of_one(r->atoms, ATOM(r->atoms, struct container, none, none,
                                   field_quantities(r, group, "minResource"))),
        .node_selector = read_label_map(r, group, "nodeSelector"),
        .required_nodes = read_node_selector(r, node_affinity, REQUIRED_AFFINITY),
        .tolerations = read_tolerations(r, group),
        .terms = read_pod_terms(r, affinity),
        .spreads = read_spreads(r, group, "topologySpreadConstraints"),
        .priority = representative->priority,
        .has_priority = true,
        .never_preempts = representative->never_preempts,
    };
    return pod_spec_make(r->atoms, &spec);
}

static void read_task_group(struct reader *r, const struct doc *group, struct batch_job *job,
                            struct job_def *def)
{
    struct pod pod = {.object = {job->key, job->representative.namespace, .kind = KIND_POD}};
    const char *name = field_required_text(r, group, "name");
    int64_t members = value_integer(r, field_required(r, group, "minMember"), 0, 1, MOST_MEMBERS);
    pod.labels = read_pod_labels(r, group, &pod.object);
    pod.spec = pod_spec_merge_label_keys(r->atoms, read_member(r, group, &job->representative),
                                         pod.labels);
    if (def->min_members + members > MOST_MEMBERS)
        field_fail(r, group, "it has more than %d members", MOST_MEMBERS);
    if (r->failed)
        return;
    struct role *role = must(job_role(job->job, name));
    if (role->min_members)
        field_fail(r, group, "two task groups are named \"%.80s\"", name);
    else if (translate_pod(kube_of(r), &pod, (struct translation_overrides){0},
                           &pod.engine.translation, r->err) != STOW_OK)
        r->failed = true;
    role->placeholder = !r->failed && pod.engine.translation ? pod.engine.translation->spec : NULL;
    role->placeholder_labels = pod.labels;
    def->min_members += role->min_members = (uint32_t)members;
}

static void read_parameters(const char *text, struct job_def *def)
{
    static const char timeout[] = "placeholderTimeoutInSeconds=";
    const char *seconds = text ? strstr(text, timeout) : NULL;
    long long timeout_seconds = seconds ? strtoll(seconds + strlen(timeout), NULL, 10) : 0;
    def->hold_timeout = timeout_seconds > 0 && timeout_seconds < INT32_MAX
                            ? timeout_seconds
                            : DEFAULT_TIMEOUT_SECONDS;
    def->fails_on_timeout = text && strstr(text, "gangSchedulingStyle=Hard");
}

void yunikorn_define_gang(struct batch_state *b, struct batch_job *job, struct job_def *def)
{
    const char *text = kube_label(job->representative.annotations, YUNIKORN_TASK_GROUPS);
    if (!text || !b->config.has_gangs)
        return;
    struct arena arena = {0};
    stow_error err = {0};
    struct reader r = {b->kube, b->kube->atoms, .err = &err};
    const char *wrapped = arena_format(&arena, "{\"the value\": %s}", text);
    const struct doc *doc = doc_parse(&arena, wrapped, strlen(wrapped));
    EACH_ITEM (group, &r, doc, "the value")
        read_task_group(&r, group, job, def);
    if (!doc || r.failed)
        job->refusal =
            atom_format(r.atoms, "its annotation " YUNIKORN_TASK_GROUPS " cannot be read: %s",
                        doc ? err.message : "it is not JSON");
    def->has_placeholders = def->min_members && !job->refusal;
    read_parameters(kube_label(job->representative.annotations, YUNIKORN_POLICY), def);
    arena_free(&arena);
}
