# Someone else's pull request is reviewed. Whatever the verdict, posting it is the delivery.
name: pr-review
stages:
  - use: review
    on:
      approved: delivered
      rejected: delivered
      irreparable: delivered
