/* Implements checks.h. */
#include "cli/offline/checks.h"

#define AND_MORE "... and more; -o wide lists all\n"

enum {
    MAX_JOINED_BYTES = 2000 /* no more details are joined to a check that has this many */
};

static const void *key_of(const struct offline *offline, const char *group, const char *name)
{
    return atom_format(offline->atoms, "%s %s", group, name);
}

/* Returns what `print` prints, after the lines of `earlier`, which may be NULL. */
static const char *capture(const struct offline *offline, const char *earlier, check_printer *print,
                           const void *subject)
{
    char *printed = NULL;
    size_t length = 0;
    struct offline plain = *offline;
    plain.checks = NULL;
    plain.terminal = (struct terminal){must(open_memstream(&printed, &length)), REPORT_COLUMNS};
    print(&plain, subject);
    must_have_memory(fclose(plain.terminal.file) == 0);
    const char *all = atom_format(offline->atoms, "%s%s", earlier ? earlier : "",
                                  printed + strspn(printed, "\n"));
    free(printed);
    return all;
}

void checks_add(const struct offline *offline, struct check check, check_printer *print,
                const void *subject)
{
    struct checks *checks = offline->checks;
    if (!checks)
        return;
    check.group = atom_text(offline->atoms, check.group);
    check.name = atom_text(offline->atoms, check.name);
    size_t row =
        must_row(&checks->by_name, key_of(offline, check.group, check.name), &checks->list, check);
    struct check *kept = &checks->list.at[row];
    kept->manifest = kept->manifest ? kept->manifest : check.manifest;
    if (check.result > kept->result) {
        kept->result = check.result;
        kept->summary = check.summary;
    }
    if (!print || !checks->has_details || check.result == CHECK_PASSES)
        return;
    if (!kept->details || strlen(kept->details) < MAX_JOINED_BYTES)
        kept->details = capture(offline, kept->details, print, subject);
    else if (!text_ends(kept->details, AND_MORE))
        kept->details = atom_format(offline->atoms, "%s" AND_MORE, kept->details);
}

static void print_finding(const struct offline *offline, const void *subject)
{
    offline_say_finding(offline, 2, subject);
}

/* A finding goes to its workload's check if there is one. */
static void add_finding(const struct offline *offline, const struct finding *finding,
                        enum check_result result)
{
    const struct manifest *manifest = offline_manifest(offline, finding->object, NULL);
    const char *name = manifest ? manifest->object : finding->object;
    const char *group = offline->checks->plan_group;
    if (!group || !map_find(&offline->checks->by_name, MAP_KEY(key_of(offline, group, name))))
        group = "objects";
    checks_add(offline, (struct check){group, name, result, finding->reason, manifest},
               print_finding, finding);
}

void checks_add_notes(const struct offline *offline)
{
    const struct notes *notes = offline->notes;
    const struct finding *general = NULL;
    EACH_IN (i, &notes->rejected_objects)
        add_finding(offline, &notes->rejected_objects.at[i], CHECK_FAILS);
    EACH_OF (const struct finding, doubt, notes->doubts.at, notes->doubts.count) {
        add_finding(offline, doubt, CHECK_IS_IN_DOUBT);
        if (!general && !offline_manifest(offline, doubt->object, NULL))
            general = doubt;
    }
    /* A doubt that is not about one proposed object, such as a list that the dump lacks, may bear
     * on any workload. */
    EACH_OF (struct check, check, offline->checks->list.at, offline->checks->list.count) {
        if (!general || check->group != offline->checks->plan_group ||
            check->result != CHECK_PASSES)
            continue;
        check->result = CHECK_IS_IN_DOUBT;
        check->summary = atom_format(offline->atoms, "%s, apart from the doubt about: %s",
                                     check->summary, general->object);
    }
}

void checks_free(struct checks *checks)
{
    vec_free(&checks->list);
    map_free(&checks->by_name);
}
