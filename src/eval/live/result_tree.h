/* What a race reports, in the forms of perf-tools: its tree of results, boxed tables, and files. */
#ifndef EVAL_LIVE_RESULT_TREE_H
#define EVAL_LIVE_RESULT_TREE_H

#include "base/output/chart.h"
#include "base/output/table.h"
#include "eval/live/live_bench.h"

struct tree {
    struct live_bench_report *report;
    VEC(struct branch) branches;
    struct arena arena;
    stow_error trouble; /* of the first file that could not be written */
};

struct branch {
    int depth; /* a scenario is at 0 */
    const char *name, *description;
    bool failed;
};

/* Both are copied, and `description` may be NULL. */
void tree_add(struct tree *tree, int depth, const char *name, const char *description);
/* It fails those above it too. */
void tree_fail(struct tree *tree, int depth, const char *name, const char *why);
/* Each writes a file, and adds a branch that gives its path. */
void tree_add_text(struct tree *tree, int depth, const char *name, const char *file,
                   const struct text *content);
void tree_add_chart(struct tree *tree, int depth, const char *name, const char *file,
                    const struct chart *chart);
/* Puts some text in the report, ahead of the tree. */
void tree_show(struct tree *tree, const char *text);
/* Adds the tree to the report, and frees it. */
void tree_finish(struct tree *tree);

/* Adds it to `out` under its title, and frees it. */
void box_table(struct text *out, const char *title, struct text_table table);

#endif
