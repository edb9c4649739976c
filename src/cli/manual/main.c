/* Writes every manual page and completion script into the folder that it is given. */
#include "base/output/folder.h"
#include "cli/manual/manual.h"

static stow_status save(const char *folder, const char *name, struct text *content, stow_error *err)
{
    stow_status status = folder_save(folder, name, content, err);
    vec_free(content);
    return status;
}

static stow_status save_all(const char *folder, stow_error *err)
{
    static const struct {
        const char *name;
        void (*write)(struct text *out);
    } shells[] = {{"stowplan.bash", complete_bash},
                  {"_stowplan", complete_zsh},
                  {"stowplan.fish", complete_fish}};
    struct text text = {0};
    for (size_t i = 0; i < COUNT_OF(shells); i++) {
        shells[i].write(&text);
        TRY(save(folder, shells[i].name, &text, err));
    }
    for (size_t i = 0; commands[i]; i++) {
        char name[64];
        (void)snprintf(name, sizeof name, "stowplan-%s.1", commands[i]->name);
        manual_page(&text, commands[i]);
        TRY(save(folder, name, &text, err));
    }
    manual_page(&text, NULL);
    return save(folder, "stowplan.1", &text, err);
}

int main(int argc, char **argv)
{
    stow_error err = {.message = "give one folder"};
    if (argc == 2 && save_all(argv[1], &err) == STOW_OK)
        return 0;
    (void)fprintf(stderr, "%s: %s\n", argv[0], err.message);
    return 2;
}
