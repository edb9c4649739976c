/* Runs the saved fuzz inputs as a test. The argument is the corpus folder, which has a subfolder of
 * inputs for each target. */
#include "base/util/text.h"
#include "targets.h"

#include <assert.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>

static void replay(const FTSENT *entry)
{
    size_t length = (size_t)entry->fts_statp->st_size;
    char *bytes = must_array(length, char);
    FILE *file = must(fopen(entry->fts_accpath, "rb"));
    size_t count = fread(bytes, 1, length, file);
    assert(count == length);
    (void)fclose(file);
    (void)fprintf(stderr, "%s\n", entry->fts_path);
    fuzz_run(fuzz_target_named(entry->fts_parent->fts_name), bytes, length);
    free(bytes);
}

int main(int argc, char **argv)
{
    assert(argc == 2);
    FTS *walk = must(fts_open(argv + 1, FTS_LOGICAL, NULL));
    size_t count = 0;
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F)
            replay(entry);
        count += entry->fts_info == FTS_F;
    }
    fts_close(walk);
    return count ? 0 : 1;
}
