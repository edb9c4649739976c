/* Loads a Kubernetes cluster from files or from its API server, and opens simulations of it. */
#include "kube/frontend/frontend.h"

#include "base/util/timestamp.h"
#include "kube/batch/batch_state.h"
#include "kube/batch/share_record.h"
#include "kube/frontend/report.h"
#include "kube/frontend/top.h"
#include "kube/frontend/top_quotas.h"
#include "kube/informer/fetch.h"
#include "kube/informer/metrics_poller.h"
#include "kube/informer/version_poller.h"
#include "kube/kai/kai.h"
#include "kube/objects/deploy_items.h"
#include "kube/objects/kinds.h"
#include "kube/objects/load.h"
#include "kube/operators/operators.h"
#include "kube/operators/starter_row.h"
#include "kube/translate/build.h"
#include "kube/translate/variants.h"
#include "kube/whatif/simulation.h"
#include "kube/whatif/why.h"
#include "whatif/groups/scale_up.h"

static struct config_request config_request_of(const struct frontend_request *request,
                                               struct doc_input *config)
{
    return (struct config_request){request->config, request->profile,   request->reserve_after,
                                   .input = config, .is_offline = true, .kai = &kai_dialect};
}

static stow_status open_frontend(struct frontend **out, const struct frontend_request *request,
                                 struct doc_input *config, stow_error *err)
{
    struct kube_frontend *self = must_new(struct kube_frontend);
    struct kube *kube = self->kube = kube_create(request->kernels);
    self->frontend = (struct frontend){&kube_frontend_ops, request, kube->atoms, &kube->notes,
                                       request->namespace};
    *out = &self->frontend;
    kube->notes.accepted = request->accepted;
    self->custom = (struct custom_objects){kube, {kube->atoms}};
    TRY(version_set_by_user(&kube->version, request->kubernetes_version, request->feature_gates,
                            err));
    EACH_IN (i, &request->kind_files)
        TRY(row_table_read(&self->custom.rows, request->kind_files.at[i], err));
    if (request->is_live) {
        self->has_client = true;
        TRY(client_open(&self->client, request->kubeconfig, request->context, err));
        if (!request->namespace)
            self->frontend.namespace = atom_text(kube->atoms, self->client.config.namespace);
    }
    return batch_state_configure(batch_state_create(kube), config_request_of(request, config), err);
}

static void on_proposal(void *context, const struct object *object, const struct doc *doc)
{
    struct kube_frontend *self = context;
    if (self->frontend.request->dry_runs)
        dry_run_add(&self->dry_run, object, doc);
}

static void on_created(void *context, const struct object *object, const struct doc *doc)
{
    deploy_item_add_created(((struct kube_frontend *)context)->kube, doc, object);
    on_proposal(context, object, doc);
}

static void note_unknown_kind(struct kube_frontend *self, const struct doc *doc, const char *type)
{
    struct atoms *atoms = self->kube->atoms;
    const char *name = kind_of_type(atoms, type), *version = doc_text(doc, "apiVersion");
    if (version && strchr(version, '.') && strchr(version, '/') &&
        kind_find(name, version) == KIND_OTHER && !other_kind_runs_no_pods(name, version) &&
        !kind_removed_in(name, version) && !must_slot(&self->unknown_types, type)->number++)
        must_push(&self->frontend.unknown_kinds,
                  (struct unknown_kind){name, starter_row(atoms, type, doc)});
}

static const char *on_custom(void *context, struct reader *r, const struct doc *doc,
                             const char *type, bool proposed)
{
    struct kube_frontend *self = context;
    const char *namespace = self->frontend.namespace ? self->frontend.namespace : "default";
    const char *key = custom_objects_add(&self->custom, r, doc, type, namespace, proposed);
    if (!key && proposed)
        note_unknown_kind(self, doc, type);
    return key;
}

static stow_status load(struct frontend *frontend, struct doc_input *input, bool is_proposal,
                        stow_error *err)
{
    struct kube_frontend *self = (struct kube_frontend *)frontend;
    const struct frontend_request *request = frontend->request;
    struct load_options options = {
        .proposed = is_proposal,
        .namespace = frontend->namespace,
        .ignored_kinds = request->ignored_kinds.at,
        .ignored_kind_count = request->ignored_kinds.count,
        .manifests = &frontend->manifests,
        .on_proposal = on_proposal,
        .on_custom = on_custom,
        .context = self,
        .progress = request->progress,
    };
    return kube_load_input(self->kube, input, &options, err);
}

static stow_status on_page(void *kube, enum kind kind, const char *name, const char *text,
                           size_t length, stow_error *err)
{
    (void)kind;
    return kube_load_text(kube, name, text, length, &(struct load_options){.is_from_server = true},
                          err);
}

static void on_forbidden(void *kube, enum kind kind)
{
    ((struct kube *)kube)->store.kinds[kind].was_refused = true;
}

static stow_status on_custom_page(void *self, enum kind kind, const char *name, const char *text,
                                  size_t length, stow_error *err)
{
    (void)kind;
    struct load_options options = {.is_from_server = true, .on_custom = on_custom, .context = self};
    return kube_load_text(kube_of_frontend(self), name, text, length, &options, err);
}

static void on_custom_forbidden(void *context, enum kind kind)
{
    (void)kind;
    struct kube_frontend *self = context;
    ASSUME(
        self->kube,
        "the API server refused to list %s objects, so they are judged as if the dump lacked them",
        kind_of_type(self->kube->atoms, self->listed_type));
}

static void load_live_custom_objects(void *context, const char *type)
{
    struct kube_frontend *self = context;
    self->listed_type = type;
    if (self->custom_error.status == STOW_OK)
        self->custom_error.status = fetch_custom_objects(
            &self->client, self->kube->atoms, type,
            (struct fetch_callbacks){on_custom_page, on_custom_forbidden, self},
            &self->custom_error);
}

static void disconnect(struct kube_frontend *self)
{
    if (!self->has_client)
        return;
    dry_run_free(&self->dry_run);
    client_close(&self->client);
    self->has_client = false;
}

static stow_status build(struct frontend *frontend, const char *empty_list, stow_error *err)
{
    struct kube_frontend *self = (struct kube_frontend *)frontend;
    const struct frontend_request *request = frontend->request;
    struct kube *kube = self->kube;
    if (empty_list)
        return error_set(err, STOW_EINVAL, "%s: there are no objects in it", empty_list);
    if (request->is_live)
        TRY(fetch_cluster(&self->client, (struct fetch_callbacks){on_page, on_forbidden, kube},
                          err));
    self->custom.load_live = request->is_live ? load_live_custom_objects : NULL;
    self->custom.context = self;
    self->custom.keeps_only_peaks = request->shows_peak;
    TRY(operators_apply(&self->custom, on_created, self, err));
    if (self->custom_error.status != STOW_OK)
        return error_set(err, self->custom_error.status, "%s", self->custom_error.message);
    batch_state_discover_config(kube->batch, config_request_of(request, NULL));
    if (request->is_live) {
        kube->version.shown[VERSION_FROM_SERVER] = version_poller_read_once(&self->client);
        metrics_poller_read_once(&self->client, kube->batch);
        TRY(dry_run_send(&self->dry_run, &self->client, kube, err));
        disconnect(self);
    }
    frontend->cluster = kube->cluster;
    frontend->has_proposals = kube->proposal.is_given;
    kube->controllers.explained_name = request->explained;
    kube->input.has_now = request->now != NO_TIME || request->is_live;
    kube->cluster->now = request->now != NO_TIME ? request->now : time_micros() / 1000000;
    TRY(kube_build(kube, err));
    share_record_adopt(kube);
    return STOW_OK;
}

static void close_frontend(struct frontend *frontend)
{
    struct kube_frontend *self = (struct kube_frontend *)frontend;
    disconnect(self);
    manifests_free(&frontend->manifests);
    map_free(&self->unknown_types);
    vec_free(&frontend->unknown_kinds);
    custom_objects_free(&self->custom);
    kube_free(self->kube);
    free(self);
}

static struct simulation *simulate(struct frontend *frontend, stow_error *err)
{
    struct simulation *sim = kube_sim_open(kube_of_frontend(frontend), err);
    kube_report_add_pods(frontend, sim);
    return sim;
}

static stow_status why(struct frontend *frontend, struct simulation *sim, const char *task,
                       struct why_view *out, stow_error *err)
{
    struct kube_sim *kube_sim = kube_sim_of(sim);
    struct why_report report;
    stow_status status = why_report_make(sim, task, frontend->namespace, &report, err);
    if (status == STOW_OK) {
        why_report_view(kube_of_frontend(frontend), &report, out);
        out->added = scale_up_describe(sim, &sim->added);
    }
    kube_sim->explained_pod = report.pod;
    kube_sim->explained_change = report.change;
    why_report_free(&report);
    return status;
}

static bool begin_variants(struct frontend *frontend)
{
    return variants_begin(kube_of_frontend(frontend));
}

static size_t count_variants(const struct frontend *frontend)
{
    return variants_count(kube_of_frontend(frontend));
}

static void choose_variant(struct frontend *frontend, size_t number)
{
    variants_choose(kube_of_frontend(frontend), number);
}

/* A later variant of the webhooks adds more to a pod, so it is the safer one to show. A variant
 * that puts volumes in one zone is no more likely than any other. */
static bool variant_wins_ties(const struct frontend *frontend)
{
    return !kube_of_frontend(frontend)->translate->zone_variant.chosen;
}

static void note_variant_doubts(struct frontend *frontend, const void *const *answers)
{
    variants_note_doubts(kube_of_frontend(frontend), answers);
}

static const struct variant_ops variant_ops = {
    .begin = begin_variants,
    .count = count_variants,
    .choose = choose_variant,
    .wins_ties = variant_wins_ties,
    .note_doubts = note_variant_doubts,
};

static stow_status top(struct frontend *frontend, struct simulation *sim, bool shows_all,
                       struct top_view *out)
{
    TRY(kube_top(frontend, sim, shows_all, out));
    kube_top_add_quotas(sim, out);
    return STOW_OK;
}

const struct frontend_ops kube_frontend_ops = {
    .name = "Kubernetes",
    .profiles = SCHEDULER_TYPE_NAMES " pack",
    .task_noun = "pod",
    .uncounted_heading = "Not counted in the verdict, because they were already stuck or gated:",
    .open = open_frontend,
    .load = load,
    .build = build,
    .close = close_frontend,
    .simulate = simulate,
    .variants = &variant_ops,
    .why = why,
    .top = top,
    .queues = kube_top_queues,
    .list_quota_changes = kube_report_quota_changes,
    .amount_text = kube_top_amount_text,
    .node_state = kube_top_node_state,
    .name_device = kube_top_name_device,
    .capacity_unit = kube_top_capacity_unit,
    .write_node = kube_top_write_node,
};
