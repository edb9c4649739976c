/* Describes one change of a fix: as a sentence, as a JSON patch for the object that made the pod,
 * and as a kubectl command. */
#include "kube/whatif/simulation.h"

#include "base/output/json.h"
#include "kube/controllers/ownership.h"
#include "kube/objects/kinds.h"
#include "kube/objects/read.h"
#include "kube/whatif/fix_claims.h"
#include "kube/whatif/patch_path.h"
#include "kube/whatif/template.h"

#include <inttypes.h>

struct patcher {
    struct simulation *sim;
    struct kube *kube;
    const struct pod_spec *spec;     /* the pod's spec, with any earlier change applied */
    const struct pod_spec *template; /* its template as the input has it, or NULL */
    const char *base;                /* the path of the pod's spec in the object */
    struct text patch;
    struct change_text out;
    /* If an operator makes the pod: what links the pod to the custom object, and whether some field
     * of the patch has no known place in that object. */
    const struct object *link;
    bool lacks_a_place;
};

/* Takes a path in the pod's spec, and returns the path in the object to patch, or NULL. */
static const char *path_in_object(struct patcher *p, const char *op, const char *path)
{
    if (!p->link)
        return atom_format(p->kube->atoms, "%s%s", p->base, path);
    const struct pod_set *set = pod_set_of(p->link);
    return set ? patch_path_in_source(p->kube->atoms, set, path, !text_is(op, "add")) : NULL;
}

/* Begins one operation of the patch. The caller adds the value, if any, and calls json_end(). */
static json_writer *begin_op(struct patcher *p, const char *op, const char *path)
{
    path = path_in_object(p, op, path);
    p->lacks_a_place |= !path;
    return patch_begin_op(&p->patch, op, path);
}

static void add_op(struct patcher *p, const char *op, const char *path, const char *text)
{
    json_writer *json = begin_op(p, op, path);
    if (text)
        json_text(json, "value", text);
    json_end(json);
}

/* Returns the JSON pointer to a key of a map. */
static const char *path_to(struct atoms *atoms, const char *map, const char *key)
{
    struct text path = {0};
    text_add(&path, "%s", map);
    patch_path_add_key(&path, key);
    return text_finish(&path, atoms);
}

/* Returns whether the object to patch already has a list of tolerations. If the template is
 * unknown, the tolerations that admission adds to every pod are taken not to be in it. */
static bool has_tolerations(struct patcher *p, const struct object *controller)
{
    size_t defaults = 0;
    EACH (i, p->spec->tolerations)
        defaults += text_is_one_of(p->spec->tolerations[i]->key,
                                   TAINT_UNREACHABLE " node.kubernetes.io/not-ready");
    bool has_gained = p->spec->tolerations != kube_sim_of(p->sim)->original_spec->tolerations;
    return has_gained ||
           (p->template
                ? p->template->tolerations != NULL
                : list_count(p->spec->tolerations) >
                      (controller->kind == KIND_POD && !controller->proposed ? 0 : defaults));
}

static void tolerate(struct patcher *p, const struct taint *taint, bool has_list)
{
    patch_end_with_toleration(begin_op(p, "add", has_list ? "/tolerations/-" : "/tolerations"),
                              taint, has_list);
    p->out.subject = taint->key;
    p->out.summary = atom_format(p->kube->atoms, "Tolerate the taint %s%s%s:%s", taint->key,
                                 *taint->value ? "=" : "", taint->value, taint->effect);
}

static void drop_requirement(struct patcher *p, const struct fix_change *change)
{
    static const char required[] = "/affinity/nodeAffinity/" REQUIRED_AFFINITY;
    struct atoms *atoms = p->kube->atoms;
    const struct requirement *wanted = change->subject;
    bool is_field = wanted->key == p->kube->names.name;
    p->out.subject = is_field ? "metadata.name" : wanted->key;
    if (change->index == INDEX_NODE_SELECTOR) {
        add_op(p, "remove", path_to(atoms, "/nodeSelector", wanted->key), NULL);
        p->out.summary = atom_format(atoms, "Drop %s=%s from its nodeSelector", wanted->key,
                                     (const char *)wanted->labels[0]->value);
        return;
    }
    selector term = p->spec->required_nodes[change->index];
    size_t position = 0, count = 0;
    bool is_before = true;
    EACH (i, term) {
        bool is_stated = template_has_requirement(p->template, (size_t)change->index, term[i]);
        is_before &= term[i] != wanted;
        position += is_before && is_stated && (term[i]->key == p->kube->names.name) == is_field;
        count += is_stated;
    }
    add_op(p, "remove",
           count == 1 ? required
                      : atom_format(atoms, "%s/nodeSelectorTerms/%" PRId64 "/%s/%zu", required,
                                    change->index, is_field ? "matchFields" : "matchExpressions",
                                    position),
           NULL);
    p->out.summary =
        atom_format(atoms, "Drop the requirement on %s from its node affinity", p->out.subject);
}

static void soften_spread(struct patcher *p, const struct fix_change *change)
{
    struct atoms *atoms = p->kube->atoms;
    const struct pod_spread *spread = change->subject;
    size_t position = 0;
    for (size_t i = 0; p->spec->spreads[i] != spread; i++)
        position += template_has_spread(p->template, p->spec->spreads[i]);
    const char *path = atom_format(atoms, "/topologySpreadConstraints/%zu", position);
    bool is_dropped = list_count(kube_spec_with_change(p->kube, p->spec, change)->spreads) <
                      list_count(p->spec->spreads);
    if (is_dropped)
        add_op(p, "remove", path, NULL);
    else
        add_op(p, "replace", atom_format(atoms, "%s/whenUnsatisfiable", path), "ScheduleAnyway");
    if (!is_dropped && spread->min_domains > 1)
        add_op(p, "remove", atom_format(atoms, "%s/minDomains", path), NULL);
    p->out.subject = spread->topology;
    p->out.summary =
        atom_format(atoms,
                    is_dropped ? "Drop its DoNotSchedule spread constraint on %s"
                               : "Change its spread constraint on %s to ScheduleAnyway",
                    spread->topology);
}

static void drop_term(struct patcher *p, const struct fix_change *change)
{
    const struct pod_term *term = change->subject;
    size_t position = 0;
    for (size_t i = 0; p->spec->terms[i] != term; i++)
        position += p->spec->terms[i]->kind == term->kind &&
                    template_has_term(p->template, p->spec->terms[i]);
    const char *field =
        term->kind == TERM_REQUIRED_ANTI_AFFINITY ? "podAntiAffinity" : "podAffinity";
    add_op(p, "remove",
           atom_format(p->kube->atoms, "/affinity/%s/" REQUIRED_AFFINITY "/%zu", field, position),
           NULL);
    p->out.subject = term->topology;
    p->out.summary =
        atom_format(p->kube->atoms, "Drop its required %s on %s", field, term->topology);
}

/* Returns the manifest's quantities, `stated`, with the fix's changes applied. `first` and `now`
 * are the pod's quantities before and after the fix. */
static quantities as_patched(struct atoms *atoms, quantities stated, quantities first,
                             quantities now)
{
    size_t begin = list_begin(atoms);
    EACH (i, now)
        if (!list_has(first, now[i]))
            list_add(atoms, now[i]);
    return quantities_merge(atoms, list_end(atoms, begin), stated, KEEP_FIRST);
}

static void write_quantities(json_writer *json, const char *key, quantities list)
{
    json_open_map(json, key);
    EACH (i, list)
        json_text(json, list[i]->name,
                  quantity_format(list[i]->name, quantity_millis(list[i])).text);
    json_close_map(json);
}

/* Sets a container's requests or limits. It sets the whole map, since a manifest may have only
 * limits, or no `resources` at all. */
static void set_quantities(struct patcher *p, const char *container, const char *side,
                           quantities list, bool has_resources)
{
    json_writer *json = begin_op(p, "add",
                                 atom_format(p->kube->atoms, "%s/resources%s%s", container,
                                             has_resources ? "/" : "", has_resources ? side : ""));
    if (!has_resources)
        json_open_map(json, "value");
    write_quantities(json, has_resources ? "value" : side, list);
    if (!has_resources)
        json_close_map(json);
    json_end(json);
}

static const char *path_of(struct patcher *p, const struct container *container)
{
    LIST(struct container) all = (p->template ? p->template : p->spec)->containers;
    bool is_app = template_container(p->template, container)->role == APP_CONTAINER;
    size_t position = 0;
    for (size_t i = 0; all[i]->name != container->name; i++)
        position += (all[i]->role == APP_CONTAINER) == is_app;
    return atom_format(p->kube->atoms, "/%s/%zu", is_app ? "containers" : "initContainers",
                       position);
}

static const char *request_of(struct patcher *p, const struct container *container,
                              const char *name)
{
    const struct quantity *request = quantities_find(container->requests, name);
    return request ? atom_text(p->kube->atoms, quantity_format(name, quantity_millis(request)).text)
                   : NULL;
}

/* Patches a container's resources. The patch first tests the container's name, because without the
 * template its index may be wrong: a webhook may have put another container before it. */
static void patch_container(struct patcher *p, const struct container *first,
                            const struct container *old, const struct container *now)
{
    struct atoms *atoms = p->kube->atoms;
    const struct container *stated = template_container(p->template, first);
    const char *path = path_of(p, first);
    if (!p->link)
        add_op(p, "test", atom_format(atoms, "%s/name", path), now->name);
    set_quantities(p, path, "requests",
                   as_patched(atoms, stated->requests, first->requests, now->requests),
                   stated->requests || stated->limits);
    if (old->limits != now->limits)
        set_quantities(p, path, "limits",
                       as_patched(atoms, stated->limits, first->limits, now->limits), true);
}

static void lower_request(struct patcher *p, const struct fix_change *change)
{
    const char *name = p->out.subject = change->subject;
    LIST(struct container) first = kube_sim_of(p->sim)->original_spec->containers;
    LIST(struct container) after = kube_spec_with_change(p->kube, p->spec, change)->containers;
    struct text summary = {0};
    EACH (i, after) {
        const struct container *old = p->spec->containers[i];
        if (old == after[i])
            continue;
        const char *stated = request_of(p, template_container(p->template, old), name);
        patch_container(p, first[i], old, after[i]);
        if (summary.count)
            text_add(&summary, ", and");
        else
            text_add(&summary, "Request %s %s", request_of(p, after[i], name), name);
        if (list_count(after) > 1)
            text_add(&summary, " for the container %s", old->name);
        text_add(&summary, ", not %s%s", stated ? "" : "the default of ",
                 stated ? stated : request_of(p, old, name));
    }
    const struct pod_set *set = p->link ? pod_set_of(p->link) : NULL;
    if (set && set->memory_note && name == p->kube->names.memory)
        text_add(&summary, " (%s)", set->memory_note);
    p->out.summary = text_finish(&summary, p->kube->atoms);
}

static void scale_down(struct patcher *p, const struct fix_change *change)
{
    p->base = "/spec";
    json_writer *json = begin_op(p, "add", "/replicas");
    json_integer(json, "value", change->value);
    json_end(json);
    p->out.summary = atom_format(p->kube->atoms, "Run %" PRId64 " replica%s, not %" PRId64,
                                 change->value, plural((size_t)change->value), change->current);
}

static void raise_priority(struct patcher *p, const struct fix_change *change, struct text *command)
{
    struct atoms *atoms = p->kube->atoms;
    p->out.subject =
        change->subject ? change->subject : atom_format(atoms, "priority-%" PRId64, change->value);
    add_op(p, "add", "/priorityClassName", p->out.subject);
    if (!change->subject)
        text_add(command, "kubectl create priorityclass %s --value=%" PRId64 " && ", p->out.subject,
                 change->value);
    p->out.summary = atom_format(atoms, "Give it %s %s, with the value %" PRId64,
                                 change->subject ? "the PriorityClass" : "a new PriorityClass,",
                                 p->out.subject, change->value);
}

/* Makes the pod use a changed copy of its claim or template. Returns whether a command can create
 * the copy. */
static bool use_copy_of_claim(struct patcher *p, const struct fix_change *change,
                              struct text *command)
{
    const struct pod *pod = kube_sim_of(p->sim)->explained_pod;
    const struct claim_edit *edit = change->subject;
    const struct resource_claim *original = fix_claims_original(p->kube, pod, edit);
    p->out = fix_claims_describe_copy(p->kube, pod, change, command);
    add_op(p, "replace",
           atom_format(p->kube->atoms, "/resourceClaims/%zu/resourceClaim%sName",
                       list_find((p->template ? p->template : p->spec)->device_claims, edit->entry),
                       original->base.object.kind == KIND_RESOURCE_CLAIM ? "" : "Template"),
           fix_claims_copy_name(p->kube, original, change));
    return !original->base.object.proposed;
}

/* Describes a higher limit for a queue. Returns the Volcano Queue to patch, or NULL for YuniKorn,
 * whose queues are in a configuration file. */
static const struct object *raise_limit(struct patcher *p, const struct fix_change *change)
{
    struct atoms *atoms = p->kube->atoms;
    const struct queue *queue = change->subject;
    const struct object *object = store_get(&p->kube->store, KIND_QUEUE, queue->entity.name);
    p->out.object = queue->entity.parent ? atom_format(atoms, "queue %s", queue->entity.name)
                    : queue->entity.name ? queue->entity.name
                                         : "the root queue";
    if (change->index == INDEX_RUNNING_JOBS) {
        p->out.subject = "maxapplications";
        p->out.summary = atom_format(atoms, "Let %s run %" PRId64 " applications, not %" PRId64,
                                     p->out.object, change->value, change->current);
        return NULL;
    }
    const char *value =
        p->sim->ops->amount_text(p->sim, (struct amount){change->index, change->value});
    p->out.subject = p->kube->cluster->resources.at[change->index]->name;
    p->out.summary = atom_format(
        atoms, "Raise the limit of %s to %s %s, from %s", p->out.object, value, p->out.subject,
        p->sim->ops->amount_text(p->sim, (struct amount){change->index, change->current}));
    p->base = "/spec";
    p->link = NULL;
    if (object)
        add_op(p, "add", path_to(atoms, "/capability", p->out.subject), value);
    return object;
}

/* Ends the patch. It adds a kubectl command only if the object exists in the cluster and its
 * template can be changed. */
static void finish(struct patcher *p, const struct object *object, struct text *command)
{
    text_add(&p->patch, "]");
    p->out.patch = text_finish(&p->patch, p->kube->atoms);
    p->out.object = p->link ? kube_describe_custom(p->kube, p->link->owner_type, p->link->owner)
                            : kube_describe(p->kube, object);
    if (p->lacks_a_place)
        p->out.patch = NULL;
    if (p->link || object->proposed || object->kind == KIND_POD || object->kind == KIND_JOB)
        return;
    text_add(command, "kubectl patch %s%s ", kind_info(object->kind)->plural,
             object->kind == KIND_QUEUE ? ".scheduling.volcano.sh" : "");
    text_add_word(command, object_name(object));
    if (object->namespace) {
        text_add(command, " -n ");
        text_add_word(command, object->namespace);
    }
    text_add(command, " --type json -p ");
    text_add_word(command, p->out.patch);
    p->out.command = atom_text(p->kube->atoms, command->at);
}

struct change_text kube_describe_fix_change(struct simulation *sim, const struct fix_change *change)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct object controller = template_owner(ks->kube, ks->explained_pod);
    const struct object *object = &controller;
    struct patcher p = {sim, ks->kube, ks->explained_pod->spec,
                        template_of(ks->kube, ks->explained_pod),
                        controller.kind == KIND_POD        ? "/spec"
                        : controller.kind == KIND_CRON_JOB ? "/spec/jobTemplate/spec/template/spec"
                                                           : "/spec/template/spec"};
    p.link = pod_link_to_operator(ks->kube, ks->explained_pod);
    struct text command = {0};
    bool has_command = true;
    switch (change->kind) {
    case FIX_TOLERATION:
        tolerate(&p, change->subject, has_tolerations(&p, &controller));
        break;
    case FIX_SELECTOR:
        drop_requirement(&p, change);
        break;
    case FIX_SPREAD:
        soften_spread(&p, change);
        break;
    case FIX_AFFINITY:
        drop_term(&p, change);
        break;
    case FIX_LIMIT:
        object = raise_limit(&p, change);
        break;
    case FIX_IDLE_CLAIM:
        return fix_claims_describe_deletion(ks->kube, change->subject);
    case FIX_CLAIM:
    case FIX_DEVICES:
        has_command = use_copy_of_claim(&p, change, &command);
        break;
    case FIX_REQUEST:
        lower_request(&p, change);
        break;
    case FIX_REPLICAS:
        scale_down(&p, change);
        break;
    default:
        raise_priority(&p, change, &command);
    }
    if (object)
        finish(&p, object, &command);
    vec_free(&command);
    p.out.command = has_command ? p.out.command : NULL;
    return p.out;
}
