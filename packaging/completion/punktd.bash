# shellcheck shell=bash
# Completes punktd in bash. The commands and options are those that --help lists.

_punktd() {
	local current=$2 previous=$3 help commands words
	# bash makes three words of --config=FILE.
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	COMPREPLY=()
	case $previous in
	-c | --config | --record | start | replay | screenshot) compopt -o default && return ;;
	record) mapfile -t COMPREPLY < <(compgen -W 'start stop' -- "$current") && return ;;
	--name | --set) return ;;
	esac

	help=$("${1/#\~/$HOME}" --help 2>/dev/null)
	commands=$(sed -nE 's/^  ([a-z]+).*/\1/p' <<<"$help")
	if [[ $current == -* ]]; then
		words=$(grep -oE -e '--[a-z-]+' <<<"$help")
	elif ! printf '%s\n' "${COMP_WORDS[@]:1:COMP_CWORD-1}" | grep -qxF "$commands"; then
		words=$commands
	fi
	mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$current")
}

complete -F _punktd punktd
