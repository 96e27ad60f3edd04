#!/bin/sh
# A `command` agent that needs no model. It does one job: "Rename OLD to NEW", for a name in tracked files.
# Like every agent it starts in the worktree, reads its prompt from stdin, and may write a report.
set -eu

report() { printf '{"status": "%s", "summary": "%s"}\n' "$1" "$2" > "$LONGSHORE_REPORT"; }

name='\([A-Za-z_][A-Za-z0-9_]*\)'
names=$(sed -n "s/.*[Rr]ename $name to $name.*/\1 \2/p" | tail -n 1)
old=${names% *}
new=${names#* }

if [ -z "$names" ]; then
  report blocked "What should be renamed? Answer with: Rename OLD to NEW"
elif git grep --word-regexp --line-number -I "$old"; then
  git grep --word-regexp --files-with-matches --null -I "$old" | xargs -0 sed -i "s/\b$old\b/$new/g"
  report "done" "Renamed $old to $new."
else
  report no_change "Nothing is named $old."
fi
