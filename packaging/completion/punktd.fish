# Completes punktd in fish. The commands and options are those that --help lists.

set -l help (punktd --help 2>/dev/null)
set -l commands (string replace -rf '^  ([a-z]+).*' '$1' -- $help)
complete -c punktd --no-files

for command in $commands
    complete -c punktd -n "not __fish_seen_subcommand_from $commands" -a $command \
        -d (string replace -rf "^  $command( [^ ]+)*  +" '' -- $help)
end

for option in (string match -ar -- '(?<=--)[a-z-]+' $help)
    set -l takes
    string match -qr -- "--$option [A-Z]" $help; and set takes --exclusive
    string match -qr -- "--$option (FILE|PATH)" $help; and set takes -r --force-files
    complete -c punktd -l $option $takes
end
