/* Implements custom_objects.h. */
#include "kube/operators/custom_objects.h"

#include "kube/objects/kinds.h"

enum {
    MAX_EVALUATED_MEGABYTES = 1000, /* for the values of all the evaluations together */
};

#define ANY_NAMESPACE "*"

static void list_under(struct custom_objects *all, const struct row *row, const char *scope,
                       struct custom_object *object)
{
    struct map_slot *slot =
        must_slot(&all->by_namespace, kube_other_key(all->kube, row->type, scope));
    slot->pointer = slot->pointer ? slot->pointer : must_new(struct custom_list);
    must_push((struct custom_list *)slot->pointer, object);
}

const char *custom_objects_add(struct custom_objects *all, struct reader *r, const struct doc *doc,
                               const char *type, const char *namespace, bool is_proposed)
{
    struct kube *kube = all->kube;
    if (is_proposed && text_is(type, "CustomResourceDefinition.apiextensions.k8s.io/v1"))
        schemas_add(&all->schemas, kube, &all->rows, doc);
    const struct row *row = row_table_find(&all->rows, type);
    if (!row)
        return NULL;
    const struct doc *metadata = field_map(r, doc, "metadata");
    const char *name = field_view(r, metadata, "name"),
               *prefix = field_view(r, metadata, "generateName"),
               *stated = field_text(r, metadata, "namespace");
    if (!row->body)
        return kube_key(kube, stated, name ? name : "");
    if (!name && prefix && is_proposed)
        name = atom_format(r->atoms, "%.58s%05zu", prefix, all->proposed.count); /* a real length */
    if (!name) {
        field_fail(r, metadata ? metadata : doc, "this %s has no metadata.name",
                   kind_of_type(r->atoms, type));
        return NULL;
    }
    namespace = row->is_cluster_scoped ? NULL : stated ? stated : atom_text(r->atoms, namespace);
    const char *key = kube_key(kube, namespace, name);
    struct map_slot *slot =
        must_slot(&all->by_key[is_proposed], kube_other_key(kube, row->type, key));
    struct custom_object *object = slot->pointer;
    if (!object) {
        object = slot->pointer = must(arena_take(&kube->arena, sizeof *object));
        list_under(all, row, namespace, object);
        list_under(all, row, atom_text(r->atoms, ANY_NAMESPACE), object);
        if (is_proposed)
            must_push(&all->proposed, object);
    }
    *object = (struct custom_object){
        row,        type, namespace, key, atom_text(r->atoms, r->file), doc_copy(&kube->arena, doc),
        is_proposed};
    return key;
}

static void load_if_live(struct custom_objects *all, const struct row *row, const char *type)
{
    if (all->load_live && !must_slot(&all->loaded_types, row->type)->number++)
        all->load_live(all->context, type);
}

const struct custom_object *custom_objects_find(struct custom_objects *all,
                                                const struct custom_object *like, bool is_proposed)
{
    if (!is_proposed)
        load_if_live(all, like->row, like->type);
    return map_get(&all->by_key[is_proposed],
                   kube_other_key(all->kube, like->row->type, like->key));
}

void custom_objects_free(struct custom_objects *all)
{
    struct custom_list *list;
    for (size_t cursor = 0; (list = map_next_pointer(&all->by_namespace, &cursor));) {
        vec_free(list);
        free(list);
    }
    map_free(&all->by_namespace);
    map_free(&all->by_key[false]);
    map_free(&all->by_key[true]);
    map_free(&all->loaded_types);
    schemas_free(&all->schemas);
    vec_free(&all->proposed);
    row_table_free(&all->rows);
}

/* Returns another object's document without its lines, which are those of another file. */
static const struct doc *foreign_doc(struct evaluation *e, const struct custom_object *object)
{
    struct doc *copy = (struct doc *)tree_finish(e, e->arena, object ? object->doc : NULL);
    if (copy)
        tree_clear_lines(copy);
    return copy;
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(struct custom_object *const *)a)->key,
                  (*(struct custom_object *const *)b)->key);
}

/* Returns the object's document for objects(). Applying an object keeps the status that it has. */
static const struct doc *listed_doc(struct row_evaluation *run, const struct custom_object *object)
{
    const struct doc *doc = foreign_doc(&run->e, object);
    const struct custom_object *old =
        object->is_proposed ? custom_objects_find(run->all, object, false) : NULL;
    if (!old)
        return doc;
    struct tree_builder status = tree_begin(&run->e, DOC_MAP);
    tree_add(&status, "status", doc_get(foreign_doc(&run->e, old), "status"));
    return tree_merge(&run->e, status.made, doc);
}

/* A proposed object sees the cluster with the proposal applied, and a dumped one sees the dump. */
static void add_listed(struct row_evaluation *run, struct tree_builder *found, const char *type,
                       const char *scope)
{
    struct custom_list *list =
        map_get(&run->all->by_namespace, kube_other_key(run->all->kube, type, scope));
    if (!list || !evaluation_spend(&run->e, list->count))
        return;
    vec_sort(list, by_key);
    EACH_IN (i, list) {
        const struct custom_object *object = list->at[i];
        bool is_replaced = run->root->is_proposed && custom_objects_find(run->all, object, true);
        if (object->is_proposed == is_replaced)
            tree_add(found, NULL, listed_doc(run, object));
    }
}

static const struct doc *list_objects(struct evaluation *e, const char *type, bool in_any_namespace)
{
    struct row_evaluation *run = (struct row_evaluation *)e;
    struct atoms *atoms = run->all->kube->atoms;
    const char *in_version =
        atom_format(atoms, "%s%s", type, strchr(type, '/') ? "" : strchr(run->root->type, '/'));
    const struct row *row = row_table_find(&run->all->rows, in_version);
    if (!row || !row->body) {
        evaluation_fail(e, NULL, "objects() needs a row for %.80s", in_version);
        return NULL;
    }
    load_if_live(run->all, row, in_version);
    struct tree_builder found = tree_begin(e, DOC_LIST);
    add_listed(run, &found, row->type, in_any_namespace ? atom_text(atoms, ANY_NAMESPACE) : NULL);
    if (!in_any_namespace && run->root->namespace)
        add_listed(run, &found, row->type, run->root->namespace);
    return found.made;
}

static bool parse_quantity(const char *text, int64_t *out)
{
    millis value = 0;
    bool is_valid = quantity_parse(text, &value) == STOW_OK;
    *out = value < INT64_MAX ? (int64_t)value : INT64_MAX;
    return is_valid;
}

struct row_evaluation row_evaluation_begin(struct custom_objects *all,
                                           const struct custom_object *root, stow_error *err)
{
    struct kube *kube = all->kube;
    return (struct row_evaluation){
        {.arena = &kube->arena,
         .row_file = root->row->file,
         .row_line = root->row->line,
         .object_file = root->file,
         .object_line = root->doc ? root->doc->line : 1,
         .object_name = kube_describe_custom(kube, root->type, root->key),
         .list_objects = list_objects,
         .parse_quantity = parse_quantity,
         .err = err},
        all,
        root};
}

static const struct doc *evaluate(struct row_evaluation *run, const struct custom_object *object,
                                  const struct formula *formula, const struct doc *labels)
{
    struct evaluation *e = &run->e;
    const char *name = object->key + (object->namespace ? atom_size(object->namespace) : 0);
    const struct custom_object *existing =
        labels ? NULL : custom_objects_find(run->all, object, false);
    struct variable variables[ROW_VARIABLE_COUNT] = {
        [VARIABLE_KIND].value =
            tree_text(e->arena, kind_of_type(run->all->kube->atoms, object->type)),
        [VARIABLE_NAME].value = tree_text(e->arena, name),
        [VARIABLE_NAMESPACE].value =
            object->namespace ? tree_text(e->arena, object->namespace) : NULL,
        [VARIABLE_METADATA].value = tree_present(doc_get(object->doc, "metadata")),
        [VARIABLE_SPEC].value = tree_present(doc_get(object->doc, "spec")),
        [VARIABLE_EXISTING].value = foreign_doc(e, existing),
        [VARIABLE_LABELS].value = labels,
    };
    row_variables_link(variables);
    e->row_file = object->row->file;
    const struct doc *value =
        formula_evaluate(e, formula, &variables[labels ? VARIABLE_LABELS : VARIABLE_EXISTING]);
    e->row_line = object->row->line;
    if (e->arena->bytes >> 20 > MAX_EVALUATED_MEGABYTES)
        evaluation_fail(e, NULL, "the rows need more than %d MiB", MAX_EVALUATED_MEGABYTES);
    return e->failed ? NULL : value;
}

const struct doc *row_evaluate(struct row_evaluation *run, const struct custom_object *object)
{
    return object->row->body ? evaluate(run, object, object->row->body, NULL) : NULL;
}

static enum on_loss evaluate_on_loss(struct row_evaluation *run, const struct custom_object *object,
                                     const struct doc *labels)
{
    static const char *const words[] = {[LOSS_IS_REPLACED] = "replaced",
                                        [LOSS_IS_REPLACED_WHEN_GONE] = "replacedWhenGone",
                                        [LOSS_FAILS_JOB] = "failsJob",
                                        [LOSS_IS_UNKNOWN] = "unknown"};
    struct evaluation *e = &run->e;
    if (!object->row->on_loss)
        return LOSS_IS_UNSTATED;
    const char *word = tree_as_text(e, evaluate(run, object, object->row->on_loss, labels));
    for (size_t i = LOSS_IS_REPLACED; i < COUNT_OF(words); i++)
        if (text_is(word, words[i]))
            return (enum on_loss)i;
    e->row_line = object->row->on_loss->line;
    evaluation_fail(e, NULL,
                    "onLoss is \"%.80s\", and not replaced, replacedWhenGone, failsJob or unknown",
                    word);
    return LOSS_IS_UNKNOWN;
}

int64_t row_mark_pods(struct row_evaluation *run, const struct custom_object *object,
                      label_list labels, struct object *marked)
{
    struct evaluation *e = &run->e;
    const struct kube_names *names = &run->all->kube->names;
    struct tree_builder map = tree_begin(e, DOC_MAP);
    EACH (i, labels)
        if (labels[i]->key != names->terminating && labels[i]->key != names->namespace)
            tree_add(&map, labels[i]->key, tree_text(e->arena, labels[i]->value));
    marked->on_loss = (uint8_t)evaluate_on_loss(run, object, map.made);
    const struct doc *scale = evaluate(run, object, object->row->scale, map.made);
    marked->owner_lacks_scale = scale && scale->type == DOC_BOOL && !doc_is_true(scale);
    return scale && scale->type != DOC_BOOL && object->doc ? tree_as_number(e, scale) : -1;
}
