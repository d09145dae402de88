#!/usr/bin/env bash
# usage: OBJECTS=FOLDER compile_once.sh COMPILER FLAG... -o OBJECT -c SOURCE
# Reuses an object where the flags and the preprocessed text are the same, wherever the headers were found.
set -euo pipefail

command=("$@")
object=${*: -3:1} source=${*: -1}
flags=() others=()
while (($# > 4)); do
  case $1 in
    -MT | -MF) shift ;;
    -MD) ;;
    -isystem) others+=("$1" "$2") && shift ;;
    -I* | -W* | -D* | -pthread) others+=("$1") ;; # Any effect of these on the code shows in the text.
    *) flags+=("$1") ;;
  esac
  shift
done
text_only=(-E -P -Wno-builtin-macro-redefined '-D__FILE__=""')
key=$({ printf '%s\n' "${flags[@]}" | sort && "${flags[@]}" "${others[@]}" "${text_only[@]}" "$source"; } | sha256sum)
kept=$OBJECTS/${key%% *}.o
if [[ -e $kept ]]; then
  cp "$kept" "$object"
else
  "${command[@]}"
  cp "$object" "$kept"
fi
