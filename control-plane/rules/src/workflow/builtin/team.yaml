# A leader is asked again after each agenda, until it says that the work is done.
name: team
budgets: {plans: 20}
stages:
  - name: lead
    use: plan
    on:
      planned: {to: again, spend: [plans]}
  - use: check
  - use: review
  - use: publish
    on:
      empty: delivered
