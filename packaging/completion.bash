# Bash completion for fpe and fpe-me. Commands and options are read from --help.

_fpe_complete() {
  local program=${1/#\~/$HOME} word=$2 before=$3 command=${COMP_WORDS[1]} words i
  for ((i = 2; i < COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} == -- ]]; then # the rest is the user's own command
      ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
      return
    fi
  done
  if ((COMP_CWORD == 1)); then
    words="--help --version $("$program" --help | sed -nE 's/^  ([a-z]+)  +.*/\1/p')"
  elif [[ $word == -* ]]; then
    words="--help $("$program" "$command" --help 2>/dev/null | sed -nE 's/^  (--[a-z-]+).*/\1/p')"
  elif [[ $before =~ ^--(format|precision|isa|device)$ ]]; then
    words=$("$program" "$command" --help 2>/dev/null |
      sed -nE "s/^  $before [A-Z]+ +//; T; s/\([^)]*\)|,| or / /gp")
  elif [[ $command == cases ]] && ((COMP_CWORD == 2)); then
    words="list show run"
  elif [[ $command == cases && $before != --out ]]; then
    words=$("$program" cases list | cut -d " " -f 1)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _fpe_complete fpe fpe-me
