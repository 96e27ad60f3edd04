# Turn after turn, until the agent reports done and the checks bear it out.
name: goal
budgets: {turns: 100, stalls: 3, audits: 5}
stages:
  - use: author
  - name: audit
    use: check
    on:
      failed: {to: author, spend: [audits], exhausted: check_failed}
  - use: publish
