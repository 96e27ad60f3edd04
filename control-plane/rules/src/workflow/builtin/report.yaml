name: report
description: A document instead of a branch, for triage and specs
stages:
  - use: report
