# A planner fills the agenda, which runs before a tail that no plan can remove.
name: planned
stages:
  - use: plan
  - use: check
  - use: review
  - use: publish
