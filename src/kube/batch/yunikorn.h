/* YuniKorn's queues.yaml, stored as atoms, and the queues and jobs that are made from it.
 *
 *   yunikorn_config.c  reads queues.yaml
 *   yunikorn_checks.c  validates the tree of queues
 *   yunikorn_rules.c   chooses an application's queue by placement rules and ACLs
 *   yunikorn_queues.c  puts queues and the limits of users into the queue tree
 *   yunikorn_gangs.c   reads task groups
 *   yunikorn_holds.c   models the room that YuniKorn keeps, in a prediction */
#ifndef KUBE_BATCH_YUNIKORN_H
#define KUBE_BATCH_YUNIKORN_H

#include "kube/batch/batch_state.h"

/* One entry of a queue's "limits". `line` is its line in the file. */
struct user_limit {
    LIST(char) users;
    LIST(char) groups;
    const struct amount *max_resources;
    int64_t max_running, line;
};
ATOM_LAYOUT(struct user_limit, LINKS(users, groups, max_resources), NUMBERS(max_running, line));

/* A queue, or a template for child queues, as queues.yaml declares it. */
struct declared_queue {
    const char *name; /* in full, such as "root.a.b" */
    LIST(struct declared_queue) children;
    const struct declared_queue *child_template;
    LIST(struct user_limit) limits;
    const struct amount *max_resources, *guaranteed;
    label_list properties; /* including the inherited ones */
    const char *submit_acl, *admin_acl;
    int64_t max_running, is_parent, line;
};
ATOM_LAYOUT(struct declared_queue,
            LINKS(name, children, child_template, limits, max_resources, guaranteed, properties,
                  submit_acl, admin_acl),
            NUMBERS(max_running, is_parent, line));

enum placement_rule_type {
    RULE_PROVIDED,
    RULE_USER,
    RULE_FIXED,
    RULE_TAG,
};

struct placement_rule {
    const char *value;
    const struct placement_rule *parent;
    LIST(char) users; /* the filter's users; a single one may be a regular expression */
    LIST(char) groups;
    /* `type` is an enum placement_rule_type. `denies` inverts the filter. */
    int64_t type, creates, denies;
};
ATOM_LAYOUT(struct placement_rule, LINKS(value, parent, users, groups),
            NUMBERS(type, creates, denies));

/* Who submits an application, and which queue it asks for. */
struct submission {
    const char *namespace, *queue, *user;
    LIST(char) groups;
};

/* Reports an error through `r` if YuniKorn would reject this tree of queues. */
void yunikorn_check(struct reader *r, const struct declared_queue *root);
bool yunikorn_name_is_valid(const char *name, size_t length);
/* Returns whether a filter's only entry is a regular expression rather than a name. */
bool yunikorn_is_pattern(const char *name);
/* Returns a queue's own properties, plus those that it inherits from its parent. */
label_list yunikorn_inherit(struct atoms *atoms, label_list own, label_list parents);

/* Returns the declared queue of this name, or else its nearest declared ancestor. */
const struct declared_queue *yunikorn_nearest_declared(const struct declared_queue *root,
                                                       const char *name);
/* Returns the full name of a leaf queue, or NULL if no rule gives one that the user may submit
 * to. */
const char *yunikorn_choose_queue(struct batch_state *b, const struct submission *submission);

void yunikorn_define_queues(struct batch_state *b);
/* Sets the queue and the caps in `def`, or sets the job's refusal. */
void yunikorn_define_job(struct batch_state *b, struct batch_job *job, struct job_def *def);

/* Returns the pod's application id, as "namespace/id". */
const char *yunikorn_application(struct kube *kube, const struct pod *pod);
/* Returns the queue that a pod asks for, or NULL. */
const char *yunikorn_queue_of(label_list labels, label_list annotations);
/* Sets the minimums in `def` and in the job's roles, or sets the job's refusal. */
void yunikorn_define_gang(struct batch_state *b, struct batch_job *job, struct job_def *def);

/* These are the hooks `rebuild_holds` and `prepare` of sched/queue/emulation.h. Their context is
 * the batch state. */
stow_status yunikorn_rebuild_holds(void *context, struct attempt *a);
stow_status yunikorn_apply_holds(void *context, const struct attempt *a);
/* Describes the hold for a message if `holder` is the task of a struct yunikorn_hold; otherwise
 * returns NULL. */
const char *yunikorn_describe_hold(struct batch_state *b, task_id holder);

#endif
