# yaml-language-server: $schema=../schemas/workflow.json
kind: workflow
name: spec-first
description: A person approves a spec before any code is written
stages:
  - name: spec
    use: report
    instructions: |
      Write a short spec: what changes, what stays as it is, and how it will be tested.
  - name: sign-off
    use: approval
    on:
      rejected: spec
  - name: build
    use: author
    instructions: Build what the approved spec describes, and no more.
  - use: check
  - use: review
    instructions: Hold the change to the spec as well as to the brief.
  - use: publish
