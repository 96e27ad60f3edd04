# An independent reviewer sees the work once it has passed its checks.
name: reviewed
stages:
  - use: author
  - use: check
  - use: review
  - use: publish
