/* Finds the changes that would let a pending task be placed. A fix is one or two changes to the
 * input, after which a run places the task and its replicas, and every other task that had a node
 * still has one. Unless the user passes `--assume order`, that is also true of every rerun. */
#ifndef WHATIF_QUESTIONS_FIXES_H
#define WHATIF_QUESTIONS_FIXES_H

#include "whatif/questions/size.h"

/* One thing to do, of several that make a change. */
struct change_step {
    const char *summary;
    const char *command; /* may be NULL */
};

/* One change of a fix, in the form in which it is printed. */
struct change_row {
    enum fix_kind kind;
    struct change_text text;
    bool has_value;
    int64_t value;    /* the new request, limit, priority or count */
    LIST(char) nodes; /* the nodes to uncordon */
    struct task_rows moves;
    LIST(char) cordoned;   /* during the moves */
    size_t moves_at_least; /* no fewer moves can make the room */
    VEC(struct change_step) steps;
    struct new_node_list added; /* the nodes to add, which point into `types` */
    struct node_type_list types;
};

struct fix {
    size_t count;
    struct change_row changes[2];
    struct plan_view view; /* the plan with the fix; `placed` lists only the targets */
    /* A fix that cuts a request by more than half is drastic, and is listed last. This is the size
     * of that cut, and 0 for any other fix. */
    int drastic_percent;
};

struct fixes {
    LIST(char) tasks;       /* the targets of the fixes; NULL if a run places them without a fix */
    VEC(struct fix) found;  /* the least disruptive first */
    size_t order_dependent; /* how many other fixes were dropped because they fail in some rerun */
};

/* Finds fixes for the task that `why` last explained. Call it before a run; it changes nothing. */
struct fixes fixes_find(struct simulation *sim);
void fixes_free(struct fixes *fixes);

#endif
