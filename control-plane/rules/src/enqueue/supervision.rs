//! What a supervised task may not choose, since it would take a say away from people.

use super::Admitted;
use crate::{
    ids::TaskNumber,
    refusal::Refusal,
    settings::Choices,
    workflow::{Stage, Workflow},
};

/// `usual` is the workflow that is configured for the task's repo.
pub fn check(chosen: &Choices, workflow: &Workflow, usual: &Workflow) -> Result<(), Refusal> {
    let name = &workflow.name;
    if workflow.has_manager() {
        return Err(Refusal::invalid(format!(
            "the workflow {name} has a manager, which a supervised task cannot have"
        ))
        .hint("only a person starts a manager, with `longshore manager`"));
    }
    let approves = |workflow: &Workflow| workflow.stages.iter().any(Stage::seeks_approval);
    // An admin wrote the stored workflows. The edges of a task's own could lead past its approval.
    if approves(usual) && workflow.pushes() && (!approves(workflow) || chosen.workflow_file.is_some()) {
        let usual = &usual.name;
        return Err(Refusal::invalid(format!(
            "the repo's workflow {usual} asks for a person's approval, so a supervised task cannot have {name} instead"
        ))
        .hint(format!("use the workflow {usual}, or have a person enqueue the task")));
    }
    Ok(())
}

impl Admitted {
    /// `parent` is unset for one that is made together with it.
    pub fn check_as_child(&self, parent: Option<(TaskNumber, &Choices)>) -> Result<(), Refusal> {
        // A planner chooses its children's workflows.
        if self.settings.workflow.has_manager() {
            return Err(Refusal::invalid("a child task cannot have a manager").hint("enqueue it with no parent"));
        }
        match parent.filter(|(_, parent)| self.settings.chosen.supervised && !parent.supervised) {
            Some((number, _)) => Err(Refusal::invalid(format!(
                "{number} is not supervised, so a supervised task cannot be merged into its branch"
            ))
            .hint("leave the parent out, or have a person enqueue the task")),
            None => Ok(()),
        }
    }
}
