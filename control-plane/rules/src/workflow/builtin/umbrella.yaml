# Child tasks merge into a feature branch, which is then checked and published as one.
name: umbrella
stages:
  - name: branch
    git: push
    on:
      pushed: next
  - name: children
    use: fan_out
  - name: sync
    git: sync
    on:
      synced: check
      conflict: {to: repair, spend: [repairs]}
  - name: repair
    use: author
  - use: check
  - use: publish
