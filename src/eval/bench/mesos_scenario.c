/* Reads and checks a case of `bench mesos`. */
#include "eval/bench/mesos_scenario.h"

#include "lib/mesos/resources.h"

enum {
    MAX_INSTANCES = 1000000, /* limits the agents, and the pairs of a framework and a role */
    MAX_CYCLES = 1000000,
};

struct case_reader {
    struct reader *r;
    struct scenario *scenario;
    stow_allocator *validator; /* a scratch allocator, which checks roles and quotas */
    stow_error error;
};

const char *mesos_role(struct arena *arena, const char *pattern, size_t number)
{
    const char *mark = strstr(pattern, "{i}");
    return mark ? arena_format(arena, "%.*s%zu%s", (int)(mark - pattern), pattern, number, mark + 3)
                : pattern;
}

static void fail_on_error(struct case_reader *reader, const struct doc *at, stow_status status)
{
    must_have_memory(status != STOW_ENOMEM);
    if (status != STOW_OK)
        field_fail(reader->r, at, "%s", reader->error.message);
}

static resource_set read_resource_set(struct case_reader *reader, const struct doc *value)
{
    resource_set parsed = NULL;
    if (value)
        fail_on_error(reader, value,
                      resources_parse(reader->scenario->scratch, value_view(reader->r, value),
                                      value->key, &parsed, &reader->error));
    return parsed;
}

static size_t read_count(struct reader *r, const struct doc *doc, const char *key, int64_t fallback,
                         int64_t least, int64_t most)
{
    return (size_t)value_integer(r, doc_get(doc, key), fallback, least, most);
}

static const char *read_name(struct reader *r, const struct doc *list, const struct doc *item)
{
    const char *name = field_required_text(r, item, "name");
    for (const struct doc *other = list->first; other != item; other = other->next)
        if (text_is(doc_text(other, "name"), name))
            field_fail(r, item, "%s has the name %.80s twice", list->key, name);
    return name;
}

static size_t read_agents(struct case_reader *reader, const struct doc *doc,
                          struct mesos_scenario *out)
{
    struct reader *r = reader->r;
    size_t count = 0;
    struct agent_profile *next = out->agents =
        scenario_array(r, scenario_length(r, doc, "agents"), sizeof *next);
    EACH_ITEM (item, r, doc, "agents") {
        field_allow_only(r, item, "name instances resources used");
        *next = (struct agent_profile){
            read_name(r, doc_get(doc, "agents"), item), field_required_text(r, item, "resources"),
            field_text(r, item, "used"), read_count(r, item, "instances", 1, 0, MAX_INSTANCES)};
        resource_set total = read_resource_set(reader, doc_get(item, "resources"));
        if (!resources_contain(total, read_resource_set(reader, doc_get(item, "used"))))
            field_fail(r, doc_get(item, "used"), "more is used than the agent has");
        if (next->used && !out->framework_count)
            field_fail(r, doc_get(item, "used"), "there is no framework to use this");
        if ((count += next++->instances) > MAX_INSTANCES)
            field_fail(r, item, "there are more than 1,000,000 agents");
    }
    return count;
}

static const struct task_need *read_task(struct case_reader *reader, const struct doc *item)
{
    static const struct task_need default_task[] = {{"cpus", 1000}, {"mem", 100000}, {0}};
    const struct doc *value = doc_get(item, "task");
    resource_set task = read_resource_set(reader, value);
    struct task_need *needs = scenario_array(reader->r, list_count(task), sizeof *needs);
    EACH (i, task) {
        if (!resource_is_plain(task[i]) || !resource_is_scalar(task[i]))
            field_fail(reader->r, value, "a task takes only plain amounts, like cpus:1;mem:100");
        needs[i] = (struct task_need){task[i]->view.name, task[i]->quantity};
    }
    if (value && !task)
        field_fail(reader->r, value, "a task must take something");
    return task ? needs : default_task;
}

static void check_roles(struct case_reader *reader, const struct doc *item,
                        const struct framework_profile *profile)
{
    stow_subscription *roles = must_array(list_count(profile->roles), stow_subscription);
    EACH (i, profile->roles)
        roles[i].role = mesos_role(&reader->scenario->arena, profile->roles[i], 0);
    fail_on_error(
        reader, doc_get(item, "roles"),
        stow_framework_add(reader->validator,
                           &(stow_framework){sizeof(stow_framework), profile->name, roles},
                           &reader->error));
    for (size_t i = 0; roles[i].role && (profile->guarantees || profile->limits); i++)
        fail_on_error(reader, item,
                      stow_allocator_set_quota(reader->validator, roles[i].role,
                                               profile->guarantees, profile->limits,
                                               &reader->error));
    free(roles);
}

static void read_frameworks(struct case_reader *reader, const struct doc *doc,
                            struct mesos_scenario *out)
{
    struct reader *r = reader->r;
    size_t clients = 0;
    struct framework_profile *next = out->frameworks =
        scenario_array(r, scenario_length(r, doc, "frameworks"), sizeof *next);
    EACH_ITEM (item, r, doc, "frameworks") {
        field_allow_only(r, item,
                         "name roles guarantees limits weight task instances instances_per_role "
                         "max_tasks max_tasks_per_offer");
        next->name = read_name(r, doc_get(doc, "frameworks"), item);
        next->roles = field_texts(r, item, "roles");
        next->roles = next->roles ? next->roles : list_of_one(r->atoms, atom_text(r->atoms, "*"));
        next->guarantees = field_text(r, item, "guarantees");
        next->limits = field_text(r, item, "limits");
        next->weight = value_real(r, doc_get(item, "weight"), 0, 0.001, 65535);
        next->task = read_task(reader, item);
        next->instances = read_count(r, item, "instances", 1, 0, MAX_INSTANCES);
        next->instances_per_role = read_count(r, item, "instances_per_role", 1, 1, MAX_INSTANCES);
        next->max_tasks = read_count(r, item, "max_tasks", 100, 0, INT32_MAX);
        next->max_tasks_per_offer = read_count(r, item, "max_tasks_per_offer", 10, 1, INT32_MAX);
        check_roles(reader, item, next);
        if ((clients += next->instances * list_count(next->roles)) > MAX_INSTANCES)
            field_fail(r, item,
                       "counted once for each role, there are more than 1,000,000 frameworks");
        out->framework_count += next++->instances;
    }
}

static void read_published(struct reader *r, const struct doc *doc, size_t index,
                           struct mesos_scenario *out)
{
    EACH_ITEM (item, r, doc, "published") {
        field_allow_only(r, item, "case add_agents add_frameworks cycle empty_cycle");
        struct mesos_scenario other,
            *to = (size_t)field_count(r, item, "case", 0) == index ? out : &other;
        to->published.add_agents = value_real(r, doc_get(item, "add_agents"), 0, 0, 1e9);
        to->published.add_frameworks = value_real(r, doc_get(item, "add_frameworks"), 0, 0, 1e9);
        to->published.cycle = value_real(r, doc_get(item, "cycle"), 0, 0, 1e9);
        to->published.empty_cycle = value_real(r, doc_get(item, "empty_cycle"), 0, 0, 1e9);
    }
}

void mesos_scenario_read(struct reader *r, const struct doc *doc, struct bench_case *out)
{
    struct mesos_scenario *s = scenario_array(r, 0, sizeof *s);
    struct case_reader reader = {r, r->target};
    out->settings = s;
    field_allow_only(r, doc,
                     SCENARIO_CASE_KEYS
                     " role_sorter framework_sorter seed interval_seconds minimum agents "
                     "frameworks frameworks_first cycles answer refuse_seconds suppress_percent "
                     "suppress_when_done revive published");
    s->options.size = sizeof s->options;
    s->options.role_sorter =
        (stow_sorter)field_choice(r, doc, "role_sorter", "drf random hierarchical-drf", 0);
    s->options.framework_sorter =
        (stow_sorter)field_choice(r, doc, "framework_sorter", "drf random", 0);
    s->options.seed = (uint64_t)field_count(r, doc, "seed", 0);
    s->options.interval_ms =
        (int64_t)(1000 * value_real(r, doc_get(doc, "interval_seconds"), 1, 0.001, 86400) + 0.5);
    const struct doc *minimum = field_of_type(r, doc, "minimum", DOC_TEXT);
    s->options.minimum = minimum ? value_text(r, minimum) : NULL;
    s->options.offers_gpus_to_all = true;
    s->cycles = read_count(r, doc, "cycles", 100, 0, MAX_CYCLES);
    s->suppress_percent = read_count(r, doc, "suppress_percent", 0, 0, 100);
    s->answer = (enum mesos_answer)field_choice(r, doc, "answer", "launch decline keep", 0);
    s->refuse_ms =
        (int64_t)(1000 * value_real(r, doc_get(doc, "refuse_seconds"), 0, 0, INT32_MAX) + 0.5);
    s->frameworks_first = field_bool(r, doc, "frameworks_first");
    s->suppress_when_done = field_bool(r, doc, "suppress_when_done");
    s->revive = field_bool(r, doc, "revive");
    read_published(r, doc, out->index, s);
    fail_on_error(&reader, minimum,
                  stow_allocator_create(&reader.validator, &s->options, &reader.error));
    if (reader.validator && field_required(r, doc, "frameworks") &&
        field_required(r, doc, "agents")) {
        read_frameworks(&reader, doc, s);
        out->nodes = (unsigned)read_agents(&reader, doc, s);
    }
    stow_allocator_free(reader.validator);
}
