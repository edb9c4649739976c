/* Deployments. Only a job's newest one matters. */
#include "nomad/objects/read.h"

void nomad_read_deployment(struct reader *r, const struct doc *doc)
{
    struct nomad *nomad = nomad_of(r);
    struct roster *roster = nomad_roster(
        nomad, atom_format(r->atoms, "%s/%s", field_text_or(r, doc, "Namespace", "default"),
                           field_required_text(r, doc, "JobID")));
    const char *status = field_text_or(r, doc, "Status", "running");
    struct deployment own = {field_required_text(r, doc, "ID"),
                             .created = field_serial(r, doc, "CreateIndex"),
                             .modified = field_serial(r, doc, "ModifyIndex"),
                             .job_modified = field_serial(r, doc, "JobSpecModifyIndex")};
    own.status = text_is(status, "failed")                           ? DEPLOYMENT_FAILED
                 : text_among(status, "successful cancelled")        ? DEPLOYMENT_ENDED
                 : text_among(status, "paused pending initializing") ? DEPLOYMENT_PAUSED
                                                                     : DEPLOYMENT_RUNNING;
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (group, r, doc, "TaskGroups")
        if (field_count(r, group, "DesiredCanaries", 0) && !field_bool(r, group, "Promoted"))
            list_add(r->atoms, entry_key(r, group));
    own.unpromoted = list_end(r->atoms, begin);
    const struct deployment *known = roster->deployment;
    if (!known || own.created > known->created ||
        (own.created == known->created && own.modified >= known->modified))
        roster->deployment = memcpy(NOMAD_NEW(nomad, struct deployment), &own, sizeof own);
}
