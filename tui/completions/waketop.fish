# Completion for fish. Commands, options and their choices are asked of the program itself.

function __waketop_commands
    waketop --help | string replace -rf '^  waketop ([a-z]+) .*?  +(.*)' '$1\t$2'
end

function __waketop_command
    set -l commands (__waketop_commands | string split -f 1 \t)
    for word in (commandline -opc)
        contains -- $word $commands; and echo $word; and return 0
    end
    return 1
end

# The choices of an option are those that its refusal of a wrong value lists.
function __waketop_choices
    set -l head (commandline -ct | string replace -r '^--[a-z-]+=' '' | string replace -r '[^,]*$' '')
    set -l listed (waketop --help (__waketop_command) $argv '?' 2>&1 >/dev/null |
        string replace -rf '.* one of ([^.]*).*' '$1')
    printf '%s\n' "$head"(string match -ar '[^ ,]+' -- "$listed" | string match -rv '^(and|or)$')
end

complete -c waketop -n 'test (commandline -opc)[-1] = --' -xa '(__fish_complete_command)'
complete -c waketop -n 'not __waketop_command >/dev/null' -a '(__waketop_commands)'

for line in (waketop --help)
    string match -qr '^  (-(?<letter>.),)? +--(?<name>[a-z-]+)( (?<value>\S+))? +(?<help>.*)' -- $line
    or continue
    set -l option complete -c waketop -l $name -d $help
    test -z "$letter"; or set -a option -s $letter
    switch "$value"
        case ''
            $option
        case 'FILE*' PLACE
            $option -rF
        case PID
            $option -xa '(__fish_complete_pids)'
        case '*'
            $option -xa "(__waketop_choices --$name)"
    end
end
