# Completion for bash. Commands, options and their choices are asked of the program itself.
# shellcheck shell=bash

# _waketop_choices PROGRAM COMMAND OPTION: those that its refusal of a wrong value lists.
_waketop_choices() {
    "$1" --help ${2:+"$2"} "$3" '?' 2>&1 >/dev/null |
        sed -n 's/.* one of \([^.]*\).*/\1/; T; s/,\| and\| or//gp'
}

_waketop() {
    local program=${1/#\~/$HOME} word=$2 option=$3 help commands command='' value words='' head='' i
    help=$("$program" --help 2>/dev/null)
    commands=$(sed -n 's/^  waketop \([a-z]\+\) .*/\1/p' <<<"$help" | sort -u)
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
            compopt -o default
            return
        fi
        [[ $command ]] || command=$(grep -Fx -e "${COMP_WORDS[i]}" <<<"$commands")
    done

    # bash splits --name=value into three words.
    [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
    value=$(grep -F -e " $option " -e " $option, " <<<"$help" |
        sed -n 's/^  \(-., \|    \)--[a-z-]* \([A-Z]\+\).*/\2/p; T; q')
    if [[ $option != -* || ! $value ]]; then
        if [[ $word == -* ]]; then
            words=$(sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p' <<<"$help")
        else
            [[ $command ]] || words=$commands
            compopt -o filenames
            mapfile -t COMPREPLY < <(compgen -f -- "$word")
        fi
    elif [[ $value == FILE || $value == PLACE ]]; then
        compopt -o default
    elif [[ $value == PID ]]; then
        words=$(cd /proc && echo [0-9]*)
    else
        words=$(_waketop_choices "$program" "$command" "$option")
        head=${word%"${word##*,}"} # the finished part of a list
    fi
    mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -P "$head" -W "$words" -- "${word#"$head"}")
}

complete -F _waketop waketop
