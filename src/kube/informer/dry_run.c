/* Builds a Pod from each template, posts it with dryRun=All, and reads the server's answer. */
#include "kube/informer/dry_run.h"

#include "base/output/json.h"
#include "kube/admission/admission.h"
#include "kube/admission/admission_state.h"
#include "kube/client/channel.h"
#include "kube/informer/paths.h"
#include "kube/objects/kinds.h"
#include "kube/objects/read.h"

enum {
    REPLY_SECONDS = 70 /* the API server gives each webhook up to 30 seconds */
};

void dry_run_add(void *context, const struct object *object, const struct doc *doc)
{
    struct dry_run *dry_run = context;
    const struct doc *spec = doc_get(
        object->kind == KIND_CRON_JOB ? doc_get(doc_get(doc, "spec"), "jobTemplate") : doc, "spec");
    const struct doc *claims = doc_get(spec, "volumeClaimTemplates");
    if (object->kind == KIND_POD || kind_is_workload(object->kind))
        must_push(
            &dry_run->pods,
            (struct dry_run_pod){
                *object,
                doc_copy(&dry_run->arena,
                         object->kind == KIND_POD ? doc : doc_get(spec, "template")),
                claims && claims->type == DOC_LIST ? doc_copy(&dry_run->arena, claims) : NULL});
}

static void write_part(json_writer *json, const struct doc *parent, const char *key)
{
    if (doc_get(parent, key))
        json_doc(json, key, doc_get(parent, key));
}

/* Writes the pod's volumes. Every volumeMount must name one, so each claim template gets an empty
 * volume. */
static void write_volumes(json_writer *json, const struct dry_run_pod *pod)
{
    json_open_list(json, "volumes");
    EACH_DOC (volume, doc_get(pod->template, "spec"), "volumes")
        json_doc(json, NULL, volume);
    for (const struct doc *claim = pod->claims ? pod->claims->first : NULL; claim;
         claim = claim->next) {
        json_open_map(json, NULL);
        write_part(json, doc_get(claim, "metadata"), "name");
        json_close_map(json);
    }
    json_close_list(json);
}

/* Writes the Pod. A chart may bring its own ServiceAccount, so one that does not exist yet is left
 * out. */
static void write_pod(struct text *body, struct kube *kube, const struct dry_run_pod *pod)
{
    const struct doc *metadata = doc_get(pod->template, "metadata"),
                     *spec = doc_get(pod->template, "spec");
    json_writer *json = json_begin_line(body);
    json_text(json, "apiVersion", "v1");
    json_text(json, "kind", "Pod");
    json_open_map(json, "metadata");
    json_text(json, "generateName", atom_format(kube->atoms, "%s-", object_name(&pod->source)));
    write_part(json, metadata, "labels");
    write_part(json, metadata, "annotations");
    json_close_map(json);
    json_open_map(json, "spec");
    for (const struct doc *field = spec->first; field; field = field->next) {
        bool lacks_account = text_is_one_of(field->key, "serviceAccount serviceAccountName") &&
                             field->type == DOC_TEXT &&
                             !store_get(&kube->store, KIND_SERVICE_ACCOUNT,
                                        kube_key(kube, pod->source.namespace, field->text));
        if (!lacks_account && !text_is(field->key, "volumes"))
            json_doc(json, field->key, field);
    }
    write_volumes(json, pod);
    json_close_map(json);
    json_end(json);
}

struct dry_run_request {
    struct kube *kube;
    const char *name;
    struct arena *arena;
    const void *key; /* from admission_dry_run_key() */
    bool is_answered;
    stow_status status;
    stow_error *err;
};

static void record_result(struct dry_run_request *request, struct admission_result result)
{
    must_have_memory(map_put(&request->kube->admission->dry_runs, request->key,
                             ATOM_OF(request->kube->atoms, struct admission_result, &result)));
}

static void on_reply(void *context, const struct reply *reply)
{
    struct dry_run_request *request = context;
    struct reader r = {request->kube, request->kube->atoms, NULL, request->err};
    const struct doc *doc =
        reply->status ? doc_parse(request->arena, reply->body, reply->length) : NULL;
    const char *message = reply_is_ok(reply) ? NULL : doc_text(doc, "message");
    request->is_answered = true;
    if (reply_is_ok(reply) && doc) {
        struct pod_spec spec = read_pod_spec(&r, doc, NULL);
        record_result(request, (struct admission_result){pod_spec_make(r.atoms, &spec)});
        request->status = r.failed ? STOW_EINVAL : STOW_OK;
    } else if (message && !strstr(message, "does not support dry run") &&
               (reply->status == 422 || strstr(message, "webhook") ||
                strstr(message, "ValidatingAdmissionPolicy"))) {
        record_result(request, (struct admission_result){NULL, atom_text(r.atoms, message)});
    } else if (!message || strstr(message, "cannot create resource") ||
               (reply->status != 400 && reply->status != 403 && reply->status != 404)) {
        request->status = error_set(request->err, STOW_EINVAL, "the dry run of a pod of %s: %s",
                                    request->name, reply_describe(reply).text);
    }
}

static stow_status send_and_wait(struct dry_run_request *request, struct channel *channel,
                                 const struct dry_run_pod *pod)
{
    struct text path = {0}, body = {0};
    text_add(&path, "/api/v1/namespaces/");
    path_add_escaped(&path, pod->source.namespace, strlen(pod->source.namespace));
    text_add(&path, "/pods?dryRun=All");
    write_pod(&body, request->kube, pod);
    while (!request->is_answered) {
        if (channel_has_free_slot(channel))
            channel_send(channel,
                         &(struct request){"POST", path.at, &body, .timeout_seconds = REPLY_SECONDS,
                                           .on_reply = on_reply, .context = request});
        loop_wait(channel->client->loop);
        credentials_step(&channel->client->credentials);
        channel_step(channel);
    }
    vec_free(&path);
    vec_free(&body);
    return request->status;
}

static bool changes_namespace(const struct kube_namespace *fresh, const struct kube_namespace *old)
{
    EACH (i, fresh->labels)
        if (!old || !list_has(old->labels, fresh->labels[i]))
            return true;
    return fresh->opt_ins && (!old || old->opt_ins != fresh->opt_ins);
}

/* Returns whether the proposal changes a webhook, a LimitRange or the namespace. The server has not
 * seen the proposal, so its answer would then be for the old rules. */
static bool changes_admission(const struct kube *kube, const char *namespace)
{
    EACH_IN (i, &kube->proposal.objects) {
        const struct object *object = kube->proposal.objects.at[i];
        const void *old = store_get(&kube->store, object->kind, object->key);
        LIST(struct webhook) webhooks = object->kind == KIND_WEBHOOK_CONFIG
                                            ? ((const struct webhook_config *)object)->webhooks
                                            : NULL;
        if ((webhooks && (!old || ((const struct webhook_config *)old)->webhooks != webhooks)) ||
            (object->kind == KIND_LIMIT_RANGE && object->namespace == namespace &&
             (!old || ((const struct limit_range *)old)->limits !=
                          ((const struct limit_range *)object)->limits)) ||
            (object->kind == KIND_NAMESPACE && object->key == namespace &&
             changes_namespace((const void *)object, old)))
            return true;
    }
    return false;
}

stow_status dry_run_send(struct dry_run *dry_run, struct client *client, struct kube *kube,
                         stow_error *err)
{
    struct channel channel;
    stow_status status = STOW_OK;
    channel_open(&channel, client, 1);
    for (size_t i = 0; status == STOW_OK && i < dry_run->pods.count; i++) {
        const struct dry_run_pod *pod = &dry_run->pods.at[i];
        if (!changes_admission(kube, pod->source.namespace))
            status = send_and_wait(
                &(struct dry_run_request){kube, kube_describe(kube, &pod->source), &dry_run->arena,
                                          .err = err,
                                          .key = admission_dry_run_key(kube, &pod->source)},
                &channel, pod);
    }
    channel_close(&channel);
    return status;
}

void dry_run_free(struct dry_run *dry_run)
{
    vec_free(&dry_run->pods);
    arena_free(&dry_run->arena);
}
