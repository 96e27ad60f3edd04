# No agent: whether a worker can clone the repo, set it up, start its services and pass its checks.
name: repo-test
stages:
  - name: check
    command: trial
    on:
      passed: no_change
      failed: check_failed
