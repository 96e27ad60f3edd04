name: pr-review
description: Each head of somebody else's pull request is reviewed, and the verdict is posted there
# Whoever can push to the pull request can make it cost a review, so a person is asked after this many.
budgets: {reviews: 20}
stages:
  - name: fetch
    git: sync
    on:
      synced: {to: review, spend: [reviews]}
      conflict: failed
  - use: review
    prompt: pr-review
    on:
      approved: follow
      rejected: follow
      irreparable: follow
  - name: follow
    wait: pull_request
    on:
      behind: fetch
      # Only a task that writes is given these.
      ci_failed: failed
      changes_requested: failed
