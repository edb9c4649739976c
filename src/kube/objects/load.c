/* Finds the kind of each document, unwraps lists and watch events, and passes objects to their
 * readers. An object whose kind is not in `kind_table` is not stored: it is counted if it is in the
 * dump, and becomes a struct other_object if it is proposed. */
#include "kube/objects/load.h"

#include "kube/objects/deploy_items.h"
#include "kube/objects/field_table.h"
#include "kube/objects/kinds.h"
#include "kube/objects/node_load.h"
#include "kube/objects/read.h"
#include "kube/objects/snapshot.h"

struct loader {
    struct kube *kube;
    const struct load_options *options;
    stow_error *err;
    struct replica_memo replicas;
    const char *template; /* the Helm template of the current document, or NULL */
};

/* Returns whether the objects are read whole, and not through the filter of field_table.h. */
static bool keeps_all(const struct loader *loader)
{
    return loader->options->proposed || loader->options->on_pod;
}

struct type {
    const char *kind, *api_version;
};

/* The items of a typed list, such as a PodList, need not repeat their type. */
static struct type item_type(struct reader *r, const struct doc *list)
{
    const char *kind = field_view(r, list, "kind");
    if (!kind || !text_ends(kind, "List") || text_is(kind, "List"))
        return (struct type){0};
    return (struct type){atom_format(r->atoms, "%.*s", (int)strlen(kind) - 4, kind),
                         field_view(r, list, "apiVersion")};
}

static bool holds_containers(const struct doc *doc)
{
    for (const struct doc *child = doc->type >= DOC_LIST ? doc->first : NULL; child;
         child = child->next)
        if ((child->type == DOC_LIST && text_is(child->key, "containers")) ||
            holds_containers(child))
            return true;
    return false;
}

/* Offers an object to `on_custom`, and returns its key if it was taken. The filter has trimmed any
 * fields that come before a dumped object's apiVersion. */
static const char *offer_as_custom(const struct loader *loader, struct reader *r,
                                   const struct doc *doc, struct type type)
{
    const struct load_options *options = loader->options;
    const struct doc *version = doc_get(doc, "apiVersion"), *spec = doc_get(doc, "spec"),
                     *after = version;
    while (after && after != spec)
        after = after->next;
    bool is_whole =
        keeps_all(loader) || (version && after == spec && api_version_is_custom(type.api_version));
    return options->on_custom && is_whole
               ? options->on_custom(options->context, r, doc,
                                    kind_type(r->atoms, type.kind, type.api_version),
                                    options->proposed)
               : NULL;
}

static bool is_ignored(const struct loader *loader, struct type type)
{
    for (size_t i = 0; i < loader->options->ignored_kind_count; i++)
        if (strcasecmp(loader->options->ignored_kinds[i], type.kind) == 0)
            return true;
    return false;
}

/* Returns why an object whose kind is not in `kind_table` might run pods, or NULL if it cannot. */
static const char *why_may_run_pods(const struct loader *loader, struct reader *r,
                                    const struct doc *doc, struct type type)
{
    if (is_ignored(loader, type) || other_kind_runs_no_pods(type.kind, type.api_version))
        return NULL;
    const char *version = type.api_version ? type.api_version : "no apiVersion";
    return holds_containers(doc)
               ? atom_format(r->atoms, "holds a pod template, but its kind is not known (%s)",
                             version)
               : atom_format(
                     r->atoms,
                     "its kind is not known (%s); if it runs no pods, pass --ignore-kind %s",
                     version, type.kind);
}

static void add_manifest(const struct loader *loader, struct reader *r, const struct doc *doc,
                         const char *kind, const char *key)
{
    if (loader->options->manifests)
        manifests_add(loader->options->manifests,
                      (struct manifest){atom_format(r->atoms, "%s %s", kind, key),
                                        atom_text(r->atoms, r->file), doc->line, loader->template});
}

static void propose_other(const struct loader *loader, struct reader *r, const struct doc *doc,
                          struct type type)
{
    struct kube *kube = loader->kube;
    const struct doc *metadata = field_map(r, doc, "metadata");
    const char *name = field_view(r, metadata, "name"),
               *namespace = field_text(r, metadata, "namespace");
    const char *default_namespace =
        loader->options->namespace ? loader->options->namespace : "default";
    const char *custom_key =
        is_ignored(loader, type) ? NULL : offer_as_custom(loader, r, doc, type);
    const struct other_object *object =
        ATOM(r->atoms, struct other_object, atom_text(r->atoms, type.kind),
             atom_text(r->atoms, type.api_version),
             namespace ? namespace : atom_text(r->atoms, default_namespace),
             custom_key ? custom_key : kube_key(kube, namespace, name ? name : ""),
             custom_key ? NULL : why_may_run_pods(loader, r, doc, type));
    if (!must_slot(&kube->input.other_objects, object)->number++)
        must_push(&kube->proposal.other_objects, object);
    add_manifest(loader, r, doc, object->kind, object->key);
    deploy_item_add(r, doc, NULL, object, loader->template);
}

/* Counts a dumped object whose kind is not in `kind_table`, since quotas may count it. A kind that
 * looks mistyped is an error, because ignoring such a pod would make its node look emptier than it
 * is. */
static void count_other(struct reader *r, const struct doc *doc, struct type type)
{
    struct kube *kube = kube_of(r);
    enum kind intended = other_kind_runs_no_pods(type.kind, type.api_version) ||
                                 kind_removed_in(type.kind, type.api_version)
                             ? KIND_OTHER
                             : kind_guess(type.kind, type.api_version);
    if (intended != KIND_OTHER)
        field_fail(r, doc_get(doc, "kind") ? doc_get(doc, "kind") : doc,
                   "there is no kind \"%.80s\" in %.80s; did you mean %s, in %s?", type.kind,
                   type.api_version ? type.api_version : "Kubernetes", kind_info(intended)->name,
                   kind_info(intended)->api_version);
    const char *namespace = doc_text(doc_get(doc, "metadata"), "namespace"),
               *name = doc_text(doc_get(doc, "metadata"), "name");
    if (!namespace || !name)
        return;
    const char *resource = kind_resource(r->atoms, type.kind, type.api_version);
    if (text_is(resource, "secrets"))
        deploy_item_note_dumped_secret(r, doc_get(doc, "metadata"),
                                       kube_key(kube, namespace, name));
    if (!must_slot(&kube->input.other_objects,
                   kube_other_key(kube, resource, kube_key(kube, namespace, name)))
             ->number++)
        must_slot(&kube->input.other_objects,
                  kube_other_key(kube, resource, atom_text(r->atoms, namespace)))
            ->number++;
}

/* A later API version may have fields of other types, so such an object is kept as far as it could
 * be read. */
static void excuse_other_version(struct reader *r, const struct doc *doc, struct object *object)
{
    const char *version = doc_text(doc, "apiVersion");
    if (!version || text_is(version, kind_info(object->kind)->api_version) || !r->err ||
        !*object_name(object))
        return;
    object->is_unreadable = true;
    object->unknown_value =
        atom_format(r->atoms, "has the API version %.80s, which stowplan cannot read: %s", version,
                    r->err->message);
    *r->err = (stow_error){0};
    r->failed = false;
}

/* Reads an object of a known kind, and puts it in the store or the proposal, or deletes it. */
static void load_object(struct loader *loader, struct reader *r, const struct doc *doc,
                        enum kind kind, bool deleted)
{
    struct store *store = &loader->kube->store;
    r->allows_unknown_values = !keeps_all(loader);
    struct object *object =
        read_object(r, doc, kind, loader->options->namespace, loader->options->proposed,
                    keeps_all(loader) ? NULL : &loader->replicas);
    r->allows_unknown_values = false;
    if (r->failed && !keeps_all(loader))
        excuse_other_version(r, doc, object);
    if (object->unknown_value)
        must_push(&store->unknown_values, (struct object_id){kind, object->key});
    if (loader->options->on_pod && kind == KIND_POD && !r->failed) {
        loader->options->on_pod(loader->options->context, r, doc, (struct pod *)object, deleted);
        return;
    }
    deleted &= !loader->options->on_pod;
    const struct object *old = store_get(store, kind, object->key);
    bool is_stale = old && object->version && old->version > object->version;
    if (r->failed || is_stale || deleted) {
        if (!r->failed && !is_stale)
            store_remove(store, kind, object->key);
        free(object);
    } else if (object->proposed) {
        must_push(&loader->kube->proposal.objects, object);
        add_manifest(loader, r, doc, kind_info(kind)->name, object->key);
        deploy_item_add(r, doc, object, NULL, loader->template);
        if (loader->options->on_proposal)
            loader->options->on_proposal(loader->options->context, object, doc);
    } else {
        store_put(store, object);
    }
}

static void fail_not_an_object(struct reader *r, const struct doc *doc)
{
    if (doc->type >= DOC_LIST)
        field_fail(r, doc, "this is not a Kubernetes object: it has no \"kind\"");
    else if (text_begins(doc->text, "NAME"))
        field_fail(r, doc, "\"%.30s...\" is kubectl's table; run it again with -o json", doc->text);
    else
        field_fail(r, doc,
                   "\"%.60s\" is text, not a Kubernetes object; save kubectl's output with -o json",
                   doc->text);
}

/* Handles one document of any sort. `list` is the list that contains it, or NULL. */
static void load_document(struct loader *loader, struct reader *r, const struct doc *doc,
                          const struct doc *list, bool deleted)
{
    struct type type = {field_view(r, doc, "kind"), field_view(r, doc, "apiVersion")};
    const struct doc *watched = type.kind ? NULL : field_map(r, doc, "object");
    if (watched) {
        const char *event = field_view(r, doc, "type");
        if (!text_is(event, "BOOKMARK"))
            load_document(loader, r, watched, NULL, text_is(event, "DELETED"));
        return;
    }
    if (!type.kind && doc->type == DOC_MAP)
        type = item_type(r, list);
    if (loader->options->proposed ? deploy_item_is_never_deployed(r, doc)
                                  : node_load_read(r, doc, type.kind, NO_LOAD_KIND))
        return;
    enum kind kind = kind_find(type.kind, type.api_version);
    /* Of its own kinds that we read, Kubernetes serves only those for devices as alpha or beta. */
    bool is_removed_version =
        !kind_has(kind, KIND_IS_CRD | KIND_IS_FOR_DEVICES) && type.api_version &&
        (strstr(type.api_version, "beta") || strstr(type.api_version, "alpha"));
    if (loader->options->proposed ? is_removed_version : kind_has(kind, KIND_IS_PROPOSAL_ONLY))
        kind = KIND_OTHER;
    if (kind != KIND_OTHER) {
        load_object(loader, r, doc, kind, deleted);
    } else if (!type.kind) {
        fail_not_an_object(r, doc);
    } else if (text_ends(type.kind, "List") && doc_get(doc, "items")) {
        EACH_ITEM (item, r, doc, "items")
            load_document(loader, r, item, doc, false);
    } else if (text_is(type.kind, "Status")) {
        field_fail(r, doc, "this is an error from the API server: %.200s",
                   value_text(r, doc_get(doc, "message")));
    } else if (text_is_one_of(type.kind, "Table PartialObjectMetadata")) {
        field_fail(r, doc, "a %s lacks what scheduling needs; ask for whole objects", type.kind);
    } else if (loader->options->proposed) {
        propose_other(loader, r, doc, type);
    } else {
        count_other(r, doc, type);
        if (!deleted)
            offer_as_custom(loader, r, doc, type);
    }
}

static struct reader reader_for(struct loader *loader, const char *file)
{
    loader->kube->input.documents++;
    loader->kube->proposal.is_given |= loader->options->proposed;
    return (struct reader){loader->kube, loader->kube->atoms, file, loader->err};
}

static stow_status on_object(void *loader, const char *file, const struct doc *doc,
                             const struct doc *list)
{
    struct reader r = reader_for(loader, file);
    load_document(loader, &r, doc, list, false);
    return r.failed ? STOW_EINVAL : STOW_OK;
}

static stow_status on_list_end(void *context, const char *file, const struct doc *list)
{
    struct loader *loader = context;
    struct reader r = reader_for(loader, file);
    if (!loader->options->proposed)
        snapshot_read_header(&r, list);
    struct type type = item_type(&r, list);
    enum kind kind = kind_find(type.kind, type.api_version);
    if (kind == KIND_OTHER || loader->options->proposed)
        return r.failed ? STOW_EINVAL : STOW_OK;
    /* The pages of a list may come in any order, and only the last has no "continue". */
    struct stored_kind *stored = &loader->kube->store.kinds[kind];
    stored->was_listed = true;
    if (field_view(&r, field_map(&r, list, "metadata"), "continue"))
        stored->has_earlier_page = true;
    else
        stored->has_last_page = true;
    return r.failed ? STOW_EINVAL : STOW_OK;
}

static void on_helm_source(void *context, const char *template)
{
    struct loader *loader = context;
    loader->template = template ? atom_text(loader->kube->atoms, template) : NULL;
}

static struct doc_sink sink_for(struct loader *loader)
{
    return (struct doc_sink){
        .object = on_object,
        .list_end = on_list_end,
        .helm_source = loader->options->proposed ? on_helm_source : NULL,
        .progress = loader->options->progress,
        .rules = keeps_all(loader) ? DOC_RULES_MANIFESTS : DOC_RULES_OBJECTS,
        .filter = keeps_all(loader) ? NULL : &kube_fields,
        .skips_any_depth = loader->options->is_from_server,

        .context = loader,
        .err = loader->err,
    };
}

stow_status kube_load_input(struct kube *kube, struct doc_input *input,
                            const struct load_options *options, stow_error *err)
{
    struct loader loader = {kube, options, err};
    struct doc_sink sink = sink_for(&loader);
    size_t before = kube->input.documents;
    stow_status status = doc_input_read(input, &sink);
    replica_memo_free(&loader.replicas);
    TRY(status);
    if (kube->input.documents == before)
        return error_set(err, STOW_EINVAL, "%s: there are no objects in it", doc_input_name(input));
    return STOW_OK;
}

stow_status kube_load_path(struct kube *kube, const char *path, const struct load_options *options,
                           stow_error *err)
{
    struct doc_input *input;
    TRY(doc_input_open(&input, path, err));
    stow_status status = kube_load_input(kube, input, options, err);
    doc_input_close(input);
    return status;
}

stow_status kube_load_text(struct kube *kube, const char *name, const char *text, size_t length,
                           const struct load_options *options, stow_error *err)
{
    struct loader loader = {kube, options, err};
    struct doc_sink sink = sink_for(&loader);
    stow_status status = doc_read_text(name, text, length, &sink);
    replica_memo_free(&loader.replicas);
    return status;
}
