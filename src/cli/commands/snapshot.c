/* `stowplan snapshot` saves a live cluster. Nothing is printed until all of it has been read. */
#include "kube/objects/snapshot.h"
#include "base/output/json.h"
#include "base/util/timestamp.h"
#include "cli/options/options.h"
#include "kube/informer/fetch.h"
#include "kube/informer/version_poller.h"
#include "kube/objects/kinds.h"

struct saver {
    struct text items;
    struct arena arena;
    enum kind kind;
    enum listing listings[KIND_COUNT];
    int minor_version;
};

static stow_status on_item(void *context, const char *file, const struct doc *object,
                           const struct doc *list)
{
    (void)file;
    struct saver *saver = context;
    if (!list || object->type != DOC_MAP)
        return STOW_OK;
    text_separate(&saver->items, ",\n");
    json_writer *json = json_begin_line(&saver->items);
    for (const struct doc *field = snapshot_trim(&saver->arena, saver->kind, object)->first; field;
         field = field->next)
        json_doc(json, field->key, field);
    json_end(json);
    arena_reset(&saver->arena);
    return STOW_OK;
}

static stow_status on_page(void *context, enum kind kind, const char *name, const char *text,
                           size_t length, stow_error *err)
{
    static const struct doc_filter metadata[] = {DROP("managedFields"), {0}};
    static const struct doc_filter object[] = {ALL_BUT("metadata", metadata), {0}};
    struct saver *saver = context;
    saver->kind = kind;
    saver->listings[kind] = LISTED;
    return doc_read_text(name, text, length,
                         &(struct doc_sink){.object = on_item,
                                            .filter = &(struct doc_filter)ALL_BUT("", object),
                                            .skips_any_depth = true,
                                            .context = saver,
                                            .err = err});
}

static void on_refusal(void *saver, enum kind kind)
{
    ((struct saver *)saver)->listings[kind] = REFUSED;
}

static void print(const struct saver *saver)
{
    EACH_DUMPED_KIND (kind)
        if (saver->listings[kind] == REFUSED)
            (void)fprintf(stderr, "stowplan: left out %s, which you may not list\n",
                          kind_info(kind)->plural);
    snapshot_write(stdout, saver->listings, time_micros() / 1000000, saver->minor_version,
                   &saver->items);
}

static int run(const struct options *options, stow_error *err)
{
    struct saver saver = {0};
    struct client client;
    stow_status status = client_open(&client, options->kubeconfig, options->context, err);
    if (status == STOW_OK)
        status = fetch_cluster(&client, (struct fetch_callbacks){on_page, on_refusal, &saver}, err);
    if (status == STOW_OK)
        saver.minor_version = version_poller_read_once(&client);
    client_close(&client);
    if (status == STOW_OK)
        print(&saver);
    vec_free(&saver.items);
    arena_free(&saver.arena);
    return status == STOW_OK ? 0 : EXIT_BAD_INPUT;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .summary = "Save a live cluster to a file, for use with -c",
    .flags = "kubeconfig context",
    .about =
        "Prints a cluster as one Kubernetes List, with only the fields that scheduling reads:\n"
        "no environment, arguments or secrets. It finds the cluster as kubectl does.\n",
    .examples = "  stowplan snapshot > cluster.json\n"
                "  stowplan snapshot --context prod | gzip > prod.json.gz\n",
    .run = run,
    .statuses = "0 for success, 2 for a failure",
};
