#!/bin/sh
# One round of an orchestrator: it answers the questions that it can, puts the others to people, and passes their
# replies on. Run it as a member, from a timer, on as many machines as you like. It needs jq.
set -u
export LONGSHORE_OUTPUT=json

field() { printf '%s' "$item" | jq -r "$1"; }

# A real one would ask a model or search the team's notes.
known_answer() {
  case $(field .question) in
    *[Ii]ndent*) echo "Indent as the file's other lines do." ;;
  esac
}

# A claim that was lost meanwhile makes either command exit 6, and change nothing.
settle() {
  answer=$(field '.escalation.reply // empty')
  answer=${answer:-$(known_answer)}
  if [ -n "$answer" ]; then
    printf '%s' "$answer" | longshore answer "$(field .task)" - --claim "$(field .claim.id)"
  else
    longshore inbox escalate "$(field .task)" --claim "$(field .claim.id)"
  fi
}

longshore inbox --all --kind question |
  jq -c --arg me "$(longshore whoami | jq -r .name)" '.[] | select(.claim.holder == $me and .escalation.reply)' |
  while read -r item; do settle; done

while true; do
  item=$(longshore inbox claim --kind question --ttl 5m)
  case $? in
    0) settle ;;
    3) exit 0 ;; # Nothing is free.
    *) exit 1 ;;
  esac
done
