# One author, the repo's checks, and a branch.
name: quick
stages:
  - use: author
  - use: check
  - use: publish
