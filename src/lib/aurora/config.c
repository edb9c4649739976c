/* Checks a task's configuration, and turns it into a spec for the engine. */
#include "lib/aurora/state.h"

#include <string.h>

/* Returns whether this is a valid "dedicated" constraint for a job in the role. */
static bool is_dedicated_to(const stow_aurora_constraint *c, const char *role)
{
    if (!c->values || !c->values[0] || c->values[1] || c->negated)
        return false;
    size_t length = strcspn(c->values[0], "/");
    return (length == 1 && c->values[0][0] == '*') ||
           (length == strlen(role) && memcmp(c->values[0], role, length) == 0);
}

static stow_status check(const stow_aurora_config *config, int64_t *needs, stow_error *err)
{
    if (config->size != sizeof *config || !config->role || !config->environment || !config->name ||
        config->tier > STOW_AURORA_TIER_REVOCABLE)
        return error_set(err, STOW_EINVAL,
                         "a task needs a role, an environment, a name, a known tier, and "
                         "sizeof(stow_aurora_config) as its size");
    if (!aurora_read_resources(&config->resources, needs))
        return error_set(err, STOW_EINVAL,
                         "the job %.200s has an amount that is not from 0 to 2^40", config->name);
    for (const stow_aurora_constraint *c = config->constraints; c && c->attribute; c++) {
        if (c->values ? !*c->values || c->limit : c->negated)
            return error_set(err, STOW_EINVAL,
                             "the job %.200s: the constraint on %.200s needs either some values, "
                             "which may be negated, or a limit",
                             config->name, c->attribute);
        if (strcmp(c->attribute, "dedicated") == 0 && !is_dedicated_to(c, config->role))
            return error_set(err, STOW_EINVAL,
                             "the job %.200s: a dedicated constraint takes one value, of the role "
                             "%.200s or of \"*\"",
                             config->name, config->role);
    }
    return STOW_OK;
}

static void make_revocable(int64_t *needs, enum dimension from, enum dimension to)
{
    needs[to] = needs[from];
    needs[from] = 0;
}

static void read_constraints(struct atoms *atoms, const stow_aurora_constraint *list,
                             struct aurora_config *out)
{
    size_t begin = list_begin(atoms);
    for (const stow_aurora_constraint *c = list; c && c->attribute; c++) {
        size_t values = list_begin(atoms);
        for (const char *const *value = c->values; value && *value; value++)
            list_add(atoms, atom_text(atoms, *value));
        if (c->values)
            list_add(atoms,
                     require_values(atoms, atom_text(atoms, c->attribute),
                                    c->negated ? TEST_NOT_IN : TEST_IN, list_end(atoms, values)));
    }
    out->values = list_end(atoms, begin);
    for (const stow_aurora_constraint *c = list; c && c->attribute; c++)
        if (!c->values)
            list_add(atoms,
                     ATOM(atoms, struct aurora_limit, atom_text(atoms, c->attribute), c->limit));
    out->limits = list_end(atoms, begin);
}

stow_status aurora_read_config(stow_aurora *a, const stow_aurora_config *config,
                               const struct aurora_config **out, stow_error *err)
{
    struct atoms *atoms = a->atoms;
    struct aurora_config own = {0};
    int64_t overhead[DIMENSION_COUNT] = {0};
    TRY(check(config, own.needs, err));
    aurora_read_resources(&a->options.overhead, overhead);
    for (size_t i = 0; i < DIMENSION_COUNT; i++)
        own.needs[i] += overhead[i];
    if (config->tier == STOW_AURORA_TIER_REVOCABLE)
        make_revocable(own.needs, DIMENSION_CPU, DIMENSION_REVOCABLE_CPU);
    if (config->tier == STOW_AURORA_TIER_REVOCABLE && a->options.has_revocable_ram)
        make_revocable(own.needs, DIMENSION_RAM, DIMENSION_REVOCABLE_RAM);
    own.tier = config->tier;
    own.priority = config->priority;
    own.role = atom_text(atoms, config->role);
    const char *key[] = {own.role, atom_text(atoms, config->environment),
                         atom_text(atoms, config->name)};
    own.job = atom_array(atoms, key, COUNT_OF(key));
    read_constraints(atoms, config->constraints, &own);
    *out = ATOM_OF(atoms, struct aurora_config, &own);
    return atoms->failed ? STOW_ENOMEM : STOW_OK;
}

static void add_condition(struct atoms *atoms, const struct requirement *requirement,
                          const char *attribute, stow_aurora_veto_type type)
{
    list_add(atoms,
             ATOM(atoms, struct node_constraint, matcher_of(atoms, requirement), attribute, type));
}

stow_status aurora_make_spec(stow_aurora *a, struct aurora_group *group)
{
    struct atoms *atoms = a->atoms;
    const struct aurora_config *config = group->config;
    const void *clauses[AURORA_CLAUSE_COUNT] = {[AURORA_CONFIG] = config};
    bool is_dedicated = false;
    size_t begin = list_begin(atoms);
    EACH (i, config->values) {
        add_condition(atoms, config->values[i], config->values[i]->key,
                      STOW_AURORA_VETO_CONSTRAINT);
        is_dedicated |= config->values[i]->key == a->dedicated;
    }
    clauses[AURORA_VALUES] = list_end(atoms, begin);
    if (!is_dedicated)
        add_condition(atoms, require_test(atoms, a->dedicated, TEST_NOT_ANY, NULL, NULL),
                      a->dedicated, STOW_AURORA_VETO_DEDICATED);
    clauses[AURORA_DEDICATION] = list_end(atoms, begin);
    struct spec spec = {a->profile, .clauses = atom_array(atoms, clauses, AURORA_CLAUSE_COUNT),
                        .priority = config->priority};
    group->spec = ATOM_OF(atoms, struct spec, &spec);
    group->labels = list_of_one(atoms, label_make(atoms, a->job_key, config->job));
    return atoms->failed ? STOW_ENOMEM : STOW_OK;
}
