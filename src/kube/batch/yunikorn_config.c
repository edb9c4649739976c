/* Reads YuniKorn's queues.yaml. As in YuniKorn, an unknown field is an error. */
#include "base/util/regex.h"
#include "kube/batch/yunikorn.h"

#include <ctype.h>
#include <errno.h>

#define QUEUE_NAME_HINT "1 to 64 letters, digits and _:#/@-"

static const char built_in[] = "partitions:\n"
                               "- placementrules: [{name: tag, value: namespace, create: true}]\n"
                               "  queues: [{name: root, submitacl: '*'}]\n";

static const char *lowered(struct reader *r, const char *text)
{
    struct text lower = {0};
    for (; text && *text; text++)
        text_add(&lower, "%c", tolower((unsigned char)*text));
    return text_finish(&lower, r->atoms);
}

static const char *scalar_atom(struct reader *r, const struct doc *parent, const char *key)
{
    return atom_text(r->atoms, value_scalar(r, doc_get(parent, key)));
}

static const char *resource_name(struct reader *r, const struct doc *entry)
{
    return text_is(entry->key, "vcore") ? kube_of(r)->names.cpu : entry_key(r, entry);
}

/* Reads a YuniKorn quantity: digits and a suffix. Only vcore, which is stored in thousandths, may
 * have "m". */
static int64_t read_quantity(struct reader *r, const struct doc *entry, bool is_cpu)
{
    const char *scalar = value_scalar(r, entry), *text = scalar ? scalar : "";
    size_t digits = strspn(text, "0123456789");
    const char *suffix = digits ? text + digits + strspn(text + digits, " ") : "?";
    const char *letter = *suffix ? strchr("kMGTPE", text_is(suffix, "Ki") ? 'k' : *suffix) : NULL;
    bool is_milli = is_cpu && text_is(suffix, "m"), is_binary = letter && text_is(suffix + 1, "i");
    if (*suffix && !is_milli && !(letter && (is_binary ? *suffix != 'k' : !suffix[1]))) {
        field_fail(r, entry,
                   "%.80s \"%.80s\" is not a YuniKorn quantity; use a whole number like %s",
                   entry->key, text, is_cpu ? "2 or 1500m" : "2, 500M or 1536Mi");
        return 0;
    }
    errno = 0;
    wide value = (wide)strtoll(text, NULL, 10) * (is_cpu && !is_milli ? 1000 : 1);
    for (size_t steps = letter ? 6 - strlen(letter) + 1 : 0; steps && value <= INT64_MAX; steps--)
        value *= is_binary ? 1024 : 1000;
    if (errno || value > INT64_MAX)
        field_fail(r, entry, "%.80s \"%.80s\" is too large: it overflows 64 bits", entry->key,
                   text);
    return r->failed ? 0 : (int64_t)value;
}

static const struct amount *read_amounts(struct reader *r, const struct doc *parent,
                                         const char *key)
{
    struct amount_list list = {0};
    EACH_ENTRY (entry, r, parent, key) {
        const char *name = resource_name(r, entry);
        if (text_is(entry->key, "cpu"))
            field_fail(r, entry, "YuniKorn calls CPU \"vcore\", and would ignore \"cpu\"");
        must_push(&list,
                  (struct amount){config_resource(r, entry, name),
                                  read_quantity(r, entry, kube_counts_millis(kube_of(r), name))});
    }
    const struct amount *amounts = amounts_make(r->atoms, list.at, list.count);
    vec_free(&list);
    return amounts;
}

static void check_property(struct reader *r, const struct doc *entry, const char *value)
{
    static const char *const choices[][2] = {
        {"application.sort.policy", "fifo fair stateaware"},
        {"application.sort.priority", "enabled disabled"},
        {"priority.policy", "default fence"},
        {"preemption.policy", "default fence disabled"},
    };
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (text_is(entry->key, choices[i][0]) && !text_is_one_of(value, choices[i][1]))
            field_fail(r, entry, "%s \"%.80s\" is not one of: %s", entry->key, value,
                       choices[i][1]);
    if (text_is(entry->key, "priority.offset"))
        value_real(r, entry, 0, INT32_MIN, INT32_MAX);
    if (text_is(entry->key, "preemption.delay"))
        value_seconds(r, entry, 0);
}

label_list yunikorn_inherit(struct atoms *atoms, label_list own, label_list parents)
{
    if (!parents)
        return own;
    size_t begin = list_begin(atoms);
    list_add_all(atoms, own);
    EACH (i, parents) {
        const struct label *property = parents[i];
        bool is_not_inherited =
            text_begins(property->key, "priority.") ||
            (text_is(property->key, "preemption.policy") && !text_is(property->value, "disabled"));
        if (!is_not_inherited && !labels_value(own, property->key))
            list_add(atoms, property);
    }
    return list_end(atoms, begin);
}

/* Reads the fields that a queue and a child template have in common. */
static struct declared_queue read_settings(struct reader *r, const struct doc *doc)
{
    const struct doc *resources = field_map(r, doc, "resources");
    field_allow_only(r, resources, "guaranteed max");
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, doc, "properties") {
        const char *value = lowered(r, value_scalar(r, entry));
        check_property(r, entry, value);
        list_add(r->atoms, label_make(r->atoms, entry_key(r, entry), value));
    }
    return (struct declared_queue){.properties = list_end(r->atoms, begin),
                                   .max_resources = read_amounts(r, resources, "max"),
                                   .guaranteed = read_amounts(r, resources, "guaranteed"),
                                   .max_running = field_count(r, doc, "maxapplications", 0),
                                   .line = doc ? doc->line : 1};
}

static LIST(char) read_names(struct reader *r, const struct doc *parent, const char *key)
{
    size_t begin = list_begin(r->atoms);
    for (const struct doc *item = field_first(r, parent, key, DOC_LIST); item; item = item->next)
        if (value_scalar(r, item))
            list_add(r->atoms, atom_text(r->atoms, item->text));
    return list_end(r->atoms, begin);
}

static LIST(struct user_limit) read_limits(struct reader *r, const struct doc *doc)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, doc, "limits") {
        field_allow_only(r, item, "limit users groups maxresources maxapplications");
        list_add(r->atoms,
                 ATOM(r->atoms, struct user_limit, read_names(r, item, "users"),
                      read_names(r, item, "groups"), read_amounts(r, item, "maxresources"),
                      field_count(r, item, "maxapplications", 0), item->line));
    }
    return list_end(r->atoms, begin);
}

static const char *read_acl(struct reader *r, const struct doc *doc, const char *key)
{
    const char *acl = scalar_atom(r, doc, key), *space = acl ? strchr(acl, ' ') : NULL;
    const char *second = space ? strchr(space + 1, ' ') : NULL;
    if (second && second[strspn(second, " ")])
        field_fail(r, doc_get(doc, key),
                   "%s \"%.80s\" is not users, one space, and groups, like \"ann,bo admins\"", key,
                   acl);
    return acl;
}

static struct declared_queue read_queue_itself(struct reader *r, const struct doc *doc,
                                               const struct declared_queue *parent)
{
    field_allow_only(r, doc,
                     "name parent queues resources maxapplications properties submitacl adminacl "
                     "limits childtemplate");
    const struct doc *template = field_map(r, doc, "childtemplate");
    const char *name = lowered(r, value_scalar(r, field_required(r, doc, "name")));
    if (!yunikorn_name_is_valid(name, strlen(name)))
        field_fail(r, doc, "the queue's name \"%.80s\" is not " QUEUE_NAME_HINT, name);
    field_allow_only(r, template, "maxapplications properties resources");
    struct declared_queue queue = read_settings(r, doc),
                          template_settings = read_settings(r, template);
    queue.name = parent ? atom_format(r->atoms, "%s.%s", parent->name, name) : name;
    queue.properties =
        yunikorn_inherit(r->atoms, queue.properties, parent ? parent->properties : NULL);
    queue.child_template = template ? ATOM_OF(r->atoms, struct declared_queue, &template_settings)
                           : parent ? parent->child_template
                                    : NULL;
    queue.limits = read_limits(r, doc);
    queue.submit_acl = read_acl(r, doc, "submitacl");
    queue.admin_acl = read_acl(r, doc, "adminacl");
    queue.is_parent = !parent || field_bool(r, doc, "parent");
    return queue;
}

/* Reads the "queues" of `parent_doc` as the queue's children, and returns the queue as an atom. */
static const struct declared_queue *finish_queue(struct reader *r, struct declared_queue queue,
                                                 const struct doc *parent_doc, size_t depth)
{
    struct map names = {0};
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, parent_doc, "queues") {
        struct declared_queue child = read_queue_itself(r, item, &queue);
        if (must_slot(&names, child.name)->number++)
            field_fail(r, item, "two queues are named %.200s", child.name);
        if (depth + 1 >= MAX_QUEUE_DEPTH)
            field_fail(r, item, "queues are nested more than %d deep", MAX_QUEUE_DEPTH - 1);
        list_add(r->atoms, finish_queue(r, child, item, depth + 1));
    }
    map_free(&names);
    queue.children = list_end(r->atoms, begin);
    queue.is_parent |= queue.children != NULL;
    return ATOM_OF(r->atoms, struct declared_queue, &queue);
}

static const struct declared_queue *read_root(struct reader *r, const struct doc *partition)
{
    const struct doc *first = field_first(r, partition, "queues", DOC_LIST);
    bool has_root = first && !first->next && first->type == DOC_MAP &&
                    text_is(lowered(r, scalar_atom(r, first, "name")), "root");
    struct declared_queue root = {atom_text(r->atoms, "root"), .is_parent = true};
    if (has_root)
        root = read_queue_itself(r, first, NULL);
    if (root.max_resources || root.guaranteed)
        field_fail(r, first, "the root queue may set no resources; its maximum is the cluster");
    if (!root.limits)
        root.limits = read_limits(r, partition);
    return finish_queue(r, root, has_root ? first : partition, 0);
}

static LIST(char) read_filter_names(struct reader *r, const struct doc *filter, const char *key)
{
    LIST(char) names = read_names(r, filter, key);
    if (list_count(names) == 1 && yunikorn_is_pattern(names[0]) && regex_check(names[0]))
        field_fail(r, doc_get(filter, key), "\"%.80s\" is neither a name nor a regular expression",
                   names[0]);
    return names;
}

static const struct placement_rule *read_rule(struct reader *r, const struct doc *doc)
{
    static const char *const names[] = {"provided", "user", "fixed", "tag"};
    if (!doc)
        return NULL;
    const struct doc *filter = field_map(r, doc, "filter");
    field_allow_only(r, doc, "name create value parent filter");
    field_allow_only(r, filter, "type users groups");
    const char *name = lowered(r, field_required_text(r, doc, "name"));
    struct placement_rule rule = {
        lowered(r, scalar_atom(r, doc, "value")),
        read_rule(r, field_map(r, doc, "parent")),
        read_filter_names(r, filter, "users"),
        read_filter_names(r, filter, "groups"),
        .creates = field_bool(r, doc, "create"),
        .denies = field_choice(r, filter, "type", "allow deny", 0),
    };
    while (rule.type < RULE_TAG && !text_is(name, names[rule.type]))
        rule.type++;
    if (!text_is(name, names[rule.type]))
        field_fail(r, doc, "the rule \"%.80s\" is not one of: provided user fixed tag", name);
    else if (rule.type >= RULE_FIXED && !*rule.value)
        field_fail(r, doc, "a %s rule needs a value", name);
    return ATOM_OF(r->atoms, struct placement_rule, &rule);
}

/* Reads nodesortpolicy. YuniKorn's only score is how full a node is before the pod is added. */
static void read_node_order(struct reader *r, const struct doc *policy, struct profile_table *table)
{
    field_allow_only(r, policy, "type resourceweights");
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, policy, "resourceweights")
        list_add(r->atoms, ATOM(r->atoms, struct weighted_resource,
                                config_resource(r, entry, resource_name(r, entry)),
                                value_real(r, entry, 1, 0, 1e9)));
    const char *const defaults[] = {kube_of(r)->names.cpu, kube_of(r)->names.memory};
    for (size_t i = 0;
         !field_first(r, policy, "resourceweights", DOC_MAP) && i < COUNT_OF(defaults); i++)
        list_add(r->atoms, ATOM(r->atoms, struct weighted_resource,
                                config_resource(r, policy, defaults[i]), 1));
    LIST(struct weighted_resource) resources = list_end(r->atoms, begin);
    bool packs = field_choice(r, policy, "type", "fair binpacking", 0);
    EACH_OF (struct profile_row, row, table->rows, table->count)
        row->disabled = row->weight;
    table->rows[table->count++] = (struct profile_row){
        packs ? "binpacking" : "fair", &utilization_score_plugin, .weight = 1,
        .settings = ATOM(r->atoms, struct utilization_settings, resources, .prefers_free = !packs)};
}

static const struct doc *default_partition(struct reader *r, const struct doc *doc)
{
    const struct doc *found = NULL;
    field_allow_only(r, doc, "partitions checksum");
    EACH_ITEM (partition, r, doc, "partitions") {
        const char *name = lowered(r, scalar_atom(r, partition, "name"));
        field_allow_only(r, partition,
                         "name queues placementrules limits nodesortpolicy preemption "
                         "usergroupresolver statedumpfilepath");
        if (*name && !text_is(name, "default"))
            continue;
        if (found)
            field_fail(r, partition, "two partitions are named default");
        found = partition;
    }
    if (!found)
        field_fail(r, doc,
                   "no partition is named default, and Kubernetes nodes join only that partition");
    return found;
}

void yunikorn_config_read(struct reader *r, const struct doc *doc, struct batch_config *out)
{
    struct arena arena = {0};
    struct profile_table table;
    struct kube_profile profile = scheduler_config_default_profile(kube_of(r), &table);
    const struct doc *partition =
        default_partition(r, doc ? doc : doc_parse(&arena, built_in, strlen(built_in)));
    const struct doc *preemption = field_map(r, partition, "preemption");
    const struct doc *resolver = field_map(r, partition, "usergroupresolver");
    profile.claims = CLAIMS_NOT_IN_YUNIKORN;
    field_allow_only(r, preemption, "enabled quotapreemptionenabled");
    field_allow_only(r, resolver, "type");
    if (field_view(r, resolver, "type"))
        profile.unmodelled = atom_text(
            r->atoms, "the configuration has a usergroupresolver, which stowplan cannot query");
    if (field_bool(r, preemption, "quotapreemptionenabled"))
        profile.unmodelled = atom_text(
            r->atoms, "the configuration has quota preemption, which stowplan does not model");
    out->root = read_root(r, partition);
    if (!r->failed)
        yunikorn_check(r, out->root);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (rule, r, partition, "placementrules")
        list_add(r->atoms, read_rule(r, rule));
    out->placement_rules = list_end(r->atoms, begin);
    if (!out->placement_rules)
        out->placement_rules =
            list_of_one(r->atoms, ATOM(r->atoms, struct placement_rule, .type = RULE_PROVIDED));
    read_node_order(r, field_map(r, partition, "nodesortpolicy"), &table);
    out->policy = (struct queue_tree_policy){.preemption = PREEMPT_NOWHERE,
                                             .share_basis = SHARE_OF_GUARANTEE,
                                             .reclaims = switch_is_on(r, preemption, "enabled"),
                                             .reclaim_respects_priority = true,
                                             .budgets_are_hard = true,
                                             .overcommit = 1,
                                             .reserve_after = DEFAULT_RESERVE_SECONDS};
    batch_config_install(kube_of(r), profile, &table, &out->policy);
    arena_free(&arena);
}
