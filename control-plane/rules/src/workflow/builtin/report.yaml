# A document instead of a branch, for triage and specs.
name: report
stages:
  - name: report
    agent: {prompt: report, report: work}
    on:
      done: delivered
      no_change: delivered
      continue: {to: again, spend: [turns]}
      blocked: person
