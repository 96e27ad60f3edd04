name: reviewed
description: An independent reviewer sees the work once it has passed its checks
stages:
  - use: author
  - use: check
  - use: review
  - use: publish
