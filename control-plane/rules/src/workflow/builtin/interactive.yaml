# A person drives the agent's own terminal interface, and the usual checks follow.
name: interactive
stages:
  - name: session
    agent: {prompt: author, report: work, writes: true, terminal: true}
    on:
      done: next
      no_change: no_change
      continue: person
      blocked: person
  - use: check
  - use: publish
