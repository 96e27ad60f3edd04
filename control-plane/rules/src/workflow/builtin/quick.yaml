name: quick
description: One author, the repo's checks, and a branch
stages:
  - use: author
  - use: check
  - use: publish
