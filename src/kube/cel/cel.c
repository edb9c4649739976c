/* Implements cel.h, by running the passes of tree.h in order. */
#include "kube/cel/device.h"
#include "kube/cel/tree.h"

enum {
    MAX_BYTES = 10 * 1024
}; /* CELSelectorExpressionMaxLength */

struct cel_program {
    struct cel_tree tree;
    struct cel_device_maps maps;
    struct cel_run run;
};

struct cel_program *cel_compile(const char *expression, stow_error *err)
{
    size_t length = strlen(expression);
    if (length > MAX_BYTES) {
        error_set(err, STOW_EINVAL, "1:1: the expression has %zu bytes, and the limit is %d",
                  length, MAX_BYTES);
        return NULL;
    }
    struct cel_program *program = must_new(struct cel_program);
    struct cel_tree *tree = &program->tree;
    tree->text = must_copy(&tree->constants.arena, expression, length);
    cel_parse(tree);
    if (!cel_stopped(tree))
        cel_check(tree);
    if (tree->refusal) {
        error_set(err, STOW_EINVAL, "%s", tree->refusal);
        cel_free(program);
        return NULL;
    }
    if (!tree->doubt && cel_cost_bound(tree) > CEL_MAX_COST)
        tree->doubt = "its estimated cost may be over the limit";
    program->maps = (struct cel_device_maps){cel_may_read(program, "attributes"),
                                             cel_may_read(program, "capacity")};
    return program;
}

void cel_free(struct cel_program *program)
{
    if (!program)
        return;
    vec_free(&program->tree.names);
    arena_free(&program->tree.constants.arena);
    arena_free(&program->run.arena);
    free(program);
}

struct cel_result cel_evaluate(struct cel_program *program, const struct cel_device *device)
{
    if (program->tree.unsupported)
        return (struct cel_result){CEL_UNSUPPORTED, program->tree.unsupported};
    struct cel_run *run = &program->run;
    arena_reset(&run->arena);
    *run = (struct cel_run){run->arena};
    struct cel_value value =
        cel_evaluate_tree(run, program->tree.root, cel_device_value(run, device, program->maps));
    if (run->unsupported)
        return (struct cel_result){CEL_UNSUPPORTED, run->unsupported};
    if (value.kind == KIND_BOOL)
        return (struct cel_result){value.number ? CEL_TRUE : CEL_FALSE};
    if (value.kind == KIND_ERROR)
        return (struct cel_result){CEL_ERROR, value.text};
    return (struct cel_result){
        CEL_ERROR, arena_format(&run->arena, "CEL result of type %s could not be converted to bool",
                                cel_kind_name(value.kind))};
}

const char *cel_why_maybe_refused(const struct cel_program *program)
{
    return program->tree.doubt;
}

bool cel_needs_consumable_capacity(const struct cel_program *program)
{
    return program->tree.names_multiple_allocations;
}

bool cel_may_read(const struct cel_program *program, const char *name)
{
    const char *slash = strchr(name, '/');
    EACH_IN (i, &program->tree.names)
        if (text_is(program->tree.names.at[i], slash ? slash + 1 : name))
            return true;
    return program->tree.reads_any_name;
}
