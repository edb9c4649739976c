/* Implements row_evaluation.h. */
#include "kube/operators/row_evaluation.h"

#include "kube/objects/kinds.h"

enum {
    MAX_EVALUATED_MEGABYTES = 1000, /* for the values of all the evaluations together */
};

/* Returns another object's document without its lines, which are those of another file. */
static const struct doc *foreign_doc(struct evaluation *e, const struct custom_object *object)
{
    struct doc *copy = (struct doc *)tree_finish(e, e->arena, object ? object->doc : NULL);
    if (copy)
        tree_clear_lines(copy);
    return copy;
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
static void add_listed(struct row_evaluation *run, struct tree_builder *found,
                       const struct custom_list *list)
{
    EACH_OF (struct custom_object *, each, list->at,
             evaluation_spend(&run->e, list->count) ? list->count : 0) {
        const struct custom_object *object = *each, *seen = NULL;
        if (run->root->is_proposed)
            seen = custom_objects_find(run->all, object, true);
        if (!seen)
            seen = run->is_for_owner ? custom_objects_find_any_dumped(run->all, object)
                                     : custom_objects_find(run->all, object, false);
        if (seen == object)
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
    struct tree_builder found = tree_begin(e, DOC_LIST);
    const char *scope = in_any_namespace ? atom_text(atoms, ANY_NAMESPACE) : NULL;
    add_listed(run, &found, custom_objects_list(run->all, row, in_version, scope));
    if (!in_any_namespace && run->root->namespace)
        add_listed(run, &found,
                   custom_objects_list(run->all, row, in_version, run->root->namespace));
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

const struct doc *row_evaluate_formula(struct row_evaluation *run,
                                       const struct custom_object *object,
                                       const struct formula *formula, const struct doc *labels)
{
    struct evaluation *e = &run->e;
    const char *name = object->key + (object->namespace ? atom_size(object->namespace) : 0);
    const struct custom_object *existing = labels ? custom_objects_find_any_dumped(run->all, object)
                                                  : custom_objects_find(run->all, object, false);
    struct variable variables[ROW_VARIABLE_COUNT] = {
        [VARIABLE_KIND].value =
            tree_text(e->arena, kind_of_type(run->all->kube->atoms, object->type)),
        [VARIABLE_NAME].value = tree_text(e->arena, name),
        [VARIABLE_NAMESPACE].value =
            object->namespace ? tree_text(e->arena, object->namespace) : NULL,
        [VARIABLE_METADATA].value = tree_present(doc_get(object->doc, "metadata")),
        [VARIABLE_SPEC].value = tree_present(doc_get(object->doc, "spec")),
        [VARIABLE_EXISTING].value =
            existing == object && labels ? object->doc : foreign_doc(e, existing),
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
    return object->row->body ? row_evaluate_formula(run, object, object->row->body, NULL) : NULL;
}
