/* `stowplan snapshot` saves a live cluster. Nothing is printed until all of it has been read. */
#include "kube/objects/snapshot.h"
#include "base/output/json.h"
#include "base/util/timestamp.h"
#include "cli/options/options.h"
#include "kube/informer/fetch.h"
#include "kube/informer/version_poller.h"
#include "kube/objects/kinds.h"
#include "kube/operators/saved_fields.h"

struct saver {
    struct text items;
    struct arena arena;
    enum kind kind;
    enum listing listings[KIND_COUNT];
    int minor_version;
    struct row_table rows;
    /* The types of the custom owners that have been seen, and whose rows save fields. */
    VEC(const char *) owner_types, refused_types;
    struct map seen_types;
    const char *type; /* the one that is being listed */
};

static void note_owners(struct saver *saver, const struct doc *object)
{
    EACH_DOC (owner, doc_get(object, "metadata"), "ownerReferences") {
        const char *kind = doc_text(owner, "kind"), *version = doc_text(owner, "apiVersion");
        if (!kind || !api_version_is_custom(version))
            continue;
        const char *type = kind_type(saver->rows.atoms, kind, version);
        const struct row *row = row_table_find(&saver->rows, type);
        if (row && row->saved && !must_slot(&saver->seen_types, type)->number++)
            must_push(&saver->owner_types, type);
    }
}

static stow_status on_item(void *context, const char *file, const struct doc *object,
                           const struct doc *list)
{
    (void)file;
    struct saver *saver = context;
    if (!list || object->type != DOC_MAP)
        return STOW_OK;
    note_owners(saver, object);
    const struct doc *kept =
        saver->kind == KIND_OTHER
            ? saved_fields_trim(&saver->arena, row_table_find(&saver->rows, saver->type), object)
            : snapshot_trim(&saver->arena, saver->kind, object);
    text_separate(&saver->items, ",\n");
    json_writer *json = json_begin_line(&saver->items);
    EACH_VALUE (field, kept)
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
    if (kind != KIND_OTHER)
        saver->listings[kind] = LISTED;
    return doc_read_text(name, text, length,
                         &(struct doc_sink){.object = on_item,
                                            .filter = &(struct doc_filter)ALL_BUT("", object),
                                            .skips_any_depth = true,
                                            .context = saver,
                                            .err = err});
}

static void on_refusal(void *context, enum kind kind)
{
    struct saver *saver = context;
    if (kind == KIND_OTHER)
        must_push(&saver->refused_types, saver->type);
    else
        saver->listings[kind] = REFUSED;
}

/* Only the custom kinds that own something are listed, so most clusters need no further request. */
static stow_status fetch(struct saver *saver, struct client *client, stow_error *err)
{
    struct fetch_callbacks callbacks = {on_page, on_refusal, saver};
    TRY(fetch_cluster(client, callbacks, err));
    EACH_IN (i, &saver->owner_types) {
        saver->type = saver->owner_types.at[i];
        TRY(fetch_custom_objects(client, saver->rows.atoms, saver->type, callbacks, err));
    }
    saver->minor_version = version_poller_read_once(client);
    return STOW_OK;
}

static stow_status read_cluster(struct saver *saver, const struct options *options, stow_error *err)
{
    EACH_IN (i, &options->kind_files)
        TRY(row_table_read(&saver->rows, options->kind_files.at[i], err));
    struct client client;
    stow_status status = client_open(&client, options->kubeconfig, options->context, err);
    if (status == STOW_OK)
        status = fetch(saver, &client, err);
    client_close(&client);
    return status;
}

static void print(const struct saver *saver)
{
    EACH_DUMPED_KIND (kind)
        if (saver->listings[kind] == REFUSED)
            (void)fprintf(stderr, "stowplan: left out %s, which you may not list\n",
                          kind_info(kind)->plural);
    EACH_IN (i, &saver->refused_types)
        (void)fprintf(stderr, "stowplan: left out %s objects, which you may not list\n",
                      kind_of_type(saver->rows.atoms, saver->refused_types.at[i]));
    snapshot_write(stdout, saver->listings, time_micros() / 1000000, saver->minor_version,
                   &saver->items);
}

static int run(const struct options *options, stow_error *err)
{
    struct atoms atoms = {.on_failure = out_of_memory};
    struct saver saver = {.rows.atoms = &atoms};
    stow_status status = read_cluster(&saver, options, err);
    if (status == STOW_OK)
        print(&saver);
    vec_free(&saver.items);
    vec_free(&saver.owner_types);
    vec_free(&saver.refused_types);
    map_free(&saver.seen_types);
    row_table_free(&saver.rows);
    atoms_free(&atoms);
    arena_free(&saver.arena);
    return status == STOW_OK ? 0 : EXIT_BAD_INPUT;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .summary = "Save a live cluster to a file, for use with -c",
    .flags = "kubeconfig context kinds",
    .about =
        "Prints a cluster as one Kubernetes List, with only the fields that scheduling reads:\n"
        "no environment, arguments or secrets. It finds the cluster as kubectl does.\n",
    .examples = "  stowplan snapshot > cluster.json\n"
                "  stowplan snapshot --context prod | gzip > prod.json.gz\n",
    .run = run,
    .statuses = "0 for success, 2 for a failure",
};
