/* The report of a live benchmark, in the format of perf-tools: an indented tree of steps that
 * succeeded or failed, boxed tables, and files. */
#ifndef EVAL_LIVE_RESULT_TREE_H
#define EVAL_LIVE_RESULT_TREE_H

#include "base/output/chart.h"
#include "base/output/table.h"
#include "eval/live/live_bench.h"

struct result_tree {
    struct live_bench_report *report;
    VEC(struct result_entry) entries;
    struct arena arena;
    stow_error error; /* set if a file could not be written */
};

struct result_entry {
    int depth; /* 0 for a scenario, 1 for a case, and so on */
    const char *name, *description;
    bool failed;
};

/* Adds a step that succeeded. The strings are copied, and `description` may be NULL. */
void result_tree_add(struct result_tree *tree, int depth, const char *name,
                     const char *description);
/* Adds a step that failed, and marks its ancestors as failed too. */
void result_tree_fail(struct result_tree *tree, int depth, const char *name, const char *why);
/* Each writes a file, and adds a step that gives the file's path. */
void result_tree_add_text(struct result_tree *tree, int depth, const char *name, const char *file,
                          const struct text *content);
void result_tree_add_chart(struct result_tree *tree, int depth, const char *name, const char *file,
                           const struct chart *chart);
/* Adds text to the report, ahead of the tree. */
void result_tree_print(struct result_tree *tree, const char *text);
/* Adds the tree to the report, and frees the tree. */
void result_tree_finish(struct result_tree *tree);

/* Appends the title and the table, with borders, to `out`, and frees the table. */
void box_table(struct text *out, const char *title, struct text_table table);

#endif
