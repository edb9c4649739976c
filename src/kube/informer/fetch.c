/* Pages through the list of each kind in turn, and retries transient failures. */
#include "kube/informer/fetch.h"

#include "base/parse/doc.h"
#include "kube/client/channel.h"
#include "kube/informer/paths.h"
#include "kube/objects/field_table.h"
#include "kube/objects/kinds.h"

enum {
    PAGE_SECONDS = 70,
    MAX_TRIES = 5,
};

struct pager {
    struct fetch_callbacks callbacks;
    struct channel channel;
    enum kind kind;
    struct text list_path, name, continue_token;
    unsigned tries;
    /* If this is set, only the object with this name is listed. The name ends at a space. */
    const char *only_name;
    /* The list got a 403, so the next request asks whether its API group exists. */
    bool probes_api_group;
    const char *const *other_versions; /* to try if this one is not served; the last is NULL */
    bool has_page, is_done;
    bool is_not_served[KIND_COUNT];
    stow_status status;
    stow_error *err;
};

static stow_status note_continue_token(void *context, const char *file, const struct doc *list)
{
    (void)file;
    struct pager *pager = context;
    const char *next = doc_text(doc_get(list, "metadata"), "continue");
    pager->continue_token.count = 0;
    text_add(&pager->continue_token, "%s", next ? next : "");
    pager->has_page = true;
    return STOW_OK;
}

static stow_status handle_page(struct pager *pager, const char *text, size_t length)
{
    static const struct doc_filter next[] = {KEEP("continue"), {0}};
    static const struct doc_filter head[] = {
        KEEP("kind"), KEEP("items"), ONLY("metadata", next), {0}};
    struct doc_sink sink = {.list_end = note_continue_token,
                            .rules = DOC_RULES_OBJECTS,
                            .filter = &(struct doc_filter)ONLY("", head),
                            .skips_any_depth = true,
                            .context = pager};
    pager->has_page = false;
    if (doc_read_text("", text, length, &sink) != STOW_OK || !pager->has_page)
        return error_set(pager->err, STOW_EINVAL, "%s: the reply is not a Kubernetes list",
                         pager->name.at);
    pager->is_done = !pager->continue_token.count;
    return pager->callbacks.on_page(pager->callbacks.context, pager->kind, pager->name.at, text,
                                    length, pager->err);
}

static stow_status handle_not_served(struct pager *pager)
{
    if (pager->other_versions && *pager->other_versions) {
        pager->list_path.count = 0;
        pager->probes_api_group = false;
        text_add(&pager->list_path, "/apis/%s/%s", *pager->other_versions++,
                 kind_info(pager->kind)->plural);
        return STOW_OK;
    }
    pager->is_not_served[pager->kind] = true;
    struct text list = {0};
    const struct kind_info *info = kind_info(pager->kind);
    text_add(&list, "{\"apiVersion\": \"%s\", \"kind\": \"%sList\", \"items\": []}",
             info->api_version, info->name);
    stow_status status = handle_page(pager, list.at, list.count);
    vec_free(&list);
    return status;
}

/* Reports a kind as forbidden. For a custom resource it first probes the API group, because the
 * server also answers 403 for a kind that is not installed. */
static void handle_forbidden(struct pager *pager)
{
    pager->probes_api_group =
        pager->kind != KIND_OTHER && kind_is_crd(pager->kind) && !pager->probes_api_group;
    pager->is_done = !pager->probes_api_group;
    if (pager->is_done)
        pager->callbacks.on_forbidden(pager->callbacks.context, pager->kind);
}

static void on_reply(void *context, const struct reply *reply)
{
    struct pager *pager = context;
    bool is_optional =
        pager->kind != KIND_POD && pager->kind != KIND_NODE && !pager->continue_token.count;
    bool is_transient =
        reply->was_sent && reply->status != 401 && (reply->retry_after > 0 || reply->error);
    pager->tries = is_transient ? pager->tries + 1 : 0;
    if (reply_is_ok(reply) && !pager->probes_api_group)
        pager->status = handle_page(pager, reply->body, reply->length);
    else if (pager->kind == KIND_OTHER && is_optional && reply->status == 404)
        pager->is_done = true;
    else if (reply->status == 404 && is_optional)
        pager->status = handle_not_served(pager);
    else if ((reply->status == 403 || reply_is_ok(reply)) && is_optional)
        handle_forbidden(pager);
    else if (!is_transient || pager->tries == MAX_TRIES)
        pager->status = error_set(pager->err, STOW_EINVAL, "%s: %s", pager->name.at,
                                  reply_describe(reply).text);
}

static void fetch_kind(struct pager *pager, struct client *client)
{
    struct text path = {0};
    pager->name.count = pager->continue_token.count = 0;
    pager->probes_api_group = false;
    text_add(&pager->name, "%s%s", client->config.server, pager->list_path.at);
    for (pager->is_done = false; !pager->is_done && pager->status == STOW_OK;) {
        if (channel_has_free_slot(&pager->channel)) {
            path.count = 0;
            if (pager->probes_api_group) {
                text_add(&path, "%.*s",
                         (int)(strrchr(pager->list_path.at, '/') - pager->list_path.at),
                         pager->list_path.at);
            } else {
                text_add(&path, "%s", pager->list_path.at);
                path_add_paging(&path, text_view(&pager->continue_token));
            }
            if (pager->only_name)
                text_add(&path, "&fieldSelector=metadata.name%%3D%.*s",
                         (int)strcspn(pager->only_name, " "), pager->only_name);
            channel_send(&pager->channel, &(struct request){.path = path.at,
                                                            .timeout_seconds = PAGE_SECONDS,
                                                            .wants_gzip = true,
                                                            .on_reply = on_reply,
                                                            .context = pager});
        }
        loop_wait(client->loop);
        credentials_step(&client->credentials);
        channel_step(&pager->channel);
    }
    vec_free(&path);
}

static stow_status finish(struct pager *pager)
{
    channel_close(&pager->channel);
    vec_free(&pager->list_path);
    vec_free(&pager->name);
    vec_free(&pager->continue_token);
    return pager->status;
}

/* Returns the first kind that is installed along with this one, which may be this one. If that is
 * not served, the others need no request. */
static enum kind first_of_add_on(enum kind kind)
{
    if (kind_has(kind, KIND_IS_OF_KUEUE))
        return KIND_KUEUE_CLUSTER_QUEUE;
    if (kind_has(kind, KIND_IS_OF_KARPENTER))
        return KIND_NODE_POOL;
    return kind == KIND_MACHINE_SET || kind == KIND_MACHINE_POOL ? KIND_MACHINE_DEPLOYMENT : kind;
}

stow_status fetch_cluster(struct client *client, struct fetch_callbacks callbacks, stow_error *err)
{
    struct pager pager = {.callbacks = callbacks, .err = err};
    channel_open(&pager.channel, client, 1);
    EACH_DUMPED_KIND (kind) {
        pager.kind = kind;
        pager.other_versions = kind_info(kind)->older_versions;
        if (pager.is_not_served[first_of_add_on(kind)] && pager.status == STOW_OK) {
            pager.other_versions = NULL;
            pager.status = handle_not_served(&pager);
            continue;
        }
        pager.list_path.count = 0;
        kind_add_list_path(&pager.list_path, kind);
        pager.only_name = kind == KIND_CONFIG_MAP ? SCHEDULER_CONFIG_MAPS : NULL;
        do
            fetch_kind(&pager, client);
        while (pager.only_name && (pager.only_name = strchr(pager.only_name, ' ')) &&
               ++pager.only_name);
    }
    return finish(&pager);
}

stow_status fetch_custom_objects(struct client *client, struct atoms *atoms, const char *type,
                                 struct fetch_callbacks callbacks, stow_error *err)
{
    struct pager pager = {.callbacks = callbacks, .kind = KIND_OTHER, .err = err};
    const char *group = strchr(type, '.') + 1, *version = strchr(group, '/') + 1,
               *plural = kind_resource(atoms, kind_of_type(atoms, type), NULL);
    text_add(&pager.list_path, "/apis/");
    path_add_escaped(&pager.list_path, group, (size_t)(version - 1 - group));
    text_add(&pager.list_path, "/");
    path_add_escaped(&pager.list_path, version, strlen(version));
    text_add(&pager.list_path, "/");
    path_add_escaped(&pager.list_path, plural, strlen(plural));
    channel_open(&pager.channel, client, 1);
    fetch_kind(&pager, client);
    return finish(&pager);
}
