/* Finds a scheduler's configuration in a file, bare or in a ConfigMap, tells which scheduler it is
 * for, and calls that scheduler's reader. */
#include "kube/batch/config.h"

#include "kube/batch/dialect.h"
#include "kube/batch/pack.h"
#include "kube/translate/translate.h"

struct config_search {
    struct kube *kube;
    struct batch_config *config;
    stow_error *err;
    const struct batch_dialect *dialects[SCHEDULER_KAI + 1]; /* KAI's may be NULL */
    size_t found;
};

static void read_as(struct reader *r, const struct doc *doc, enum scheduler_type scheduler_type,
                    const struct config_search *search)
{
    struct batch_config *config = search->config;
    *config = (struct batch_config){
        .dialect = search->dialects[scheduler_type],
        .scheduler = scheduler_type,
        .policy = {.overcommit = 1, .keeps_guarantees_free = true, .reserve_after = NEVER},
        .queue_order = {BY_PRIORITY},
        .job_order = {BY_PRIORITY},
        .hierarchy = QUEUES_BY_PARENT,
        .has_gangs = true,
        .has_limits = true,
    };
    config->dialect->read_config(r, doc, config);
}

static void read_found_config(struct config_search *search, struct reader *r, const struct doc *doc,
                              enum scheduler_type scheduler_type)
{
    if (search->found++)
        field_fail(r, doc, "this is a second %s",
                   scheduler_type ? "scheduler configuration" : "KubeSchedulerConfiguration");
    read_as(r, doc, scheduler_type, search);
}

static bool is_kai_config(const struct config_search *search, struct reader *r,
                          const struct doc *doc)
{
    const struct batch_dialect *kai = search->dialects[SCHEDULER_KAI];
    return kai && kai->owns_config(r, doc);
}

static stow_status on_object(void *context, const char *file, const struct doc *doc,
                             const struct doc *list);

static stow_status search_config_map(struct config_search *search, struct reader *r,
                                     const struct doc *map)
{
    static const char *const markers[] = {"KubeSchedulerConfiguration", "tiers", "actions",
                                          "partitions"};
    struct doc_sink sink = {.object = on_object, .context = search, .err = search->err};
    size_t before = search->found;
    EACH_ENTRY (entry, r, map, "data") {
        bool may_be_config = text_is_one_of(entry->key, "queues.yaml volcano-scheduler.conf");
        for (size_t i = 0; i < COUNT_OF(markers) && entry->type == DOC_TEXT; i++)
            may_be_config |= strstr(entry->text, markers[i]) != NULL;
        if (may_be_config && value_view(r, entry))
            TRY(doc_read_text(atom_format(r->atoms, "%s (data.%s)", r->file, entry->key),
                              entry->text, entry->length, &sink));
    }
    const struct doc *data = field_map(r, map, "data");
    if (search->found == before && !doc_text(data, "queues.yaml") &&
        text_is(field_view(r, field_map(r, map, "metadata"), "name"), "yunikorn-configs"))
        read_found_config(search, r, NULL, SCHEDULER_YUNIKORN);
    if (search->found > before && search->config->scheduler == SCHEDULER_YUNIKORN &&
        text_is(value_scalar(r, doc_get(data, "service.disableGangScheduling")), "true"))
        search->config->has_gangs = false;
    if (search->found > before)
        search->config->has_unique_ids = text_is(
            value_scalar(r, doc_get(data, "admissionController.filtering.generateUniqueAppId")),
            "true");
    return STOW_OK;
}

static stow_status on_object(void *context, const char *file, const struct doc *doc,
                             const struct doc *list)
{
    (void)list;
    struct config_search *search = context;
    struct reader r = {search->kube, search->kube->atoms, file, search->err};
    const char *kind = field_view(&r, doc, "kind");
    if (text_is(kind, "KubeSchedulerConfiguration"))
        read_found_config(search, &r, doc, SCHEDULER_KUBERNETES);
    else if (text_is(kind, "ConfigMap"))
        TRY(search_config_map(search, &r, doc));
    else if (!kind && (doc_get(doc, "actions") || doc_get(doc, "tiers")))
        read_found_config(search, &r, doc,
                          is_kai_config(search, &r, doc) ? SCHEDULER_KAI : SCHEDULER_VOLCANO);
    else if (!kind && doc_get(doc, "partitions"))
        read_found_config(search, &r, doc, SCHEDULER_YUNIKORN);
    return r.failed ? STOW_EINVAL : STOW_OK;
}

static stow_status read_requested(struct kube *kube, struct config_request request,
                                  struct batch_config *out, stow_error *err)
{
    struct config_search search = {
        kube, out, err, {&kubernetes_dialect, &volcano_dialect, &yunikorn_dialect, request.kai}};
    enum scheduler_type asked = SCHEDULER_KUBERNETES,
                        last = request.kai ? SCHEDULER_KAI : SCHEDULER_YUNIKORN;
    while (request.profile && asked < last &&
           !text_is(request.profile, search.dialects[asked]->name))
        asked++;
    if (request.profile && !text_is(request.profile, search.dialects[asked]->name))
        return error_set(err, STOW_EINVAL, "the profile %s does not apply to Kubernetes",
                         request.profile);
    struct doc_sink sink = {.object = on_object, .context = &search, .err = err};
    if (request.text)
        TRY(doc_read_text(request.path, request.text, strlen(request.text), &sink));
    else if (request.input)
        TRY(doc_input_read(request.input, &sink));
    else if (request.path)
        TRY(doc_read_path(request.path, &sink));
    if (!request.path) {
        read_as(&(struct reader){kube, kube->atoms, .err = err}, NULL, asked, &search);
        return STOW_OK;
    }
    if (!search.found)
        return error_set(
            err, STOW_EINVAL,
            "%s: the file has no scheduler configuration; expected a KubeSchedulerConfiguration, "
            "Volcano's \"actions\" and \"tiers\", YuniKorn's \"partitions\", a ConfigMap with one "
            "of those, or for Nomad the output of: nomad operator scheduler get-config -json",
            request.path);
    if (request.profile && asked != out->scheduler)
        return error_set(err, STOW_EINVAL, "%s: this configuration is for the profile %s, not %s",
                         request.path, out->dialect->name, request.profile);
    return STOW_OK;
}

/* Restricts the loaded profile to one scheduler name, and gives all other pods kube-scheduler's
 * default profile. */
static void add_kube_scheduler(struct kube *kube, const char *scheduler_name,
                               struct batch_config *config)
{
    struct kube_profile own = *scheduler_config_profile(kube, scheduler_name);
    own.name = config->scheduler_name = scheduler_name;
    scheduler_config_read(&(struct reader){kube, kube->atoms}, NULL);
    must_push(kube->profiles, own);
    config->policy.default_job_uses_kube_scheduler = true;
}

stow_status batch_config_load(struct kube *kube, struct config_request request,
                              struct batch_config *out, stow_error *err)
{
    struct profile_list old = *kube->profiles;
    *kube->profiles = (struct profile_list){0};
    bool packs = text_is(request.profile, "pack");
    request.profile = packs ? NULL : request.profile;
    stow_status status = read_requested(kube, request, out, err);
    if (status == STOW_OK && packs)
        pack_install(kube, out);
    if (status == STOW_OK && out->scheduler == SCHEDULER_KAI)
        request.scheduler_name = atom_text(kube->atoms, KAI_SCHEDULER);
    if (status == STOW_OK && request.scheduler_name)
        add_kube_scheduler(kube, request.scheduler_name, out);
    out->is_offline = request.is_offline;
    out->predicts = request.is_offline && !notes_is_accepted(&kube->notes, ASSUME_STOWPLAN);
    kube->translate->predicts_batch_schedulers = out->predicts;
    for (size_t i = 0; status == STOW_OK && i < list_count(request.must_serve); i++) {
        const char *unmodelled = scheduler_config_profile(kube, request.must_serve[i])->unmodelled;
        if (unmodelled)
            status = error_set(err, STOW_EINVAL, "%s: no pod could be scheduled: %s", request.path,
                               unmodelled);
    }
    vec_free(status == STOW_OK ? &old : kube->profiles);
    if (status != STOW_OK)
        *kube->profiles = old;
    else if (request.reserve_after != UNSET)
        out->policy.reserve_after = request.reserve_after;
    else if (out->predicts)
        out->policy.reserve_after = NEVER;
    return status;
}
