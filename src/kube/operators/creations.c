/* Evaluates an object's row, follows the custom objects that it creates in turn, and passes the
 * built-in ones to their ordinary readers. */
#include "kube/operators/creations.h"

#include "base/core/mix.h"
#include "kube/objects/kinds.h"
#include "kube/objects/read.h"
#include "kube/operators/near_misses.h"
#include "kube/operators/owners.h"

enum {
    MAX_CHAIN_OF_OWNERS = 5,
    MAX_UPDATE_STEPS = 1000,
};

struct creator {
    struct row_evaluation run;
    struct kube *kube;
    struct creations *out;
    struct map names; /* the set of the kinds and keys of what is in `out` */
    struct near_misses misses;
};

/* One custom object that is being followed. */
struct level {
    const struct custom_object *object;
    const struct doc
        *options; /* of the entries that led here, which hold for all that it creates */
    bool is_suspended;
    int depth;
};

static void follow(struct creator *c, struct level level);

static const struct doc *map_of(struct evaluation *e, const char *key, const struct doc *value)
{
    struct tree_builder map = tree_begin(e, DOC_MAP);
    tree_add(&map, key, value);
    return map.made;
}

/* Returns a value as a list: a list as it is, null as no items, and anything else as one. */
static const struct doc *as_list(struct evaluation *e, const struct doc *value)
{
    struct tree_builder list = tree_begin(e, DOC_LIST);
    tree_add_items(&list, value);
    return list.made;
}

static void read_steps(struct reader *r, const struct doc *entry, struct pod_set *set)
{
    const struct doc *list = field_of_type(r, entry, "steps", DOC_LIST);
    if (list && list->length > MAX_UPDATE_STEPS)
        field_fail(r, list, "an update has more than %d steps", MAX_UPDATE_STEPS);
    struct update_step *steps =
        must(arena_array(&kube_of(r)->arena, list ? list->length + 1 : 1, sizeof *steps));
    EACH_ITEM (step, r, entry, "steps") {
        field_allow_only(r, step, "new old");
        steps[set->step_count++] =
            (struct update_step){read_count(r, step, "new", (struct count_or_percent){0}),
                                 read_count(r, step, "old", (struct count_or_percent){-1})};
    }
    if (set->step_count)
        steps[set->step_count++] = (struct update_step){{100, true}, {0}};
    set->steps = steps;
}

static struct pod_set *read_pod_set(struct reader *r, const struct doc *entry,
                                    const struct workload *workload)
{
    struct pod_set *set = must(arena_take(&kube_of(r)->arena, sizeof *set));
    *set = (struct pod_set){
        .patch_path = field_text(r, entry, "patchPath"),
        .memory_note = field_text(r, entry, "memoryNote"),
        .is_stand_in = field_bool(r, entry, "standIn"),
        .is_scalable = field_bool(r, entry, "scalable"),
        .is_autoscaled = field_bool(r, entry, "autoscaled"),
        .keeps_extra_pods =
            field_bool(r, entry, "autoscaled") || field_bool(r, entry, "keepsExtraPods"),
        .is_verbatim = field_bool(r, entry, "verbatim"),
        .keeps_old_pods = field_bool(r, entry, "keepsOldPods"),
        .only_grows = field_bool(r, entry, "onlyGrows"),
        .max_replicas = (int32_t)field_count(r, entry, "maxReplicas", -1),
        .configured_containers = field_texts(r, entry, "configured"),
        .owner_prefixes = field_texts(r, entry, "ownerPrefixes"),
        .revision = workload->fingerprint,
        .last_stage = NEVER_ENDS,
    };
    const struct doc *revision = field_map(r, entry, "revision");
    set->revision = revision ? mix(set->revision, template_fingerprint(revision)) : set->revision;
    read_steps(r, entry, set);
    if (set->step_count && workload->object.kind != KIND_DEPLOYMENT)
        field_fail(r, entry, "only a Deployment can have steps");
    return set;
}

static const struct doc *pod_spec_in(const struct doc *workload)
{
    const struct doc *spec = doc_get(workload, "spec"), *job = doc_get(spec, "jobTemplate");
    return doc_get(doc_get(job ? doc_get(job, "spec") : spec, "template"), "spec");
}

/* Returns the Deployment that the custom object would find: the proposed one, or else the dump's.
 */
static const struct workload *find_deployment(struct creator *c, const char *key)
{
    const struct object_list *proposed = &c->kube->proposal.objects;
    for (size_t i = c->run.root->is_proposed ? proposed->count : 0; i--;)
        if (proposed->at[i]->key == key && proposed->at[i]->kind == KIND_DEPLOYMENT &&
            !proposed->at[i]->is_pod_set)
            return (const struct workload *)proposed->at[i];
    return store_get(&c->kube->store, KIND_DEPLOYMENT, key);
}

/* Gives a workload the template and the selector of the named Deployment. */
static void take_template_of(struct creator *c, const char *key, struct workload *workload)
{
    const struct workload *other = find_deployment(c, key);
    if (!other || !other->spec) {
        must_push(&c->out->unknown,
                  atom_format(c->kube->atoms,
                              "takes its template from the Deployment %s, which the input lacks",
                              key));
        workload->replicas = 0;
        return;
    }
    workload->spec = other->spec;
    workload->labels = other->labels;
    workload->pod_annotations = other->pod_annotations;
    workload->fingerprint = other->fingerprint;
    workload->pods = other->pods;
}

/* Reads a built-in object. It gets the labels of the user's object, which may put it in a queue. */
static void create_built_in(struct creator *c, struct level level, const struct doc *entry,
                            enum kind kind)
{
    struct evaluation *e = &c->run.e;
    const struct custom_object *root = c->run.root;
    const struct doc *labels = map_of(
        e, "metadata", map_of(e, "labels", doc_get(doc_get(root->doc, "metadata"), "labels")));
    const struct doc *finished =
        tree_finish(e, e->arena, tree_merge(e, map_of(e, "object", labels), entry));
    if (e->failed)
        return;
    stow_error cause;
    struct reader r = {c->kube, c->kube->atoms, root->file, &cause};
    struct creation made = {.doc = doc_get(finished, "object")};
    made.object = read_object(&r, made.doc, kind, root->namespace, true, NULL);
    made.object->line = e->object_line;
    made.object->owner = root->key;
    made.object->owner_kind = KIND_OTHER;
    made.object->owner_type = root->type;
    made.part = field_text(&r, finished, "part");
    made.after = field_texts(&r, finished, "after");
    made.after_ready = field_texts(&r, finished, "afterReady");
    if (kind_is_workload(kind) && !r.failed) {
        struct workload *workload = (struct workload *)made.object;
        const char *lender = field_text(&r, finished, "templateOf");
        made.lender = lender ? kube_key(c->kube, made.object->namespace, lender) : NULL;
        if (lender)
            take_template_of(c, made.lender, workload);
        workload->set = made.set = read_pod_set(&r, finished, workload);
        workload->is_paused |= level.is_suspended;
        made.object->is_pod_set = true;
        made.set->source = root->doc;
        const struct doc *immutable = doc_get(finished, "immutable");
        made.immutable = tree_is_true(immutable) && !made.set->keeps_old_pods
                             ? template_fingerprint(immutable) | 1
                             : 0;
        made.numbering = numbering_read(&r, field_map(&r, finished, "numbering"));
        made.set->pod_spec = lender ? NULL : pod_spec_in(doc_get(entry, "object"));
        owners_mark_created(&c->run, level.object, workload);
    }
    must_push(c->out, made);
    if (must_slot(&c->names, kube_other_key(c->kube, kube_any_key(c->kube, kind), made.object->key))
            ->number++)
        field_fail(&r, made.doc, "the name %s is used twice", made.object->key);
    if (r.failed && !e->failed)
        error_set(e->err, STOW_EINVAL, "%s (in the %s that the row at %s:%u makes of %s)",
                  cause.message, kind_info(kind)->name, level.object->row->file,
                  level.object->row->line, e->object_name);
    e->failed |= r.failed;
}

/* Returns an entry without its object. */
static const struct doc *options_of(struct evaluation *e, const struct doc *entry)
{
    struct tree_builder options = tree_begin(e, DOC_MAP);
    EACH_VALUE (field, entry)
        if (!text_is(field->key, "object"))
            tree_add(&options, field->key, field);
    return options.made;
}

static void add_count(struct creator *c, quantities *counts, const char *resource, int64_t count)
{
    struct atoms *atoms = c->kube->atoms;
    *counts = quantities_merge(
        atoms, *counts,
        list_of_one(atoms, quantity_make(atoms, atom_text(atoms, resource), (millis)count * 1000)),
        ADD_UP);
}

static void create(struct creator *c, struct level level, const struct doc *entry)
{
    struct evaluation *e = &c->run.e;
    const struct doc *doc = tree_get(e, entry, "object");
    const struct doc *extra = e->failed ? NULL : field_not_among(entry, ENTRY_FIELDS);
    const char *kind = doc_text(doc, "kind"), *version = doc_text(doc, "apiVersion"),
               *name = doc_text(doc_get(doc, "metadata"), "name");
    if (extra)
        evaluation_fail(e, NULL, "an entry of creates has no field \"%.80s\"", extra->key);
    if (!kind || !version || !name)
        evaluation_fail(e, NULL,
                        "an entry of creates needs an object with an apiVersion, a kind and a "
                        "metadata.name");
    if (e->failed)
        return;
    entry = tree_merge(e, entry, level.options);
    enum kind built_in = kind_find(kind, version);
    const char *type = kind_type(c->kube->atoms, kind, version);
    const struct row *row = built_in == KIND_OTHER ? row_table_find(&c->run.all->rows, type) : NULL;
    const char *namespace = c->run.root->namespace;
    if (built_in == KIND_OTHER)
        add_count(c, &c->out->others, kind_resource(c->kube->atoms, kind, version), 1);
    if (built_in == KIND_POD || kind_is_multi_template(built_in))
        evaluation_fail(e, NULL, "a row cannot create a %s; use a workload with standIn", kind);
    else if (built_in != KIND_OTHER)
        create_built_in(c, level, entry, built_in);
    else if (row)
        follow(c, (struct level){&(struct custom_object){row, type, namespace,
                                                         kube_key(c->kube, namespace, name),
                                                         .doc = doc},
                                 options_of(e, entry), level.is_suspended, level.depth + 1});
    else if (!other_kind_runs_no_pods(kind, version))
        must_push(&c->out->unknown,
                  atom_format(c->kube->atoms, "creates a %s, whose kind is not known (%s)", kind,
                              version));
}

/* Adds a row's map of resources and counts to `counts`. */
static void add_counts(struct creator *c, const struct doc *result, const char *field,
                       quantities *counts)
{
    struct evaluation *e = &c->run.e;
    const struct doc *map = tree_present(doc_get(result, field));
    if (map && map->type != DOC_MAP) {
        evaluation_fail(e, NULL, "%s is not a map of resources to counts", field);
        return;
    }
    EACH_VALUE (item, map) {
        int64_t count = tree_as_number(e, item);
        if (count < 0 || count > INT32_MAX)
            evaluation_fail(e, NULL, "%s has a count that is out of range", field);
        else if (count)
            add_count(c, counts, item->key, count);
    }
}

static void follow(struct creator *c, struct level level)
{
    struct evaluation *e = &c->run.e;
    struct atoms *atoms = c->kube->atoms;
    if (level.depth == MAX_CHAIN_OF_OWNERS)
        evaluation_fail(e, NULL, "custom objects create each other more than %d deep",
                        MAX_CHAIN_OF_OWNERS);
    const struct doc *result = row_evaluate(&c->run, level.object);
    EACH_VALUE (note, as_list(e, doc_get(result, "unknown")))
        must_push(&c->out->unknown, atom_text(atoms, tree_as_text(e, note)));
    EACH_VALUE (note, as_list(e, doc_get(result, "refused")))
        must_push(&c->out->refused, atom_text(atoms, tree_as_text(e, note)));
    EACH_VALUE (note, as_list(e, doc_get(result, "assumed")))
        must_push(&c->out->assumed, atom_text(atoms, tree_as_text(e, note)));
    add_counts(c, result, "alsoCreates", &c->out->others);
    add_counts(c, result, "alsoCreatesPerPod", &c->out->others_per_pod);
    level.is_suspended |= tree_is_true(doc_get(result, "suspended"));
    EACH_VALUE (entry, as_list(e, doc_get(result, "creates"))) {
        e->row_file = level.object->row->file;
        e->row_line = level.object->row->line;
        create(c, level, entry);
    }
}

static void on_lookup(struct evaluation *e, const struct doc *map, const char *key, size_t length)
{
    struct creator *c = (struct creator *)e;
    near_misses_note_lookup(&c->misses, c->kube->atoms, map, key, length);
}

/* kubectl refuses an object with a field that its schema lacks, and Helm drops the field. */
static void note_stray_field(struct creator *c, const struct doc *schema)
{
    const struct custom_object *root = c->run.root;
    struct atoms *atoms = c->kube->atoms;
    struct stray_field stray = schema ? schema_find_stray_field(schema, doc_get(root->doc, "spec"))
                                      : near_misses_first(&c->misses);
    if (!stray.field)
        return;
    must_push(
        &c->out->unknown,
        atom_format(atoms, "has the field \"%.80s\" at %s:%u, %s%s", stray.field->key, root->file,
                    stray.field->line,
                    schema ? "which its CustomResourceDefinition lacks" : "which may be misspelt",
                    stray.likely_meant
                        ? atom_format(atoms, "; did you mean \"%s\"?", stray.likely_meant)
                        : ""));
}

stow_status creations_list(struct custom_objects *all, const struct custom_object *object,
                           struct creations *out, stow_error *err)
{
    struct creator c = {row_evaluation_begin(all, object, err), all->kube, out};
    const struct doc *schema = schemas_find(&all->schemas, object->type);
    c.run.e.on_lookup = object->is_proposed && !schema ? on_lookup : NULL;
    follow(&c, (struct level){object});
    if (object->is_proposed)
        note_stray_field(&c, schema);
    near_misses_free(&c.misses);
    map_free(&c.names);
    return c.run.e.failed ? STOW_EINVAL : STOW_OK;
}

void creations_free(struct creations *creations)
{
    EACH_IN (i, creations)
        free(creations->at[i].object);
    vec_free(creations);
    vec_free(&creations->unknown);
    vec_free(&creations->refused);
    vec_free(&creations->assumed);
}
