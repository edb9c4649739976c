/* Validates a proposed task group as the server would. The readers make the checks that concern a
 * single field. */
#include "nomad/objects/read.h"

#include <inttypes.h>

static void check_task(struct reader *r, const struct doc *group_doc, const struct doc *task,
                       const struct nomad_group *group)
{
    const char *name = field_required_text(r, task, "Name");
    const struct doc *resources = field_map(r, task, "Resources"),
                     *logs = field_map(r, task, "LogConfig");
    int64_t memory_max =
        value_integer(r, field_get(r, resources, "MemoryMaxMB"), 0, -1, MAX_NOMAD_AMOUNT);
    if (memory_max > 0 && memory_max < field_amount(r, resources, "MemoryMB", 300))
        field_fail(r, resources, "the task \"%.80s\" has a MemoryMaxMB below its MemoryMB", name);
    int64_t log_size =
        field_count(r, logs, "MaxFiles", 10) * field_count(r, logs, "MaxFileSizeMB", 10);
    if (log_size >= group->size.disk)
        field_fail(r, task,
                   "the logs of the task \"%.80s\" take %" PRId64
                   " MB, which its ephemeral disk must exceed",
                   name, log_size);
    EACH_ITEM (mount, r, task, "VolumeMounts")
        if (!doc_get(field_map(r, group_doc, "Volumes"), field_required_text(r, mount, "Volume")))
            field_fail(r, mount, "the task \"%.80s\" mounts a volume that its group lacks", name);
    size_t tasks_with_name = 0;
    EACH (i, group->tasks)
        tasks_with_name += group->tasks[i]->name == name;
    if (tasks_with_name > 1)
        field_fail(r, task, "the group has two tasks named \"%.80s\"", name);
}

void check_group(struct reader *r, const struct doc *doc, const struct nomad_group *group)
{
    const struct doc *scaling = field_map(r, doc, "Scaling");
    if (!group->tasks)
        field_fail(r, doc, "the group \"%.80s\" has no Tasks", group->name);
    EACH_ITEM (task, r, doc, "Tasks")
        check_task(r, doc, task, group);
    if (group->count < field_count(r, scaling, "Min", 0) ||
        group->count > field_count(r, scaling, "Max", INT32_MAX))
        field_fail(r, scaling, "the count of the group \"%.80s\" is outside its scaling bounds",
                   group->name);
    size_t leaders = 0;
    EACH_ITEM (task, r, doc, "Tasks")
        leaders += field_bool(r, task, "Leader");
    if (leaders > 1)
        field_fail(r, doc, "the group \"%.80s\" has more than one leader task", group->name);
    if (!job_is_system(group->job))
        return;
    if (group->volumes_per_alloc)
        field_fail(r, doc, "a system job cannot have a per_alloc volume");
    if (group->affinities || group->spreads)
        field_fail(r, doc, "a system job cannot have %s",
                   group->spreads ? "a spread" : "an affinity");
    if (group->count > 1)
        field_fail(r, doc, "the group \"%.80s\" of a system job has a count above 1", group->name);
}
