/* YuniKorn's queues.yaml, as atoms, and what is made of it.
 *
 *   yunikorn_config.c    reading it, with its checks in yunikorn_checks.c
 *   yunikorn_rules.c     which queue an application gets
 *   yunikorn_queues.c    queues and users' limits, in the tree
 *   yunikorn_gangs.c     task groups
 *   yunikorn_holds.c  the room that YuniKorn itself keeps, in a prediction */
#ifndef KUBE_BATCH_YUNIKORN_H
#define KUBE_BATCH_YUNIKORN_H

#include "kube/batch/batch_state.h"

struct user_limit {
    LIST(char) users;
    LIST(char) groups;
    const struct amount *max_resources;
    int64_t max_running, line;
};
ATOM_LAYOUT(struct user_limit, LINKS(users, groups, max_resources), NUMBERS(max_running, line));

struct declared_queue {
    const char *name; /* in full, such as "root.a.b" */
    LIST(struct declared_queue) children;
    const struct declared_queue *child_template;
    LIST(struct user_limit) limits;
    const struct amount *max_resources, *guaranteed;
    label_list properties; /* with those that it inherits */
    const char *submit_acl, *admin_acl;
    int64_t max_running, is_parent, line;
};
ATOM_LAYOUT(struct declared_queue,
            LINKS(name, children, child_template, limits, max_resources, guaranteed, properties,
                  submit_acl, admin_acl),
            NUMBERS(max_running, is_parent, line));

enum rule_name {
    RULE_PROVIDED,
    RULE_USER,
    RULE_FIXED,
    RULE_TAG,
};

struct placement_rule {
    const char *value;
    const struct placement_rule *parent;
    LIST(char) users; /* of its filter; a single one may be a pattern */
    LIST(char) groups;
    int64_t name, creates, denies;
};
ATOM_LAYOUT(struct placement_rule, LINKS(value, parent, users, groups),
            NUMBERS(name, creates, denies));

/* Who submits an application, and what it asks for. */
struct applicant {
    const char *namespace, *queue, *user;
    LIST(char) groups;
};

void yunikorn_check(struct reader *r, const struct declared_queue *root);
bool yunikorn_name_is_valid(const char *name, size_t length);
/* Whether a filter's one name is a pattern, and if so whether it is a valid one. */
bool yunikorn_is_pattern(const char *name);
/* The properties that a child has if it sets none. */
label_list yunikorn_inherit(struct atoms *atoms, label_list own, label_list parents);

/* The queue of this name, or else its nearest ancestor that is declared. */
const struct declared_queue *yunikorn_nearest_declared(const struct declared_queue *root,
                                                       const char *name);
/* The full name of a leaf, or NULL if no rule gives one that the applicant may use. */
const char *yunikorn_choose_queue(struct batch_state *b, const struct applicant *applicant);

void yunikorn_define_queues(struct batch_state *b);
/* Sets the queue and the caps in `def`, or the job's refusal. */
void yunikorn_define_job(struct batch_state *b, struct batch_job *job, struct job_def *def);

/* The application's id, with its namespace. */
const char *yunikorn_application(struct kube *kube, const struct pod *pod);
const char *yunikorn_queue_of(label_list labels, label_list annotations);
/* Sets the minimums in `def` and in the job's roles, or the job's refusal. */
void yunikorn_define_gang(struct batch_state *b, struct batch_job *job, struct job_def *def);

/* The hooks `recall` and `prepare` of sched/queue/emulation.h. The context is the batcher. */
stow_status yunikorn_rebuild_holds(void *context, struct attempt *a);
stow_status yunikorn_apply_holds(void *context, const struct attempt *a);
/* What a holder that is a blocker stands for, in words; NULL for any other task. */
const char *yunikorn_describe_hold(struct batch_state *b, task_id holder);

#endif
