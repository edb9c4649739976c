/* The parts that every answer has, whichever the question and the frontend: the verdict, the reason
 * that a task was not placed, and the notes, which list doubts, rejected objects and assumptions.
 * All texts are atoms.
 *
 * view.h and workload_view.h hold whole answers in the form in which they are printed. */
#ifndef WHATIF_ANSWER_ANSWER_H
#define WHATIF_ANSWER_ANSWER_H

#include "base/util/transfer.h"

/* The values are the program's exit statuses. */
enum verdict {
    VERDICT_YES = 0,
    VERDICT_NO = 1,
    VERDICT_UNKNOWN = 3,
};

/* Why a task was not placed. */
struct refusal {
    const char *message; /* in the words of the orchestrator's own scheduler */
    LIST(char) hints;    /* details, such as the amounts that are lacking */
    const char *cause;   /* the main reason in a few words; NULL if the message is that short */
};

static inline const char *refusal_cause(struct refusal refusal)
{
    return refusal.cause ? refusal.cause : refusal.message;
}

void refusal_transfer(struct transfer *t, struct refusal *refusal);

/* The kinds of doubt that a user can accept with `--assume`, in the order of ASSUMPTION_NAMES. Each
 * comment says what is then taken to be true. */
enum assumption {
    NOT_ASSUMABLE,
    ASSUME_ORDER,      /* the scheduler takes the tasks in an order that works */
    ASSUME_SCHEDULER,  /* an unknown scheduler decides as the simulated one does */
    ASSUME_STOWPLAN,   /* stowplan is the scheduler, with its improvements */
    ASSUME_GATES,      /* scheduling gates are removed */
    ASSUME_WEBHOOKS,   /* a webhook changes nothing if no existing pod shows its effect */
    ASSUME_NAMESPACE,  /* a missing namespace is created first, with no policies */
    ASSUME_OWNERS,     /* an unknown controller replaces its pods with copies */
    ASSUME_UNLISTED,   /* objects that are missing from the input do not exist */
    ASSUME_READY,      /* a task that a controller waits for becomes ready */
    ASSUME_RESUMED,    /* workloads that are paused, suspended or updated by hand go ahead */
    ASSUME_VOLUMES,    /* a volume is provisioned or attached where its pod can use it */
    ASSUME_FINALIZERS, /* a task's finalizers are removed in time */
    ASSUME_RECREATED,  /* an object is deleted and recreated if an immutable field changes */
    ASSUME_ADD_ONS,    /* an add-on that is not modelled admits its tasks unchanged */
    ASSUME_ARGO_CD,    /* Argo CD deploys the proposal */
    ASSUME_HELM,       /* Helm deploys the proposal, which holds whole releases */
    ASSUME_PARTIAL,    /* the proposal is only a part of a release, so Helm deletes nothing */
    ASSUME_EXISTING,   /* the last version of a release has left what a hook needs */
    ASSUME_RACKS,      /* a new node can join the network domain of the node that it copies */
    ASSUME_SCALE_UP,   /* an autoscaler adds nodes despite what may keep it from that */
    ASSUMPTION_COUNT
};

#define ASSUMPTION_NAMES                                                                           \
    "order scheduler stowplan gates webhooks namespace owners unlisted ready resumed volumes "     \
    "finalizers recreated add-ons argo-cd helm partial existing racks scale-up"

/* Returns the assumption with this name, or NOT_ASSUMABLE if there is none. */
enum assumption assumption_find(const char *name);
/* Returns the assumption's name as an atom, or NULL for NOT_ASSUMABLE. */
const char *assumption_name(struct atoms *atoms, enum assumption assumption);

/* A note about one object: a doubt, or why the API server would refuse the object. */
struct finding {
    const char *object, *reason;
    int64_t assumption; /* the enum assumption that would accept the doubt */
};
ATOM_LAYOUT(struct finding, LINKS(object, reason), NUMBERS(assumption));

struct findings {
    struct finding *at;
    size_t count, capacity;
};

/* The doubts, rejected objects and assumptions of an answer. A zeroed struct is empty. A doubt or
 * an assumption is recorded once, however often it is noted.
 *
 * A fact that the input settles needs no note. A fact that the input leaves open is a doubt, and
 * makes the answer "cannot tell" unless the user has accepted its kind. `assumed` lists only the
 * accepted doubts, and things that are taken to be absent because the input shows no sign of
 * them. */
struct notes {
    struct findings doubts;           /* printed under the JSON key "unknown" */
    struct findings rejected_objects; /* proposed objects that the API server would reject */
    VEC(const char *) assumed;
    /* The set of the doubts and assumptions so far, to keep out duplicates. */
    struct map noted;
    size_t times_doubted; /* how many times a doubt was raised, including repeats */
    uint64_t accepted;    /* a bit set of enum assumption */
};

/* Returns whether the user has accepted this kind of doubt. */
static inline bool notes_is_accepted(const struct notes *notes, enum assumption assumption)
{
    return notes->accepted >> assumption & 1;
}

/* Returns the text under which an accepted doubt is listed in `assumed`. */
const char *notes_accepted_text(struct atoms *atoms, enum assumption assumption, const char *object,
                                const char *reason);
/* Records a doubt and returns true. If the user has accepted its kind, records it as an assumption
 * instead, and returns false. */
bool notes_doubt(struct notes *notes, struct atoms *atoms, enum assumption assumption,
                 const char *object, const char *reason);
/* Calls notes_doubt() for a plan that fails in some rerun. */
bool notes_doubt_order(struct notes *notes, struct atoms *atoms);

/* Records a doubt that the user cannot accept. */
static inline void notes_doubt_unassumable(struct notes *notes, struct atoms *atoms,
                                           const char *object, const char *reason)
{
    notes_doubt(notes, atoms, NOT_ASSUMABLE, object, reason);
}

/* Records that the API server would reject a proposed object, which makes the answer a no. */
void notes_reject_object(struct notes *notes, const char *object, const char *reason);
/* Records an assumption. It does nothing if `text` is NULL. */
void notes_assume(struct notes *notes, const char *text);

/* A point in time that the notes can be rewound to. */
struct notes_mark {
    size_t doubts, assumed, rejected_objects, times_doubted;
};

static inline struct notes_mark notes_mark(const struct notes *notes)
{
    return (struct notes_mark){notes->doubts.count, notes->assumed.count,
                               notes->rejected_objects.count, notes->times_doubted};
}

/* Removes the doubts and assumptions that were recorded after the mark. It leaves
 * `rejected_objects` and `times_doubted` as they are. */
void notes_rewind(struct notes *notes, struct atoms *atoms, struct notes_mark mark);
/* Removes everything that was recorded after the mark. */
void notes_discard(struct notes *notes, struct atoms *atoms, struct notes_mark mark);
/* Does the same, and returns what it removes for notes_merge(). */
struct notes notes_take(struct notes *notes, struct atoms *atoms, struct notes_mark mark);
/* Records what notes_take() returned. */
void notes_merge(struct notes *notes, struct atoms *atoms, const struct notes *taken);
/* Transfers what notes_take() returned. */
void notes_transfer(struct transfer *t, struct notes *taken);
void notes_free(struct notes *notes);

/* Decides a verdict. A definite no outranks a doubt. view_mark_order_dependent() may later turn a
 * yes into "cannot tell". */
static inline enum verdict verdict_decide(bool is_no, bool is_doubted)
{
    return is_no ? VERDICT_NO : is_doubted ? VERDICT_UNKNOWN : VERDICT_YES;
}

/* Returns the verdict of a whole answer, given whether anything failed. */
static inline enum verdict notes_verdict(const struct notes *notes, bool is_no)
{
    return verdict_decide(is_no || notes->rejected_objects.count, notes->doubts.count);
}

#endif
