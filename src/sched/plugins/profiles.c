/* Turns a table of plugins into a profile. */
#include "sched/plugins/profiles.h"

struct profile_row *profile_row_of(struct profile_table *table, const struct plugin *plugin)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].plugin == plugin)
            return &table->rows[i];
    return NULL;
}

const struct profile *profile_make(struct atoms *atoms, const struct profile_table *table)
{
    size_t begin = list_begin(atoms);
    EACH_OF (const struct profile_row, row, table->rows, table->count)
        if (!row->disabled)
            list_add(atoms,
                     ATOM(atoms, struct plugin_config, atom_text(atoms, row->name), row->settings,
                          row->plugin, row->clause, row->reason, row->weight));
    LIST(struct plugin_config) plugins = list_end(atoms, begin);
    return ATOM(atoms, struct profile, plugins, table->eviction, table->averages_scores);
}
