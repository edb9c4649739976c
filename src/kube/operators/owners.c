/* Implements owners.h. */
#include "kube/operators/owners.h"

#include "base/util/timestamp.h"
#include "kube/objects/pod_set.h"

static const struct doc *labels_as_map(struct row_evaluation *run, label_list labels)
{
    const struct kube_names *names = &run->all->kube->names;
    struct tree_builder map = tree_begin(&run->e, DOC_MAP);
    EACH (i, labels)
        if (labels[i]->key != names->terminating && labels[i]->key != names->namespace)
            tree_add(&map, labels[i]->key, tree_text(run->e.arena, labels[i]->value));
    return map.made;
}

/* Evaluates `onLoss` or `onJobFailure`, and returns an enum on_loss. */
static uint8_t evaluate_outcome(struct row_evaluation *run, const struct custom_object *object,
                                const struct formula *formula, const struct doc *labels)
{
    static const char *const words[] = {[LOSS_IS_REPLACED] = "replaced",
                                        [LOSS_IS_REPLACED_WHEN_GONE] = "replacedWhenGone",
                                        [LOSS_FAILS_JOB] = "failsJob",
                                        [LOSS_IS_UNKNOWN] = "unknown"};
    struct evaluation *e = &run->e;
    if (!formula)
        return LOSS_IS_UNSTATED;
    const char *word = tree_as_text(e, row_evaluate_formula(run, object, formula, labels));
    for (size_t i = LOSS_IS_REPLACED; i < COUNT_OF(words); i++)
        if (text_is(word, words[i]))
            return (uint8_t)i;
    e->row_line = formula->line;
    evaluation_fail(e, NULL,
                    "%s is \"%.80s\", and not replaced, replacedWhenGone, failsJob or unknown",
                    formula == object->row->on_loss ? "onLoss" : "onJobFailure", word);
    return LOSS_IS_UNKNOWN;
}

static void add_switchover(struct kube *kube, const struct row *row, label_list labels)
{
    const struct switchover_rule *rule = &row->switchover;
    if (!rule->instance || labels_value(labels, rule->instance_label) != rule->instance ||
        switchover_rule_of(kube, labels))
        return;
    struct switchover_rule *copy = must(arena_array(&kube->arena, 1, sizeof *copy));
    *copy = *rule;
    copy->next = kube->input.switchovers;
    kube->input.switchovers = copy;
}

/* Marks a pod with these labels, or a stand-in for such pods. Returns the replicas of the object's
 * scale subresource, or -1 if they are not known. */
static int64_t mark_pods(struct row_evaluation *run, const struct custom_object *object,
                         label_list labels, struct object *marked)
{
    const struct doc *map = labels_as_map(run, labels);
    add_switchover(run->all->kube, object->row, labels);
    marked->on_loss = evaluate_outcome(run, object, object->row->on_loss, map);
    const struct doc *scale = row_evaluate_formula(run, object, object->row->scale, map);
    marked->owner_lacks_scale = scale && scale->type == DOC_BOOL && !doc_is_true(scale);
    return scale && scale->type != DOC_BOOL && object->doc ? tree_as_number(&run->e, scale) : -1;
}

static void mark_job(struct row_evaluation *run, const struct custom_object *object,
                     struct workload *job)
{
    job->object.on_loss =
        evaluate_outcome(run, object, object->row->on_job_failure, labels_as_map(run, job->labels));
}

static struct job_deadline evaluate_deadline(struct row_evaluation *run,
                                             const struct custom_object *object)
{
    struct evaluation *e = &run->e;
    struct job_deadline deadline = {0};
    const struct doc *map =
        object->row->deadline
            ? row_evaluate_formula(run, object, object->row->deadline, labels_as_map(run, NULL))
            : NULL;
    if (!doc_get(map, "seconds"))
        return deadline;
    int64_t seconds = tree_as_number(e, doc_get(map, "seconds"));
    deadline.seconds = seconds > 0 ? seconds : 0;
    if (doc_get(map, "from") && !time_parse(tree_as_text(e, doc_get(map, "from")), &deadline.from))
        deadline.from = 0;
    return deadline;
}

void owners_mark_created(struct row_evaluation *run, const struct custom_object *object,
                         struct workload *workload)
{
    int64_t seconds = evaluate_deadline(run, object).seconds;
    if (seconds)
        workload->deadline = (struct job_deadline){seconds};
    if (workload->object.kind == KIND_JOB)
        mark_job(run, object, workload);
    else if (workload->set->is_stand_in)
        mark_pods(run, object, workload->labels, &workload->object);
}

/* Begins an evaluation for the owner of `link`. If the input lacks it, `absent` takes its place. */
static struct row_evaluation begin_for_owner(struct custom_objects *all, const struct row *row,
                                             const struct object *link,
                                             struct custom_object *absent, stow_error *err)
{
    *absent =
        (struct custom_object){row, link->owner_type, link->namespace, link->owner, link->file};
    const struct custom_object *owner = custom_objects_find(all, absent, true);
    owner = owner ? owner : custom_objects_find_any_dumped(all, absent);
    struct row_evaluation run = row_evaluation_begin(all, owner ? owner : absent, err);
    run.is_for_owner = true;
    return run;
}

/* Returns the object that names the pod's operator as its owner: the pod, or a pod that owns it. */
static const struct object *link_to_operator(struct kube *kube, const struct pod *pod)
{
    const struct object *link = pod->object.owner_kind == KIND_POD
                                    ? store_get(&kube->store, KIND_POD, pod->object.owner)
                                    : &pod->object;
    return link && link->owner_type ? link : NULL;
}

static stow_status note_deadline(struct custom_objects *all, const struct object *link,
                                 stow_error *err)
{
    struct kube *kube = all->kube;
    const struct row *row = row_table_find(&all->rows, link->owner_type);
    if (!row || !row->deadline)
        return STOW_OK;
    struct custom_object absent;
    struct row_evaluation run = begin_for_owner(all, row, link, &absent, err);
    struct job_deadline deadline = evaluate_deadline(&run, run.root);
    if (deadline.seconds)
        must_slot(&kube->input.owner_deadlines, kube_other_key(kube, link->owner_type, link->owner))
            ->constant = ATOM_OF(kube->atoms, struct job_deadline, &deadline);
    return run.e.failed ? STOW_EINVAL : STOW_OK;
}

static stow_status mark_dumped_pod(struct custom_objects *all, struct pod *pod,
                                   const struct object *link, stow_error *err)
{
    const struct row *row = row_table_find(&all->rows, link->owner_type);
    if (!row)
        return STOW_OK;
    struct custom_object absent;
    struct row_evaluation run = begin_for_owner(all, row, link, &absent, err);
    int64_t replicas = mark_pods(&run, run.root, pod->labels, &pod->object);
    if (replicas >= 0 && replicas <= INT32_MAX)
        must_slot(&all->kube->input.owner_scales,
                  kube_other_key(all->kube, link->owner_type, link->owner))
            ->number = replicas;
    return run.e.failed ? STOW_EINVAL : STOW_OK;
}

static stow_status mark_dumped_job(struct custom_objects *all, struct workload *job,
                                   stow_error *err)
{
    const struct row *row = row_table_find(&all->rows, job->object.owner_type);
    if (!row || !row->on_job_failure)
        return STOW_OK;
    struct custom_object absent;
    struct row_evaluation run = begin_for_owner(all, row, &job->object, &absent, err);
    mark_job(&run, run.root, job);
    return run.e.failed ? STOW_EINVAL : STOW_OK;
}

stow_status owners_mark_dump(struct custom_objects *all, stow_error *err)
{
    EACH_OBJECT (struct workload, job, &all->kube->store, KIND_JOB)
        if (job->object.owner_type && !job->is_finished)
            TRY(mark_dumped_job(all, job, err));
    EACH_OBJECT (struct object, workload, &all->kube->store, KIND_KUEUE_WORKLOAD)
        if (workload->owner_type) /* a suspended job has no pods */
            TRY(note_deadline(all, workload, err));
    const struct pod *last = NULL;
    EACH_OBJECT (struct pod, pod, &all->kube->store, KIND_POD) {
        const struct object *link = link_to_operator(all->kube, pod);
        if (!link)
            continue;
        if (!last || !have_same_operator_owner(&last->object, &pod->object))
            TRY(note_deadline(all, link, err));
        if (last && last->labels == pod->labels &&
            have_same_operator_owner(&last->object, &pod->object)) {
            pod->object.on_loss = last->object.on_loss;
            pod->object.owner_lacks_scale = last->object.owner_lacks_scale;
        } else {
            TRY(mark_dumped_pod(all, pod, link, err));
        }
        last = pod;
    }
    return STOW_OK;
}
