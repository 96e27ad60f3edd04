//! Follows each message for a running program, from its pipe to its model.

use std::collections::VecDeque;

/// Words for a running agent.
#[derive(Clone, Debug)]
pub struct Message {
    /// A person's message has a number, and the worker's own has none.
    pub number: Option<u32>,
    pub text: String,
}

#[derive(Default)]
pub struct Inbox {
    /// How many messages have been written to the program.
    pub count: usize,
    /// The number of the last message that the model has had, and with it all before.
    pub heard: u32,
    /// Those that are written and not yet heard, in order.
    open: VecDeque<Letter>,
}

struct Letter {
    id: String,
    number: Option<u32>,
    taken: bool,
}

impl Inbox {
    pub fn written(&mut self, id: String, message: &Message) {
        self.count += 1;
        self.open.push_back(Letter { id, number: message.number, taken: false });
    }

    /// The program has put the message with this id, if there is one, in its conversation.
    pub fn taken(&mut self, id: &str) {
        self.open.iter_mut().filter(|letter| letter.id == id).for_each(|letter| letter.taken = true);
    }

    /// The model replies, so it has had all that was taken. Answers with the numbers that are heard by that.
    pub fn answered(&mut self) -> Vec<u32> {
        let taken = self.open.iter().take_while(|letter| letter.taken).count();
        let heard: Vec<_> = self.open.drain(..taken).filter_map(|letter| letter.number).collect();
        self.heard = heard.last().copied().unwrap_or(self.heard);
        heard
    }

    pub fn has_untaken(&self) -> bool {
        self.open.iter().any(|letter| !letter.taken)
    }
}
