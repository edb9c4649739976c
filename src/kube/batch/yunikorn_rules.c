/* Placement rules and access lists: the first rule that gives a usable queue wins. */
#include "kube/batch/yunikorn.h"

#include "base/util/regex.h"
#include "kube/objects/annotations.h"

#include <ctype.h>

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

static bool passes_filter(const struct placement_rule *rule, const struct applicant *applicant)
{
    bool is_named = (!rule->users && !rule->groups) || is_listed(rule->users, applicant->user);
    EACH (i, applicant->groups)
        is_named |= is_listed(rule->groups, applicant->groups[i]);
    return is_named != rule->denies;
}

/* Whether `name` is in a list like "a,b", which ends at a space. */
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

static bool acl_admits(const char *acl, const struct applicant *applicant)
{
    const char *space = acl ? strchr(acl, ' ') : NULL;
    bool admits =
        (acl && is_in_acl_part(acl, applicant->user)) || (space && text_is(space + 1, "*"));
    for (size_t i = 0; space && i < list_count(applicant->groups); i++)
        admits |= is_in_acl_part(space + 1, applicant->groups[i]);
    return admits;
}

/* The child on the way to `name`, or NULL. */
static const struct declared_queue *step_toward(const struct declared_queue *queue,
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
    for (const struct declared_queue *child; (child = step_toward(root, name));)
        root = child;
    return root;
}

/* A queue also admits whomever one above it does. */
static bool may_submit(const struct declared_queue *queue, const char *name,
                       const struct applicant *applicant)
{
    for (; queue; queue = step_toward(queue, name))
        if (acl_admits(queue->submit_acl, applicant) || acl_admits(queue->admin_acl, applicant))
            return true;
    return false;
}

enum standing {
    MISSING,
    LEAF,
    PARENT,
    IMPOSSIBLE, /* it would be under a leaf */
};

static enum standing standing_of(struct batch_state *b, const char *name)
{
    const struct declared_queue *declared = yunikorn_nearest_declared(b->config.root, name);
    if (declared->name == name)
        return declared->is_parent ? PARENT : LEAF;
    const struct queue *made = map_get(&b->queues, name);
    if (!declared->is_parent)
        return IMPOSSIBLE;
    if (made && made->first_child)
        return made->first_child->is_job ? LEAF : PARENT;
    const char *above = atom_format(b->kube->atoms, "%.*s", (int)(strrchr(name, '.') - name), name);
    enum standing outer = standing_of(b, above);
    return outer == LEAF || outer == IMPOSSIBLE ? IMPOSSIBLE : MISSING;
}

static bool is_declared(const struct batch_state *b, const char *name)
{
    return yunikorn_nearest_declared(b->config.root, name)->name == name;
}

static const char *source_of(struct batch_state *b, const struct placement_rule *rule,
                             const struct applicant *applicant)
{
    const struct object *namespace =
        store_get(&b->kube->store, KIND_NAMESPACE, applicant->namespace);
    if (rule->name != RULE_TAG)
        return rule->name == RULE_PROVIDED ? applicant->queue
               : rule->name == RULE_USER   ? applicant->user
                                           : rule->value;
    if (text_is(rule->value, "namespace"))
        return applicant->namespace;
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

/* A queue that is declared or that the rule may create, or NULL. */
static const char *apply(struct batch_state *b, const struct placement_rule *rule,
                         const struct applicant *applicant)
{
    const char *source = source_of(b, rule, applicant), *parent = "root";
    if (!source || !*source || !passes_filter(rule, applicant))
        return NULL;
    bool is_whole =
        rule->name != RULE_USER &&
        (!strncasecmp(source, "root.", 5) || (rule->name == RULE_FIXED && text_is(source, "root")));
    if (!is_whole && rule->parent &&
        (!(parent = apply(b, rule->parent, applicant)) || standing_of(b, parent) == LEAF))
        return NULL;
    struct text path = {0};
    if (!is_whole)
        text_add(&path, "%s.", parent);
    for (; *source; source++)
        if (*source == '.' && !is_whole && rule->name != RULE_FIXED)
            text_add(&path, "_dot_");
        else
            text_add(&path, "%c", tolower((unsigned char)*source));
    const char *name = text_finish(&path, b->kube->atoms);
    enum standing standing = is_valid_path(name) ? standing_of(b, name) : IMPOSSIBLE;
    return standing != IMPOSSIBLE && (rule->creates || is_declared(b, name)) ? name : NULL;
}

const char *yunikorn_choose_queue(struct batch_state *b, const struct applicant *applicant)
{
    EACH (i, b->config.placement_rules) {
        const char *name = apply(b, b->config.placement_rules[i], applicant);
        if (name && standing_of(b, name) != PARENT && may_submit(b->config.root, name, applicant))
            return name;
    }
    const char *last = atom_text(b->kube->atoms, "root.default");
    return is_declared(b, last) && standing_of(b, last) == LEAF &&
                   may_submit(b->config.root, last, applicant)
               ? last
               : NULL;
}
