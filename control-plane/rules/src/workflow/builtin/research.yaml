# Rounds that the system measures. Gains are kept, losses dropped, and a win is confirmed.
name: research
budgets: {rounds: 20, streak: 5}
stages:
  - name: baseline
    use: measure
    on:
      not_improved: failed
  - use: author
    on:
      no_change: &lost {to: author, reset: best, spend: [rounds, streak], exhausted: target_missed}
  - use: check
    on:
      failed: *lost
  - use: measure
    on:
      improved: {to: author, spend: [rounds], refill: [streak], exhausted: target_missed}
      not_improved: *lost
      target_reached: confirm
  - name: confirm
    command: confirm
    on:
      passed: publish
      failed: *lost
  - name: publish
    git: push
    on:
      pushed: target_met
