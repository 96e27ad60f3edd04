//! Which of its tools an agent may use. Each program is told in its own words, and holds itself to it.

use longshore_proto::v1::AgentStep;

use super::Places;

/// Unset where it may use all. `file_tools` are the program's names for reading, searching and editing.
pub fn allowed<'a>(step: &'a AgentStep, file_tools: &[&'a str]) -> Option<Vec<&'a str>> {
    let permissions = step.permissions.as_ref()?;
    let file_tools = file_tools.iter().copied().filter(|_| permissions.files);
    Some(file_tools.chain(permissions.tools.iter().map(String::as_str)).collect())
}

/// The name and the pattern of `NAME` or `NAME(PATTERN)`.
pub fn split(tool: &str) -> (&str, Option<&str>) {
    let parts = tool.strip_suffix(')').and_then(|rest| rest.split_once('('));
    parts.map_or((tool, None), |(name, pattern)| (name, Some(pattern)))
}

/// Prompts name these places by variables, which an agent without a shell cannot read.
pub fn paragraph(places: &Places) -> String {
    let values: Vec<_> = places.variables.iter().map(|(name, path)| format!("${name} is {}", path.display())).collect();
    format!("Only some tools are allowed to you, and nobody can allow more. {}.", values.join(", "))
}
