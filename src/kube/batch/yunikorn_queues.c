/* Puts YuniKorn's queues into the queue tree: the declared ones, those that placement rules create,
 * and a cap for each user or group that has a limit in a queue. */
#include "kube/batch/yunikorn.h"

#include "base/util/timestamp.h"
#include "kube/batch/predict.h"
#include "kube/objects/annotations.h"
#include "kube/translate/message.h"

enum {
    DEFAULT_DELAY_SECONDS = 30
};

static struct queue_def def_of(const struct declared_queue *declared, struct queue *parent)
{
    label_list properties = declared->properties;
    const char *offset = kube_label(properties, "priority.offset");
    const char *delay = kube_label(properties, "preemption.delay");
    const char *preemption = kube_label(properties, "preemption.policy");
    double seconds = DEFAULT_DELAY_SECONDS;
    if (delay)
        duration_parse(delay, &seconds);
    struct queue_def def = {
        parent,
        declared->max_resources,
        .guarantee = declared->guaranteed,
        .weight = 1,
        .priority = offset ? strtoll(offset, NULL, 10) : 0,
        .preempt_delay = (int64_t)(seconds + 0.999),
        .max_running = (uint32_t)declared->max_running,
        .fences_priority = text_is(kube_label(properties, "priority.policy"), "fence"),
        .fences_preemption = text_is(preemption, "fence"),
        .is_unreclaimable = text_is(preemption, "disabled"),
    };
    bool by_share =
        declared->is_parent || text_is(kube_label(properties, "application.sort.policy"), "fair");
    bool by_priority = !text_is(kube_label(properties, "application.sort.priority"), "disabled");
    size_t count = 0;
    if (by_priority)
        def.order[count++] = BY_PRIORITY;
    if (by_share)
        def.order[count++] = BY_SHARE;
    if (by_share && !by_priority)
        def.order[count++] = BY_PRIORITY;
    if (declared->is_parent)
        def.order[count] = BY_DEMAND;
    return def;
}

static void define_declared(struct batch_state *b, const struct declared_queue *declared,
                            struct queue *parent)
{
    struct queue *queue = parent ? batch_queue(b, declared->name) : &b->kube->queue_tree.root;
    must_succeed(queue_define(&b->kube->queue_tree, queue, def_of(declared, parent)));
    EACH (i, declared->children)
        define_declared(b, declared->children[i], queue);
}

void yunikorn_define_queues(struct batch_state *b)
{
    define_declared(b, b->config.root, NULL);
}

/* Replaces `*amounts` with the namespace's annotation `key`, if it has one. The annotation is a
 * JSON map of Kubernetes quantities. */
static void override_amounts(struct batch_state *b, struct batch_job *job,
                             const struct object *namespace, const char *key,
                             const struct amount **amounts)
{
    const char *text = kube_label(namespace->annotations, key);
    if (!text)
        return;
    struct arena arena = {0};
    stow_error err = {0};
    struct reader r = {b->kube, b->kube->atoms, .err = &err};
    const char *wrapped = arena_format(&arena, "{\"all\": %s}", text);
    const struct doc *doc = doc_parse(&arena, wrapped, strlen(wrapped));
    *amounts = translate_bounds(b->kube, field_quantities(&r, doc, "all"));
    if (!doc || r.failed)
        job->refusal = atom_format(r.atoms, "the annotation %s of its namespace cannot be read: %s",
                                   key, doc ? err.message : "it is not JSON");
    arena_free(&arena);
}

/* Returns the named queue, creating it and its ancestors if they are not declared. `job` is NULL
 * for an ancestor. */
static struct queue *queue_named(struct batch_state *b, const char *name, struct batch_job *job)
{
    struct kube *kube = b->kube;
    const struct declared_queue *nearest = yunikorn_nearest_declared(b->config.root, name);
    if (nearest->name == name)
        return nearest == b->config.root ? &kube->queue_tree.root : batch_queue(b, name);
    struct queue *parent = queue_named(
        b, atom_format(kube->atoms, "%.*s", (int)(strrchr(name, '.') - name), name), NULL);
    struct declared_queue made = {0};
    if (job && nearest->child_template)
        made = *nearest->child_template;
    made.is_parent = !job;
    made.properties = yunikorn_inherit(kube->atoms, made.properties, nearest->properties);
    const struct object *namespace =
        job ? store_get(&kube->store, KIND_NAMESPACE, job->representative.namespace) : NULL;
    if (namespace) {
        const char *max_apps = kube_label(namespace->annotations, YUNIKORN_MAX_APPS);
        override_amounts(b, job, namespace, YUNIKORN_QUOTA, &made.max_resources);
        override_amounts(b, job, namespace, YUNIKORN_GUARANTEED, &made.guaranteed);
        made.max_running =
            max_apps ? (int64_t)(strtoul(max_apps, NULL, 10) % INT32_MAX) : made.max_running;
    }
    struct queue *queue = batch_queue(b, name);
    batch_define_queue(b, queue, def_of(&made, parent));
    return queue;
}

static void add_cap(struct batch_state *b, const struct user_limit *limit, const char *subject_type,
                    const char *name, const char *queue)
{
    struct queue_tree *tree = &b->kube->queue_tree;
    const char *key = atom_format(b->kube->atoms, "%s %s in queue %s", subject_type, name, queue);
    struct map_slot *slot = must_slot(&b->caps, key);
    struct queue *cap = slot->pointer =
        slot->pointer ? slot->pointer : must(queue_create(tree, key));
    batch_define_queue(b, cap,
                       (struct queue_def){NULL, limit->max_resources, .weight = 1,
                                          .max_running = (uint32_t)limit->max_running});
    must_push(&b->found_caps, cap);
}

/* Adds the cap that applies in one queue. The user's own limit wins, then a group's, then the limit
 * for all users, then the limit for all groups. */
static void add_cap_in(struct batch_state *b, const struct declared_queue *queue,
                       const struct submission *submission)
{
    const char *everyone = atom_text(b->kube->atoms, "*");
    const struct user_limit *for_user = NULL, *for_group = NULL, *for_users = NULL,
                            *for_groups = NULL;
    const char *group = NULL;
    EACH (i, queue->limits) {
        const struct user_limit *limit = queue->limits[i];
        for_user = list_has(limit->users, submission->user) ? limit : for_user;
        for_users = list_has(limit->users, everyone) ? limit : for_users;
        for_groups = submission->groups && list_has(limit->groups, everyone) ? limit : for_groups;
        for (size_t j = 0; !group && j < list_count(limit->groups); j++) {
            group = list_has(submission->groups, limit->groups[j]) ? limit->groups[j] : NULL;
            for_group = group ? limit : NULL;
        }
    }
    if (for_user || (for_users && !for_group))
        add_cap(b, for_user ? for_user : for_users, "user", submission->user, queue->name);
    else if (for_group || for_groups)
        add_cap(b, for_group ? for_group : for_groups, "group", group ? group : "*", queue->name);
}

static struct queue *const *caps_for(struct batch_state *b, const struct queue *leaf,
                                     const struct submission *submission)
{
    b->found_caps.count = 0;
    for (const struct queue *queue = leaf; queue; queue = queue->entity.parent) {
        const char *name = queue->entity.parent ? queue->entity.name : b->config.root->name;
        const struct declared_queue *declared = yunikorn_nearest_declared(b->config.root, name);
        if (declared->name == name)
            add_cap_in(b, declared, submission);
    }
    return b->found_caps.count ? atom_bytes(b->kube->atoms, b->found_caps.at,
                                            b->found_caps.count * sizeof(struct queue *))
                               : NULL;
}

const char *yunikorn_queue_of(label_list labels, label_list annotations)
{
    const char *queue = kube_label(labels, YUNIKORN_QUEUE);
    queue = queue ? queue : kube_label(annotations, YUNIKORN_QUEUE);
    return queue ? queue : kube_label(labels, "queue");
}

const char *yunikorn_application(struct kube *kube, const struct pod *pod)
{
    const char *const ids[] = {
        kube_label(pod->labels, YUNIKORN_APP), kube_label(pod->object.annotations, YUNIKORN_APP),
        kube_label(pod->labels, "applicationId"), kube_label(pod->labels, "spark-app-selector")};
    const char *namespace = pod->object.namespace;
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        if (ids[i] && *ids[i])
            return kube_key(kube, namespace, ids[i]);
    return atom_format(kube->atoms, "%s/yunikorn-%s-autogen", namespace, namespace);
}

static struct submission submission_of(struct batch_state *b, struct batch_job *job)
{
    const struct representative_pod *representative = &job->representative;
    const char *text = kube_label(representative->annotations, YUNIKORN_USER);
    struct arena arena = {0};
    struct reader r = {b->kube, b->kube->atoms};
    const struct doc *info = text ? doc_parse(&arena, text, strlen(text)) : NULL;
    struct submission submission = {
        representative->namespace,
        yunikorn_queue_of(representative->labels, representative->annotations),
        field_text(&r, info, "user"), field_texts(&r, info, "groups")};
    if (text && (!info || info->type != DOC_MAP || r.failed))
        job->refusal =
            atom_text(r.atoms, "its annotation " YUNIKORN_USER
                               " is not like {\"user\": \"ann\", \"groups\": [\"dev\"]}");
    submission.user = submission.user ? submission.user : atom_text(r.atoms, "nobody");
    arena_free(&arena);
    return submission;
}

/* Returns why YuniKorn's AddApplication() would reject an application with task groups, or NULL. */
static const char *why_task_groups_are_rejected(struct batch_state *b, const struct job *gang,
                                                const struct job_def *def)
{
    const char *name = def->queue->entity.name;
    for (size_t i = 0; i < MAX_CRITERIA; i++)
        if (def->queue->def.order[i] == BY_SHARE)
            return atom_format(b->kube->atoms,
                               "YuniKorn rejects task groups in queue %s, whose sort policy is "
                               "fair; " STOWPLAN_DOES_BETTER "accepts them in any queue",
                               name);
    for (const struct queue *queue = def->queue; queue; queue = queue->entity.parent) {
        EACH_AMOUNT (i, queue->def.limit) {
            struct amount limit = queue->def.limit[i];
            const char *resource = b->kube->cluster->resources.at[limit.resource]->name;
            wide all = 0;
            EACH_IN (r, &gang->roles)
                if (gang->roles.at[r]->placeholder)
                    all += (wide)gang->roles.at[r]->min_members *
                           amounts_value(gang->roles.at[r]->placeholder->requests, limit.resource);
            if (all > limit.value)
                return atom_format(b->kube->atoms,
                                   "YuniKorn rejects it, since queue %s has a limit of %s %s and "
                                   "its task groups need %s",
                                   queue->entity.name, amount_format(resource, limit.value).text,
                                   resource, amount_format(resource, all).text);
        }
    }
    return NULL;
}

static void define_for_emulation(struct batch_state *b, struct batch_job *job,
                                 const struct job_def *def)
{
    const struct declared_queue *nearest =
        yunikorn_nearest_declared(b->config.root, def->queue->entity.name);
    label_list properties = nearest->properties;
    if (nearest->name != def->queue->entity.name && nearest->child_template)
        properties =
            yunikorn_inherit(b->kube->atoms, nearest->child_template->properties, properties);
    const char *backoff = kube_label(properties, "application.unschedasks.backoff");
    job->max_unschedulable_asks = backoff ? (uint32_t)strtoul(backoff, NULL, 10) : 0;
    if (def->has_placeholders && !job->refusal)
        job->refusal = why_task_groups_are_rejected(b, job->job, def);
}

void yunikorn_define_job(struct batch_state *b, struct batch_job *job, struct job_def *def)
{
    struct submission submission = submission_of(b, job);
    const char *name = job->representative.namespace ? yunikorn_choose_queue(b, &submission) : NULL;
    if (name) {
        def->queue = queue_named(b, name, job);
        def->caps = caps_for(b, def->queue, &submission);
        if (def->emulation)
            define_for_emulation(b, job, def);
    } else if (!job->refusal) {
        job->refusal = atom_format(
            b->kube->atoms,
            "no placement rule gives it a leaf queue that the user %s may submit to%s%s",
            submission.user, submission.queue ? "; it asks for " : "",
            submission.queue ? submission.queue : "");
    }
}
