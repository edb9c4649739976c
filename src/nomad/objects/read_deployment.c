/* Reads deployments, and keeps only the newest of each job. */
#include "nomad/objects/read.h"

void nomad_read_deployment(struct reader *r, const struct doc *doc)
{
    struct nomad *nomad = nomad_of(r);
    struct job_record *record = nomad_job_record(
        nomad, atom_format(r->atoms, "%s/%s", field_text_or(r, doc, "Namespace", "default"),
                           field_required_text(r, doc, "JobID")));
    const char *status = field_text_or(r, doc, "Status", "running");
    struct deployment own = {field_required_text(r, doc, "ID"),
                             .create_index = field_serial(r, doc, "CreateIndex"),
                             .modify_index = field_serial(r, doc, "ModifyIndex"),
                             .job_modify_index = field_serial(r, doc, "JobSpecModifyIndex")};
    own.status = text_is(status, "failed")                               ? DEPLOYMENT_FAILED
                 : text_is_one_of(status, "successful cancelled")        ? DEPLOYMENT_ENDED
                 : text_is_one_of(status, "paused pending initializing") ? DEPLOYMENT_PAUSED
                                                                         : DEPLOYMENT_RUNNING;
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (group, r, doc, "TaskGroups")
        if (field_count(r, group, "DesiredCanaries", 0) && !field_bool(r, group, "Promoted"))
            list_add(r->atoms, entry_key(r, group));
    own.unpromoted = list_end(r->atoms, begin);
    const struct deployment *known = record->deployment;
    if (!known || own.create_index > known->create_index ||
        (own.create_index == known->create_index && own.modify_index >= known->modify_index))
        record->deployment = memcpy(NOMAD_NEW(nomad, struct deployment), &own, sizeof own);
}
