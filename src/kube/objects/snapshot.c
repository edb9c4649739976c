/* Writes and reads the snapshot's header, and trims objects so that a snapshot holds no secrets. */
#include "kube/objects/snapshot.h"

#include "kube/objects/annotations.h"
#include "kube/objects/autoscaler_objects.h"
#include "kube/objects/field_table.h"
#include "kube/objects/kinds.h"
#include "kube/objects/opt_in.h"
#include "kube/objects/read.h"
#include "kube/objects/references.h"

#include <inttypes.h>

static void write_kinds(FILE *file, const char *key, const enum listing listings[KIND_COUNT],
                        enum listing wanted)
{
    const char *comma = "";
    (void)fprintf(file, ",\"%s\":[", key);
    EACH_DUMPED_KIND (kind) {
        if (listings[kind] != wanted)
            continue;
        (void)fprintf(file, "%s\"%s\"", comma, kind_unique_name(kind));
        comma = ",";
    }
    (void)fputc(']', file);
}

void snapshot_write(FILE *file, const enum listing listings[KIND_COUNT], int64_t taken,
                    int minor_version, const struct text *items)
{
    (void)fprintf(
        file,
        "{\"apiVersion\":\"v1\",\"kind\":\"List\",\"stowplan\":{\"snapshot\":%d,\"taken\":%" PRId64,
        SNAPSHOT_FORMAT, taken);
    if (minor_version)
        (void)fprintf(file, ",\"kubernetes\":\"1.%d\"", minor_version);
    write_kinds(file, "kinds", listings, LISTED);
    write_kinds(file, "refused", listings, REFUSED);
    (void)fputs("},\"items\":[\n", file);
    (void)fwrite(text_view(items), 1, items->count, file);
    (void)fputs("\n]}\n", file);
}

void snapshot_read_header(struct reader *r, const struct doc *list)
{
    struct kube *kube = kube_of(r);
    const struct doc *header = field_map(r, list, "stowplan");
    int64_t format = field_count(r, header, "snapshot", SNAPSHOT_FORMAT);
    if (format > SNAPSHOT_FORMAT)
        field_fail(r, header, "this snapshot has format %d, which needs a newer stowplan",
                   (int)format);
    kube->input.is_snapshot_v1 |= format == 1;
    kube->input.taken_at =
        value_integer(r, doc_get(header, "taken"), kube->input.taken_at, 0, INT64_C(1) << 40);
    int minor_version = version_parse(field_view(r, header, "kubernetes"));
    if (minor_version)
        kube->version.shown[VERSION_FROM_SERVER] = minor_version;
    LIST(char) listed = field_texts(r, header, "kinds");
    LIST(char) refused = field_texts(r, header, "refused");
    if (!header)
        return;
    EACH_KIND (kind) {
        const char *label = atom_text(r->atoms, kind_unique_name(kind));
        kube->store.kinds[kind].was_listed |= list_has(listed, label);
        kube->store.kinds[kind].was_refused |= list_has(refused, label);
    }
}

static struct doc **append(struct doc *parent, struct doc **tail, struct doc *child)
{
    parent->length++;
    *tail = child;
    return &child->next;
}

static struct doc *make_doc(struct arena *arena, const char *key, enum doc_type type,
                            const char *text)
{
    struct doc *doc = must(arena_array(arena, 1, sizeof *doc));
    *doc = (struct doc){.key = key, .key_length = key ? (uint32_t)strlen(key) : 0, .type = type};
    doc->text = text;
    doc->length = text ? (uint32_t)strlen(text) : 0;
    return doc;
}

/* Sets the child of `map` under `key`, and returns it. A new child goes first. If both the old
 * child and `type` are maps, the old child is kept as it is. */
static struct doc *set_child(struct arena *arena, struct doc *map, const char *key,
                             enum doc_type type, const char *text)
{
    struct doc *child = (struct doc *)doc_get(map, key), *fresh = make_doc(arena, key, type, text);
    if (child && (type != DOC_MAP || child->type != DOC_MAP)) {
        fresh->next = child->next;
        *child = *fresh;
    } else if (!child) {
        fresh->next = map->first;
        map->first = child = fresh;
        map->length++;
    }
    return child;
}

static struct doc *annotations_of(struct arena *arena, struct doc *object)
{
    return set_child(arena, set_child(arena, object, "metadata", DOC_MAP, NULL), "annotations",
                     DOC_MAP, NULL);
}

static struct doc *trim(struct arena *arena, const struct doc *doc, const struct doc_filter *filter,
                        bool names_unknown_fields);

/* Replaces a StorageClass's parameters with their fingerprint, because they may name secrets. */
static struct doc *as_fingerprint(struct arena *arena, const struct doc *map)
{
    struct doc *kept = make_doc(arena, map->key, DOC_MAP, NULL);
    set_child(arena, kept, SAVED_FINGERPRINT, DOC_TEXT,
              arena_format(arena, "%" PRIx64, template_fingerprint(map)));
    return kept;
}

/* Trims a pod template, and adds the fingerprint of the original. Beyond the annotations in the
 * table, only opt-ins and AppArmor profiles are kept. */
static struct doc *trim_template(struct arena *arena, const struct doc *template)
{
    struct doc *kept = trim(arena, template, &kube_pod_fields, true);
    struct doc *annotations = annotations_of(arena, kept);
    const struct doc *all = doc_get(doc_get(template, "metadata"), "annotations");
    for (const struct doc *at = all && all->type == DOC_MAP ? all->first : NULL; at; at = at->next)
        if (at->type == DOC_TEXT &&
            (opt_in_may_be(at->key, at->text) || text_begins(at->key, APPARMOR_PREFIX)))
            set_child(arena, annotations, at->key, DOC_TEXT, at->text);
    set_child(arena, annotations, SAVED_FINGERPRINT, DOC_TEXT,
              arena_format(arena, "%" PRIx64, template_fingerprint(template)));
    return kept;
}

/* Copies the fields that `filter` keeps. In a pod or a device, the names of unknown fields are
 * kept too, because such a field makes the answer "cannot tell". */
static struct doc *trim(struct arena *arena, const struct doc *doc, const struct doc_filter *filter,
                        bool names_unknown_fields)
{
    if (!filter->children || doc->type < DOC_LIST)
        return doc_copy(arena, doc);
    struct doc *kept = make_doc(arena, doc->key, doc->type, NULL), **tail = &kept->first;
    for (const struct doc *child = doc->first; child; child = child->next) {
        const struct doc_filter *field = child->key ? filter->children : filter;
        while (child->key && field->key && !text_is(child->key, field->key))
            field++;
        if (field->key && child->type == DOC_MAP && text_is(child->key, "template"))
            tail = append(kept, tail, trim_template(arena, child));
        else if (field->key && child->type == DOC_MAP && text_is(child->key, "parameters"))
            tail = append(kept, tail, as_fingerprint(arena, child));
        else if (field->key && !field->drop)
            tail = append(kept, tail, trim(arena, child, field, names_unknown_fields));
        else if (!field->key && filter->unlisted == KEEPS_KEY && names_unknown_fields)
            tail = append(kept, tail, make_doc(arena, child->key, DOC_NULL, "null"));
    }
    return kept;
}

/* Saves which objects a workload refers to, since trimming drops most of the references. */
static void save_references(struct arena *arena, const struct doc *workload, struct doc *kept)
{
    struct text digest = {0};
    if (!doc_get(doc_get(workload, "metadata"), "ownerReferences"))
        references_digest(doc_get(workload, "spec"), &digest);
    if (digest.count)
        set_child(arena, annotations_of(arena, kept), SAVED_REFERENCES, DOC_TEXT,
                  arena_format(arena, "%s", digest.at));
    vec_free(&digest);
}

static void save_autoscaler_flags(struct arena *arena, const struct doc *deployment,
                                  struct doc *kept)
{
    struct text digest = {0};
    autoscaler_flags_digest(deployment, &digest);
    if (digest.count)
        set_child(arena, annotations_of(arena, kept), SAVED_AUTOSCALER_FLAGS, DOC_TEXT,
                  arena_format(arena, "%s", digest.at));
    vec_free(&digest);
}

/* This template is of a node, and trim() has taken it for a pod's. */
static void save_node_template(struct arena *arena, const struct doc *object, struct doc *kept)
{
    const struct doc *whole = doc_get(doc_get(object, "spec"), "template");
    struct doc *template = (struct doc *)doc_get(doc_get(kept, "spec"), "template");
    if (!template)
        return;
    struct doc *trimmed = trim(arena, whole, &kube_node_template_fields, false);
    trimmed->next = template->next;
    *template = *trimmed;
}

const struct doc *snapshot_trim(struct arena *arena, enum kind kind, const struct doc *object)
{
    struct doc *kept =
        trim(arena, object, &kube_fields, kind == KIND_POD || kind_has(kind, KIND_IS_FOR_DEVICES));
    if (kept->type == DOC_MAP) {
        set_child(arena, kept, "kind", DOC_TEXT, kind_info(kind)->name);
        set_child(arena, kept, "apiVersion", DOC_TEXT, kind_info(kind)->api_version);
        if (kind_is_workload(kind))
            save_references(arena, object, kept);
        if (kind == KIND_DEPLOYMENT)
            save_autoscaler_flags(arena, object, kept);
        if (kind_has(kind, KIND_IS_FOR_AUTOSCALERS))
            save_node_template(arena, object, kept);
    }
    return kept;
}
