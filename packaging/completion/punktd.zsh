#compdef punktd
# Completes punktd in zsh. The commands and options are those that --help lists.

local line option
local -a help known_commands specs

help=(${(f)"$(_call_program help $words[1] --help 2>/dev/null)"})
for line in ${(M)help:#  [a-z]*}; do
	known_commands+=("${${=line}[1]}:${line##*  }")
done
for line in ${(M)help:#  --*}; do
	for option in ${(M)${=${line//,}}:#--*}; do
		case $line in
		*"$option FILE"* | *"$option PATH"*) specs+=("$option=:file:_files") ;;
		*"$option "[A-Z]*) specs+=("$option=:value: ") ;;
		*) specs+=($option) ;;
		esac
	done
done

_arguments $specs '1:command:{_describe command known_commands}'
