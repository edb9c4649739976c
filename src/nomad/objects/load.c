/* Recognizes each JSON object by its fields, since Nomad's objects have no "kind", and passes it to
 * its reader. */
#include "nomad/objects/load.h"

#include "base/parse/filter.h"
#include "nomad/objects/convert.h"
#include "nomad/objects/read.h"

#include <ctype.h>
#include <unistd.h>

/* The lists of `nomad operator snapshot state`. Only the first four are read. */
#define STATE_LISTS                                                                                \
    "Allocs Deployments Jobs Nodes ACLPolicies ACLTokens CSIPlugins CSIVolumes Evals Indexes "     \
    "JobSummaries JobVersions PeriodicLaunches RootKeys ScalingEvents ScalingPolicies "            \
    "SnapshotMeta"

static const struct doc_filter task_state[] = {KEEP("State"), KEEP("Restarts"), {0}};
static const struct doc_filter task_states[] = {UNDER_EACH_KEY_ONLY(task_state), {0}};

/* The parser drops these fields, which hold the secrets and most of the bulk. */
static const struct doc_filter object_fields[] = {
    DROP("SecretID"),      DROP("SignedIdentities"),
    DROP("ACLTokens"),     DROP("ACLPolicies"),
    DROP("RootKeys"),      DROP("CSIVolumes"),
    DROP("Payload"),       DROP("VaultToken"),
    DROP("ConsulToken"),   DROP("Events"),
    DROP("Metrics"),       ONLY("TaskStates", task_states),
    DROP("TaskResources"), DROP("SharedResources"),
    DROP("Resources"),     {0},
};
static const struct doc_filter projection = ALL_BUT("", object_fields);

static void read_config(struct reader *r, const struct doc *doc)
{
    static const char *const switches[JOB_TYPE_COUNT] = {
        "ServiceSchedulerEnabled", "BatchSchedulerEnabled", "SystemSchedulerEnabled",
        "SysBatchSchedulerEnabled"};
    struct nomad_config *config = &nomad_of(r)->config;
    const struct doc *preemption = field_map(r, doc, "PreemptionConfig");
    if (config->is_final)
        return;
    config->is_given = true;
    config->spreads = field_choice(r, doc, "SchedulerAlgorithm", "binpack spread", 0);
    for (size_t i = 0; preemption && i < JOB_TYPE_COUNT; i++)
        config->preempts[i] = field_bool(r, preemption, switches[i]);
}

static void add_manifest(struct manifests *manifests, struct reader *r, const struct doc *doc,
                         const struct nomad_job *job)
{
    size_t suffix = text_ends(r->file, CONVERTED_SUFFIX) ? strlen(CONVERTED_SUFFIX) : 0;
    const char *file = atom_format(r->atoms, "%.*s", (int)(strlen(r->file) - suffix), r->file);
    manifests_add(manifests, (struct manifest){job->key, file, suffix ? 0 : doc->line});
    for (size_t i = 0; i < job->group_count; i++)
        manifests_add_task(manifests, job->key, job->groups[i].key);
}

static void read_job(const struct nomad_loader *loader, struct reader *r, const struct doc *doc)
{
    r->is_strict = loader->proposed;
    const struct nomad_job *job = nomad_read_job(r, doc, loader->namespace);
    if (loader->proposed)
        must_push(&loader->nomad->proposals, job);
    else
        nomad_keep_job(loader->nomad, job, true);
    if (loader->proposed && loader->manifests && !r->failed)
        add_manifest(loader->manifests, r, doc, job);
}

static void read_namespace(struct reader *r, const struct doc *doc)
{
    const struct doc *allowed = field_map(r, doc, "Capabilities");
    struct nomad_namespace *namespace = NOMAD_NEW(nomad_of(r), struct nomad_namespace);
    *namespace = (struct nomad_namespace){field_text(r, doc, "Quota"),
                                          {field_texts(r, allowed, "EnabledTaskDrivers"),
                                           field_texts(r, allowed, "DisabledTaskDrivers")},
                                          {field_texts(r, allowed, "EnabledNetworkModes"),
                                           field_texts(r, allowed, "DisabledNetworkModes")}};
    must_slot(&nomad_of(r)->namespaces, field_required_text(r, doc, "Name"))->pointer = namespace;
}

static bool has_any(const struct doc *doc, const char *keys)
{
    for (const struct doc *field = doc->first; field; field = field->next)
        if (text_is_one_of(field->key, keys))
            return true;
    return false;
}

static void read_state_object(struct reader *r, const struct doc *doc)
{
    struct nomad *nomad = nomad_of(r);
    if (doc_get(doc, "NodeID") && doc_get(doc, "TaskGroup")) {
        nomad_read_alloc(r, doc);
    } else if (doc_get(doc, "Datacenter") &&
               has_any(doc, "NodeResources Attributes Drivers Status")) {
        nomad_read_node(r, doc);
    } else if (doc_get(doc, "SchedulerConfig")) {
        read_config(r, field_map(r, doc, "SchedulerConfig"));
    } else if (has_any(doc, "SchedulerAlgorithm PreemptionConfig")) {
        read_config(r, doc);
    } else if (doc_get(doc, "SchedulerConfiguration")) {
        must_slot(&nomad->pools, field_required_text(r, doc, "Name"));
    } else if (doc_get(doc, "JobSpecModifyIndex")) {
        nomad_read_deployment(r, doc);
    } else if (doc_get(doc, "Quota")) {
        read_namespace(r, doc);
    } else if (has_any(doc, "Nodes Allocs Jobs")) {
        nomad->shows_all_nodes |= doc_get(doc, "Nodes") != NULL;
        nomad->shows_nodes |= nomad->shows_all_nodes;
        nomad->shows_all_deployments |= doc_get(doc, "Deployments") != NULL;
        nomad->shows_all_allocs |= doc_get(doc, "Allocs") != NULL;
        nomad->shows_allocs |= nomad->shows_all_allocs;
    } else if (doc_get(doc, "Allocations") && doc_get(doc, "Summary")) {
        field_fail(r, doc, "a job's status lacks what scheduling needs; save: nomad job inspect");
    } else if (!has_any(doc, "TriggeredBy Summary")) {
        field_fail(r, doc,
                   "this is not a Kubernetes object, which has a \"kind\", nor a node, allocation, "
                   "job or scheduler configuration of Nomad's");
    }
}

static void read_top_level(const struct nomad_loader *loader, struct reader *r,
                           const struct doc *doc)
{
    const struct doc *wrapped = doc_get(doc, "NodeID") ? NULL : field_in_any_case(doc, "Job");
    const struct doc *groups = field_in_any_case(doc, "TaskGroups");
    if (doc->type != DOC_MAP)
        field_wrong_type(r, doc, DOC_MAP);
    else if (wrapped && value_of_type(r, wrapped, DOC_MAP))
        read_job(loader, r, wrapped);
    else if ((groups && !doc_get(doc, "JobID")) || doc_get(doc, "JobSummary"))
        read_job(loader, r, doc);
    else if (loader->proposed)
        field_fail(r, doc,
                   "this is not a Kubernetes object, which has a \"kind\", nor a Nomad job, which "
                   "has \"TaskGroups\"; the cluster's state goes after -c");
    else
        read_state_object(r, doc);
}

static stow_status on_object(void *context, const char *file, const struct doc *doc,
                             const struct doc *list)
{
    struct nomad_loader *loader = context;
    struct reader r = {loader->nomad, loader->nomad->atoms, file, loader->err};
    const char *section = list ? list->key : NULL;
    if (section && loader->proposed)
        field_fail(&r, doc, "this is a cluster's state, which goes after -c");
    else if (text_is(section, "Nodes"))
        nomad_read_node(&r, doc);
    else if (text_is(section, "Allocs"))
        nomad_read_alloc(&r, doc);
    else if (text_is(section, "Deployments"))
        nomad_read_deployment(&r, doc);
    else if (text_is(section, "Jobs"))
        read_job(loader, &r, doc);
    else if (!section)
        read_top_level(loader, &r, doc);
    return r.failed ? STOW_EINVAL : STOW_OK;
}

bool nomad_recognizes(const struct doc_preview *preview)
{
    const char *key = preview->first_key;
    if (convert_is_needed(preview->start, preview->length))
        return true;
    if (!key || !preview->is_data)
        return false;
    /* Nomad's keys are Go field names, which begin with a capital. Kubernetes's never do. */
    for (size_t i = 0; i < preview->first_key_length; i++)
        if (!isalnum((unsigned char)key[i]))
            return false;
    return isupper((unsigned char)*key) || text_is(key, "job");
}

struct doc_sink nomad_loader_sink(struct nomad_loader *loader)
{
    static const struct doc_converter converter = {convert_is_needed, convert_and_read,
                                                   NOMAD_SUFFIXES};
    return (struct doc_sink){.object = on_object,
                             .progress = loader->progress,
                             .filter = &projection,
                             .holds_secrets = true,
                             .streamed = STATE_LISTS,
                             .converter = &converter,
                             .context = loader,
                             .err = loader->err};
}

stow_status nomad_check_path(const char *path, stow_error *err)
{
    static const char *const databases[] = {"server/raft/raft.db", "raft/raft.db", "raft.db",
                                            "client/state.db"};
    bool is_data = text_ends(path, "raft.db");
    struct text file = {0};
    for (size_t i = 0; i < COUNT_OF(databases); i++, file.count = 0) {
        text_add(&file, "%s/%s", path, databases[i]);
        is_data |= access(file.at, F_OK) == 0;
    }
    vec_free(&file);
    return !is_data ? STOW_OK
                    : error_set(err, STOW_EINVAL,
                                "%s: a Nomad agent's data directory is not read; save a snapshot "
                                "with \"" NOMAD_HOW_TO_SAVE "\", and give that",
                                path);
}

stow_status nomad_load_path(struct nomad_loader *loader, const char *path)
{
    TRY(nomad_check_path(path, loader->err));
    struct doc_sink sink = nomad_loader_sink(loader);
    return doc_read_path(path, &sink);
}
