name: repo-test
description: Whether a worker can clone the repo, set it up and pass its checks, with no agent
stages:
  - name: check
    command: trial
    on:
      passed: no_change
      failed: check_failed
