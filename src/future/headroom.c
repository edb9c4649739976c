#include "future/headroom.h"

#include "util/nearest.h"

#include <strings.h>

static int by_name(const void *left, const void *right)
{
    const struct scalable *a = left, *b = right;
    return a->name != b->name ? strcmp(a->name, b->name) : strcmp(a->kind, b->kind);
}

struct scalable_list headroom_list(struct scene *scene)
{
    struct scalable_list all = {0};
    scene->ops->list_scalables(scene, &all);
    vec_sort(&all, by_name);
    return all;
}

/* What follows "deployment/", "deploy/" and the like, if that is its kind; or NULL. */
static const char *after_kind(const struct scalable *scalable, const char *typed)
{
    static const char *const short_names[][2] = {{"Deployment", "deploy/"},
                                                 {"StatefulSet", "sts/"},
                                                 {"ReplicaSet", "rs/"},
                                                 {"ReplicationController", "rc/"}};
    size_t length = strlen(scalable->kind);
    if (strncasecmp(typed, scalable->kind, length) == 0 && typed[length] == '/')
        return typed + length + 1;
    for (size_t i = 0; i < COUNT_OF(short_names); i++)
        if (text_is(scalable->kind, short_names[i][0]) && text_begins(typed, short_names[i][1]))
            return typed + strlen(short_names[i][1]);
    return NULL;
}

/* 2 for the whole of it, and 1 for a job's name where it is "job.group". */
static int likeness(const char *name, const char *typed)
{
    return text_is(name, typed) ? 2 : text_begins(name, typed) && name[strlen(typed)] == '.';
}

/* Higher is closer, and 0 is no match. */
static int closeness(const struct scalable *scalable, const char *typed, const char *namespace)
{
    const char *name = scalable->name, *own = strchr(name, '/') + 1;
    if (likeness(name, typed))
        return 4 + likeness(name, typed);
    const char *rest = after_kind(scalable, typed);
    if (rest && text_is(name, rest))
        return 4;
    const char *home = namespace ? namespace : "default";
    bool is_at_home = text_begins(name, home) && name + strlen(home) + 1 == own;
    int alike = likeness(own, rest ? rest : typed);
    return !alike || (namespace && !is_at_home) ? 0 : alike + 2 * is_at_home;
}

stow_status headroom_find(struct scene *scene, const struct scalable_list *all, const char *typed,
                          const char *namespace, const struct scalable **out, stow_error *err)
{
    const struct scalable *rival = NULL, *guess = NULL;
    struct nearest nearest = {.typed = typed};
    int best = 0;
    EACH_IN (i, all) {
        const char *name = all->at[i].name, *before = nearest.best;
        int own = closeness(&all->at[i], typed, namespace);
        rival = own > best ? NULL : own && own == best ? &all->at[i] : rival;
        *out = own > best ? &all->at[i] : *out;
        best = own > best ? own : best;
        nearest_offer(&nearest, strchr(typed, '/') ? name : strchr(name, '/') + 1);
        guess = nearest.best != before ? &all->at[i] : guess;
    }
    if (rival)
        return error_set(err, STOW_EINVAL, "%s may mean the %s %s or the %s %s", typed,
                         (*out)->kind, (*out)->name, rival->kind, rival->name);
    return best ? STOW_OK
                : error_set(err, STOW_ENOENT,
                            "there is no workload %s that can have more replicas%s", typed,
                            guess ? atom_format(scene->atoms, "; did you mean %s?", guess->name)
                                  : "");
}

struct count {
    struct scene *scene;
    struct headroom *out;
    int64_t most;
    task_id last;
    bool keeps_nodes;
};

static int64_t fill(struct count *c, struct refusal *why_not)
{
    struct scene *scene = c->scene;
    int64_t count = 0;
    scene->ops->begin_move(scene, false);
    for (task_id task;
         count < c->most &&
         (task = scene->ops->add_replica(scene, &c->out->scalable, count, why_not)) != NO_TASK;
         count++) {
        c->last = task;
        if (c->keeps_nodes)
            must_push(&c->out->nodes, task_at(scene->cluster, task)->node);
    }
    return count;
}

static bool fits_as_many(void *context)
{
    struct count *c = context;
    struct refusal unused;
    return fill(c, &unused) == c->most;
}

/* Where each node's room is its own, like tasks fill all of it in any order. */
static bool may_vary(struct count *c)
{
    const struct shape *shape = scene_shape(c->scene, c->last);
    return shape->has_relative_filter || shape->reads_everything;
}

struct headroom headroom_measure(struct scene *scene, const struct scalable *scalable, int64_t most,
                                 bool leaves_standing)
{
    struct headroom out = {*scalable};
    struct count c = {scene, &out, most, .keeps_nodes = leaves_standing};
    size_t doubts = scene->notes->doubts;
    struct trial trial = trial_begin(scene);
    c.most = out.more = fill(&c, &out.refusal);
    c.keeps_nodes = false;
    out.is_unsure = scene->notes->doubts != doubts;
    out.could_evict = out.more && out.refusal.message &&
                      scene->cluster->lowest_priority < task_spec(scene->cluster, c.last)->priority;
    bool is_in_doubt = out.more && !out.is_unsure && may_vary(&c);
    if (leaves_standing && !is_in_doubt) {
        trial_keep(scene);
        return out;
    }
    trial_undo(scene, trial);
    out.is_order_dependent = is_in_doubt && rerun_fails(scene, false, fits_as_many, &c);
    if (leaves_standing)
        fits_as_many(&c);
    return out;
}

struct sequel {
    struct scene *scene;
    const char *typed, *namespace;
    int64_t least;
    struct outcome outcome;
};

static bool measure_again(void *context)
{
    struct sequel *s = context;
    const struct scalable *named = NULL;
    s->scene->ops->play(s->scene, &s->outcome);
    struct scalable_list all = headroom_list(s->scene);
    if (headroom_find(s->scene, &all, s->typed, s->namespace, &named, NULL) == STOW_OK && named) {
        struct headroom own = {*named};
        s->least = fill(&(struct count){s->scene, &own, s->least}, &own.refusal);
    }
    vec_free(&all);
    return true;
}

int64_t headroom_least(struct scene *scene, const char *typed, const char *namespace)
{
    struct sequel s = {scene, typed, namespace, MAX_HEADROOM};
    struct notes_mark notes = notes_mark(scene->notes);
    if (play_places_any(scene))
        rerun_fails(scene, scene->has_proposals, measure_again, &s);
    notes_rewind(scene->notes, scene->atoms, notes);
    outcome_free(&s.outcome);
    return s.least;
}
