/* Writes completions for bash, zsh and fish: the commands, their flags, and the known values. */
#include "cli/manual/manual.h"

static bool takes_path(const struct flag *flag)
{
    return text_is_one_of(flag->value, "PATH FILE DIR");
}

void complete_bash(struct text *out)
{
    text_add(out,
             "_stowplan()\n{\n"
             "    local words= now=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}\n"
             "    [[ $now = = ]] && now=\n"
             "    [[ $before = = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
             "    case \"$COMP_CWORD ${COMP_WORDS[1]} $before\" in\n    '1 '*) words='");
    for (size_t i = 0; commands[i]; i++)
        text_add(out, "%s ", commands[i]->name);
    text_add(out, "--help --version' ;;\n");
    for (size_t i = 0; commands[i]; i++) {
        const char *name = commands[i]->name;
        struct text all = {0};
        EACH_FLAG (flag, commands[i]) {
            text_add(&all, " --%s", flag->name);
            if (!flag->choices)
                continue;
            text_add(out, "    *' %s --%s'", name, flag->name);
            if (flag->letter)
                text_add(out, " | *' %s -%c'", name, flag->letter);
            text_add(out, ") words='%s' ;;\n", flag->choices);
        }
        text_add(out, "    *' %s '*) [[ $now = -* ]] && words='%s' ;;\n", name, text_view(&all));
        vec_free(&all);
    }
    text_add(out, "    esac\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$now\")\n}\n"
                  "complete -o default -F _stowplan stowplan\n");
}

/* Escapes text for use in single quotes, and from zsh's _arguments. */
static void add_for_zsh(struct text *out, const char *text)
{
    for (; *text; text++)
        if (*text == '\'')
            text_add(out, "'\\''");
        else
            text_add(out, "%s%c", strchr("[]:", *text) ? "\\" : "", *text);
}

static void add_zsh_flag(struct text *out, const struct flag *flag, const char *spelling)
{
    text_add(out, " \\\n        '%s%s[", flag_repeats(flag) ? "*" : "", spelling);
    add_for_zsh(out, flag->help);
    if (flag->choices)
        text_add(out, "]:%s:(%s)'", flag->value, flag->choices);
    else if (flag->value)
        text_add(out, "]:%s:%s'", flag->value, takes_path(flag) ? "_files" : "");
    else
        text_add(out, "]'");
}

void complete_zsh(struct text *out)
{
    text_add(out, "#compdef stowplan\nlocal -a all=(\n");
    for (size_t i = 0; commands[i]; i++) {
        text_add(out, "    '%s:", commands[i]->name);
        add_for_zsh(out, commands[i]->summary);
        text_add(out, "'\n");
    }
    text_add(out, ")\n((CURRENT == 2)) && { _describe command all; return }\nshift "
                  "words\n((CURRENT--))\ncase $words[1] in\n");
    for (size_t i = 0; commands[i]; i++) {
        text_add(out, "%s) _arguments '*:argument:_files'", commands[i]->name);
        EACH_FLAG (flag, commands[i]) {
            char spelling[64];
            (void)snprintf(spelling, sizeof spelling, "--%s%s", flag->name, flag->value ? "=" : "");
            add_zsh_flag(out, flag, spelling);
            if (flag->letter)
                add_zsh_flag(out, flag,
                             (char[]){'-', flag->letter, flag->value ? '+' : '\0', '\0'});
        }
        text_add(out, " ;;\n");
    }
    text_add(out, "esac\n");
}

static void describe_for_fish(struct text *out, const char *text)
{
    text_add(out, " -d '");
    for (; *text; text++)
        text_add(out, "%s%c", strchr("'\\", *text) ? "\\" : "", *text);
    text_add(out, "'\n");
}

void complete_fish(struct text *out)
{
    for (size_t i = 0; commands[i]; i++) {
        text_add(out, "complete -c stowplan -f -n __fish_use_subcommand -a %s", commands[i]->name);
        describe_for_fish(out, commands[i]->summary);
        EACH_FLAG (flag, commands[i]) {
            text_add(out, "complete -c stowplan -n '__fish_seen_subcommand_from %s' -l %s",
                     commands[i]->name, flag->name);
            if (flag->letter)
                text_add(out, " -s %c", flag->letter);
            if (flag->value)
                text_add(out, "%s", takes_path(flag) ? " -r" : " -x");
            if (flag->choices)
                text_add(out, " -a '%s'", flag->choices);
            describe_for_fish(out, flag->help);
        }
    }
}
