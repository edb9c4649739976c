/* What would let a waiting task in? A fix is one change to the input, or two, after which a play
 * places the task and its like, and strands nothing that had a node. Without `--assume order`, so
 * does every rerun. */
#ifndef WHATIF_QUESTIONS_FIXES_H
#define WHATIF_QUESTIONS_FIXES_H

#include "whatif/questions/size.h"

struct change_row {
    enum fix_kind kind;
    struct change_text text;
    bool has_value;
    int64_t value;    /* of a request, a limit or a priority */
    LIST(char) nodes; /* to uncordon */
    struct task_rows moves;
    struct new_node_list added; /* they point into `types` */
    struct node_type_list types;
};

struct fix {
    size_t count;
    struct change_row changes[2];
    struct plan_view view; /* only the subjects are under `placed` */
    bool is_drastic;
};

struct fixes {
    LIST(char) tasks;       /* the subjects; NULL if a play places them as things are */
    VEC(struct fix) found;  /* the least disruptive first */
    size_t order_dependent; /* how many more were found, and left out since a rerun breaks them */
};

/* For the task that the dialect was last asked `why` of, before a play. It changes nothing. */
struct fixes fixes_find(struct simulation *sim);
void fixes_free(struct fixes *fixes);

#endif
