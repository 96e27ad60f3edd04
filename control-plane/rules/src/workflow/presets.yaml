# Stages that workflows `use`, and the limits of the budgets that they spend.
budgets:
  repairs: 3
  rebases: 3
  turns: 10
  stalls: 2
  plans: 5
  pull_request_repairs: 20
  syncs: 50

presets:
  author:
    - name: author
      agent: {prompt: author, report: work, writes: true}
      on:
        done: next
        no_change: no_change
        continue: {to: again, spend: [turns], refill: [stalls]}
        stalled: {to: again, spend: [turns, stalls]}
        blocked: person

  report:
    - name: report
      agent: {prompt: report, report: work}
      on:
        done: next
        no_change: next
        continue: {to: again, spend: [turns]}
        blocked: person

  check:
    - name: check
      command: checks
      on:
        passed: next
        failed: {to: last_author, spend: [repairs], exhausted: check_failed}

  review:
    - name: review
      agent: {prompt: review, report: review}
      on:
        approved: next
        rejected: {to: last_author, spend: [repairs]}
        irreparable: rejected

  approval:
    - name: approval
      wait: person
      on:
        approved: next
        rejected: rejected

  plan:
    - name: plan
      agent: {prompt: plan, report: plan}
      on:
        planned: {to: next, spend: [plans]}
        done: next
        blocked: person

  measure:
    - name: measure
      command: measure
      on:
        improved: next
        not_improved: {to: next, reset: best}

  fan_out:
    - name: fan_out
      spawn: children
      on:
        spawned: wait
    - name: wait
      wait: children
      on:
        passed: next
        failed: failed

  publish:
    - name: publish
      git: push
      on:
        pushed: delivered
        proposed: follow
        empty: no_change
    - name: follow
      wait: pull_request
      on:
        ci_failed: {to: last_author, spend: [pull_request_repairs], refill: [repairs]}
        changes_requested: {to: last_author, spend: [pull_request_repairs], refill: [repairs]}
        behind: {to: sync, spend: [syncs]}
    - name: sync
      git: sync
      on:
        synced: recheck
        conflict: {to: last_author, spend: [pull_request_repairs], refill: [repairs]}
    - name: recheck
      command: checks
      on:
        passed: publish
        failed: {to: last_author, spend: [repairs], exhausted: check_failed}
