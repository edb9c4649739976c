#include "kube/informer/fetch.h"

#include "base/parse/doc.h"
#include "kube/client/channel.h"
#include "kube/informer/paths.h"
#include "kube/objects/field_table.h"
#include "kube/objects/kinds.h"

enum {
    PAGE_SECONDS = 70,
    MOST_TRIES = 5,
};

struct pager {
    struct fetch_callbacks fetch;
    struct channel channel;
    enum kind kind;
    struct text name, next;
    unsigned tries;
    const char *only;    /* if just one name is asked for, where it begins among others */
    bool asks_if_served; /* as anyone may, even if they may not list it */
    bool has_page, is_done;
    stow_status status;
    stow_error *err;
};

static stow_status note_next(void *context, const char *file, const struct doc *list)
{
    (void)file;
    struct pager *pager = context;
    const char *next = doc_text(doc_get(list, "metadata"), "continue");
    pager->next.count = 0;
    text_add(&pager->next, "%s", next ? next : "");
    pager->has_page = true;
    return STOW_OK;
}

static stow_status take_page(struct pager *pager, const char *text, size_t length)
{
    static const struct doc_filter next[] = {KEEP("continue"), {0}};
    static const struct doc_filter head[] = {
        KEEP("kind"), KEEP("items"), ONLY("metadata", next), {0}};
    struct doc_sink sink = {.list_end = note_next,
                            .filter = &(struct doc_filter)ONLY("", head),
                            .skips_any_depth = true,
                            .context = pager};
    pager->has_page = false;
    if (doc_read_text("", text, length, &sink) != STOW_OK || !pager->has_page)
        return error_set(pager->err, STOW_EINVAL, "%s: the reply is not a Kubernetes list",
                         pager->name.at);
    pager->is_done = !pager->next.count;
    return pager->fetch.on_page(pager->fetch.context, pager->kind, pager->name.at, text, length,
                                pager->err);
}

static stow_status take_empty_list(struct pager *pager)
{
    struct text list = {0};
    const struct kind_info *info = kind_info(pager->kind);
    text_add(&list, "{\"apiVersion\": \"%s\", \"kind\": \"%sList\", \"items\": []}",
             info->api_version, info->name);
    stow_status status = take_page(pager, list.at, list.count);
    vec_free(&list);
    return status;
}

static void take_refusal(struct pager *pager)
{
    pager->asks_if_served = kind_is_crd(pager->kind) && !pager->asks_if_served;
    pager->is_done = !pager->asks_if_served;
    if (pager->is_done)
        pager->fetch.on_forbidden(pager->fetch.context, pager->kind);
}

static void on_reply(void *context, const struct reply *reply)
{
    struct pager *pager = context;
    bool is_optional = pager->kind != KIND_POD && pager->kind != KIND_NODE && !pager->next.count;
    bool may_pass =
        reply->was_sent && reply->status != 401 && (reply->retry_after > 0 || reply->error);
    pager->tries = may_pass ? pager->tries + 1 : 0;
    if (reply_is_ok(reply) && !pager->asks_if_served)
        pager->status = take_page(pager, reply->body, reply->length);
    else if (reply->status == 404 && is_optional)
        pager->status = take_empty_list(pager);
    else if ((reply->status == 403 || reply_is_ok(reply)) && is_optional)
        take_refusal(pager);
    else if (!may_pass || pager->tries == MOST_TRIES)
        pager->status = error_set(pager->err, STOW_EINVAL, "%s: %s", pager->name.at,
                                  reply_describe(reply).text);
}

static void fetch_kind(struct pager *pager, struct client *client)
{
    struct text path = {0};
    pager->name.count = pager->next.count = 0;
    pager->asks_if_served = false;
    text_add(&pager->name, "%s", client->config.server);
    path_of_kind(&pager->name, pager->kind);
    for (pager->is_done = false; !pager->is_done && pager->status == STOW_OK;) {
        if (channel_has_free_slot(&pager->channel)) {
            path.count = 0;
            if (pager->asks_if_served)
                text_add(&path, "/apis/%s", kind_info(pager->kind)->api_version);
            else
                path_of_page(&path, pager->kind, text_view(&pager->next));
            if (pager->only)
                text_add(&path, "&fieldSelector=metadata.name%%3D%.*s",
                         (int)strcspn(pager->only, " "), pager->only);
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

stow_status fetch_cluster(struct client *client, struct fetch_callbacks fetch, stow_error *err)
{
    struct pager pager = {.fetch = fetch, .err = err};
    channel_open(&pager.channel, client, 1);
    EACH_DUMPED_KIND (kind) {
        pager.kind = kind;
        pager.only = kind == KIND_CONFIG_MAP ? SCHEDULER_CONFIG_MAPS : NULL;
        do
            fetch_kind(&pager, client);
        while (pager.only && (pager.only = strchr(pager.only, ' ')) && ++pager.only);
    }
    channel_close(&pager.channel);
    vec_free(&pager.name);
    vec_free(&pager.next);
    return pager.status;
}
