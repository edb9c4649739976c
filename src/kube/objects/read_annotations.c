/* Reads the annotations that are kept: those of annotations.h, and opt-ins to webhooks. */
#include "kube/objects/annotations.h"
#include "kube/objects/opt_in.h"
#include "kube/objects/read.h"

label_list read_listed_annotations(struct reader *r, const struct doc *metadata,
                                   const struct doc_filter *kept, size_t count, bool keeps_empty)
{
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, metadata, "annotations")
        for (size_t i = 0; i < count; i++)
            if (entry->key_length == kept[i].key_length && text_is(entry->key, kept[i].key) &&
                (value_view(r, entry) || (keeps_empty && entry->type == DOC_TEXT)))
                list_add(r->atoms, label_make(r->atoms, entry_key(r, entry), value_text(r, entry)));
    return list_end(r->atoms, begin);
}

label_list read_annotations(struct reader *r, const struct doc *metadata)
{
    static const struct doc_filter kept[] = {
        EACH_BATCH_ANNOTATION(KEEP), EACH_RELEASE_ANNOTATION(KEEP), EACH_OPT_OUT_ANNOTATION(KEEP),
        EACH_CARD_ASSIGNMENT_ANNOTATION(KEEP)};
    return read_listed_annotations(r, metadata, kept, COUNT_OF(kept), false);
}

label_list read_opt_ins(struct reader *r, const struct doc *metadata)
{
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, metadata, "annotations")
        if (entry->type == DOC_TEXT && opt_in_may_be(entry->key, entry->text))
            list_add(r->atoms, label_make(r->atoms, entry_key(r, entry), value_text(r, entry)));
    return list_end(r->atoms, begin);
}
