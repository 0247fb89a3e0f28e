# Completion for quarkctl and quarkd, from their own help. In zsh, load it after `autoload bashcompinit; bashcompinit`.
_quarkd() {
    local current=${COMP_WORDS[COMP_CWORD]} named=() word choices
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word =~ ^[a-z]+$ && ${#named[@]} -lt 2 && ${1##*/} = quarkctl ]] || break
        named+=("$word")
    done
    local help
    help=$("$1" "${named[@]}" --help 2>/dev/null)
    if [[ $help = *"quarkctl COMMAND [OPTION"* ]]; then
        choices=$(awk -v n=$((${#named[@]} + 1)) '/^  [a-z]/ { print $n }' <<<"$help")
    elif [[ $current = -* ]]; then
        choices=$(awk '/^  --/ { sub(/,$/, "", $1); print $1 }' <<<"$help")
    else
        choices=$(awk -v o="${COMP_WORDS[COMP_CWORD-1]}" '$1 == o && $2 ~ /\|/ { gsub(/[|,]/, " ", $2); print $2 }' <<<"$help")
    fi
    COMPREPLY=($(compgen -W "$choices" -- "$current" | sort -u))
}
complete -o default -F _quarkd quarkctl quarkd
