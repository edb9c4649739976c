/* Applies YuniKorn's placement rules and ACLs. The first rule that gives a usable queue wins. */
#include "kube/batch/yunikorn.h"

#include "base/util/regex.h"
#include "kube/objects/annotations.h"

#include <ctype.h>

bool yunikorn_name_is_valid(const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)name[i]) && !strchr("_:#/@-", name[i]))
            return false;
    return length >= 1 && length <= 64;
}

bool yunikorn_is_pattern(const char *name)
{
    return strpbrk(name, "^$*+?()[{}|\\") != NULL;
}

static bool is_listed(LIST(char) names, const char *name)
{
    if (!names || list_count(names) != 1 || !yunikorn_is_pattern(names[0]))
        return list_has(names, name);
    return regex_search(names[0], name);
}

static bool passes_filter(const struct placement_rule *rule, const struct submission *submission)
{
    bool is_named = (!rule->users && !rule->groups) || is_listed(rule->users, submission->user);
    EACH (i, submission->groups)
        is_named |= is_listed(rule->groups, submission->groups[i]);
    return is_named != rule->denies;
}

/* Returns whether `name` is in a list like "a,b", which ends at a space. */
static bool is_in_acl_part(const char *list, const char *name)
{
    for (size_t length; *list && *list != ' '; list += length + (list[length] == ',')) {
        length = strcspn(list, ", ");
        if ((length == 1 && *list == '*') ||
            (length == strlen(name) && !strncmp(list, name, length)))
            return true;
    }
    return false;
}

static bool acl_admits(const char *acl, const struct submission *submission)
{
    const char *space = acl ? strchr(acl, ' ') : NULL;
    bool admits =
        (acl && is_in_acl_part(acl, submission->user)) || (space && text_is(space + 1, "*"));
    for (size_t i = 0; space && i < list_count(submission->groups); i++)
        admits |= is_in_acl_part(space + 1, submission->groups[i]);
    return admits;
}

/* Returns the child that is `name` or an ancestor of it, or NULL. */
static const struct declared_queue *child_toward(const struct declared_queue *queue,
                                                 const char *name)
{
    EACH (i, queue->children) {
        size_t length = atom_size(queue->children[i]->name) - 1;
        if (!strncmp(name, queue->children[i]->name, length) &&
            (!name[length] || name[length] == '.'))
            return queue->children[i];
    }
    return NULL;
}

const struct declared_queue *yunikorn_nearest_declared(const struct declared_queue *root,
                                                       const char *name)
{
    for (const struct declared_queue *child; (child = child_toward(root, name));)
        root = child;
    return root;
}

/* Returns whether the ACL of the named queue, or of one of its ancestors, admits the user. */
static bool may_submit(const struct declared_queue *queue, const char *name,
                       const struct submission *submission)
{
    for (; queue; queue = child_toward(queue, name))
        if (acl_admits(queue->submit_acl, submission) || acl_admits(queue->admin_acl, submission))
            return true;
    return false;
}

enum queue_status {
    QUEUE_MISSING,
    QUEUE_LEAF,
    QUEUE_PARENT,
    QUEUE_IMPOSSIBLE, /* the queue would be under a leaf */
};

static enum queue_status queue_status_of(struct batch_state *b, const char *name)
{
    const struct declared_queue *declared = yunikorn_nearest_declared(b->config.root, name);
    if (declared->name == name)
        return declared->is_parent ? QUEUE_PARENT : QUEUE_LEAF;
    const struct queue *made = map_get(&b->queues, name);
    if (!declared->is_parent)
        return QUEUE_IMPOSSIBLE;
    if (made && made->first_child)
        return made->first_child->is_job ? QUEUE_LEAF : QUEUE_PARENT;
    const char *above = atom_format(b->kube->atoms, "%.*s", (int)(strrchr(name, '.') - name), name);
    enum queue_status outer = queue_status_of(b, above);
    return outer == QUEUE_LEAF || outer == QUEUE_IMPOSSIBLE ? QUEUE_IMPOSSIBLE : QUEUE_MISSING;
}

static bool is_declared(const struct batch_state *b, const char *name)
{
    return yunikorn_nearest_declared(b->config.root, name)->name == name;
}

static const char *source_of(struct batch_state *b, const struct placement_rule *rule,
                             const struct submission *submission)
{
    const struct object *namespace =
        store_get(&b->kube->store, KIND_NAMESPACE, submission->namespace);
    if (rule->type != RULE_TAG)
        return rule->type == RULE_PROVIDED ? submission->queue
               : rule->type == RULE_USER   ? submission->user
                                           : rule->value;
    if (text_is(rule->value, "namespace"))
        return submission->namespace;
    return namespace && text_is(rule->value, "namespace.parentqueue")
               ? kube_label(namespace->annotations, YUNIKORN_PARENT)
               : NULL;
}

static bool is_valid_path(const char *path)
{
    for (size_t depth = 1, length; depth <= MAX_QUEUE_DEPTH; path += length + 1, depth++) {
        if (!yunikorn_name_is_valid(path, length = strcspn(path, ".")))
            return false;
        if (!path[length])
            return true;
    }
    return false;
}

/* Returns the queue that the rule gives, if it is declared or the rule may create it; otherwise
 * NULL. */
static const char *apply_rule(struct batch_state *b, const struct placement_rule *rule,
                              const struct submission *submission)
{
    const char *source = source_of(b, rule, submission), *parent = "root";
    if (!source || !*source || !passes_filter(rule, submission))
        return NULL;
    bool is_full_name =
        rule->type != RULE_USER &&
        (!strncasecmp(source, "root.", 5) || (rule->type == RULE_FIXED && text_is(source, "root")));
    if (!is_full_name && rule->parent &&
        (!(parent = apply_rule(b, rule->parent, submission)) ||
         queue_status_of(b, parent) == QUEUE_LEAF))
        return NULL;
    struct text path = {0};
    if (!is_full_name)
        text_add(&path, "%s.", parent);
    for (; *source; source++)
        if (*source == '.' && !is_full_name && rule->type != RULE_FIXED)
            text_add(&path, "_dot_");
        else
            text_add(&path, "%c", tolower((unsigned char)*source));
    const char *name = text_finish(&path, b->kube->atoms);
    enum queue_status status = is_valid_path(name) ? queue_status_of(b, name) : QUEUE_IMPOSSIBLE;
    return status != QUEUE_IMPOSSIBLE && (rule->creates || is_declared(b, name)) ? name : NULL;
}

const char *yunikorn_choose_queue(struct batch_state *b, const struct submission *submission)
{
    EACH (i, b->config.placement_rules) {
        const char *name = apply_rule(b, b->config.placement_rules[i], submission);
        if (name && queue_status_of(b, name) != QUEUE_PARENT &&
            may_submit(b->config.root, name, submission))
            return name;
    }
    const char *last = atom_text(b->kube->atoms, "root.default");
    return is_declared(b, last) && queue_status_of(b, last) == QUEUE_LEAF &&
                   may_submit(b->config.root, last, submission)
               ? last
               : NULL;
}
