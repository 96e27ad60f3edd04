//! Every operation that Longshore sends to Linear.
//!
//! Linear charges for the sizes that a query asks for, whatever it finds. None here costs over 1,000 points, so the
//! default of 2,000 requests an hour stays within the smallest allowance, an OAuth app's 2,000,000.

/// How many of an issue's labels [`ISSUES`] gives.
pub const LISTED_LABELS: usize = 10;

macro_rules! page {
    () => {
        "pageInfo { hasNextPage endCursor }"
    };
}
macro_rules! issue {
    (labels: $labels:literal) => {
        concat!(
            "id identifier url title description priority updatedAt archivedAt trashed state { name type } ",
            "creator { id displayName } labels(first: ",
            $labels,
            ") { nodes { id name } }"
        )
    };
}
macro_rules! comment {
    () => {
        "id body createdAt user { id displayName }"
    };
}
macro_rules! related {
    () => {
        "identifier archivedAt trashed state { name type }"
    };
}

pub const VIEWER: &str = "query Viewer { viewer { id displayName } }";
pub const USER: &str = "query User($id: String!) { user(id: $id) { active guest app } }";
pub const TEAM: &str = concat!(
    "query Team($filter: TeamFilter) { ",
    "teams(first: 1, filter: $filter) { nodes { id states(first: 250) { nodes { id name type } } } } }"
);
pub const LABELS: &str = concat!(
    "query Labels($after: String) { ",
    "issueLabels(first: 250, after: $after) { nodes { id name team { id } } ",
    page!(),
    " } }"
);
pub const ISSUE: &str = concat!("query Issue($id: String!) { issue(id: $id) { ", issue!(labels: 250), " } }");
pub const ISSUES: &str = concat!(
    "query Issues($filter: IssueFilter, $after: String) { ",
    "issues(first: 50, after: $after, filter: $filter) { nodes { ",
    issue!(labels: 10),
    " } ",
    page!(),
    " } }"
);
pub const COMMENTS: &str = concat!(
    "query Comments($id: String!, $after: String) { ",
    "issue(id: $id) { comments(first: 100, after: $after) { nodes { ",
    comment!(),
    " } ",
    page!(),
    " } } }"
);
pub const PARENT: &str = "query Parent($id: String!) { issue(id: $id) { parent { identifier } } }";
pub const CHILDREN: &str = concat!(
    "query Children($id: String!, $after: String) { ",
    "issue(id: $id) { children(first: 100, after: $after, includeArchived: true) { nodes { ",
    related!(),
    " } ",
    page!(),
    " } } }"
);
pub const BLOCKERS: &str = concat!(
    "query Blockers($id: String!, $after: String) { ",
    "issue(id: $id) { inverseRelations(first: 100, after: $after) { nodes { type issue { ",
    related!(),
    " } } ",
    page!(),
    " } } }"
);
pub const CREATE: &str = concat!(
    "mutation Create($input: IssueCreateInput!) { done: issueCreate(input: $input) { success issue { ",
    issue!(labels: 250),
    " } } }"
);
pub const UPDATE: &str = concat!(
    "mutation Update($id: String!, $input: IssueUpdateInput!) { ",
    "done: issueUpdate(id: $id, input: $input) { success } }"
);
pub const ADD_LABEL: &str = concat!(
    "mutation AddLabel($id: String!, $label: String!) { ",
    "done: issueAddLabel(id: $id, labelId: $label) { success } }"
);
pub const REMOVE_LABEL: &str = concat!(
    "mutation RemoveLabel($id: String!, $label: String!) { ",
    "done: issueRemoveLabel(id: $id, labelId: $label) { success } }"
);
pub const COMMENT: &str = concat!(
    "mutation Comment($input: CommentCreateInput!) { ",
    "done: commentCreate(input: $input) { success comment { ",
    comment!(),
    " } } }"
);
pub const ATTACH: &str = concat!(
    "mutation Attach($input: AttachmentCreateInput!) { ",
    "done: attachmentCreate(input: $input) { success } }"
);
pub const MAKE_LABEL: &str = concat!(
    "mutation MakeLabel($input: IssueLabelCreateInput!) { ",
    "done: issueLabelCreate(input: $input) { success issueLabel { id name } } }"
);
pub const MAKE_STATE: &str = concat!(
    "mutation MakeState($input: WorkflowStateCreateInput!) { ",
    "done: workflowStateCreate(input: $input) { success } }"
);
