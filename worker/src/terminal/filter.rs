//! What of a program's output reaches people's terminals: whole sequences that draw, and nothing else.
//!
//! So a sandbox cannot reach a person's clipboard or window, or make their terminal type. No viewer answers a query,
//! which several would do several times. And the keyboard keeps its usual codes, which a late viewer has too.

use vte::{Params, Perform};

/// Those that move the cursor, erase, insert, scroll, and set colours, margins and tab stops.
const DRAWING: &str = "@ABCDEFGHIJKLMPSTXZ`abdefgmrsu";
/// Cursor keys, origin, wrapping, the cursor, the other screen, the mouse, pastes and synchronised output.
const MODES: [u16; 15] = [1, 6, 7, 12, 25, 47, 1000, 1002, 1003, 1006, 1047, 1048, 1049, 2004, 2026];

#[derive(Default)]
pub struct Filter(vte::Parser);

impl Filter {
    /// An unfinished sequence or character is held back until its end comes.
    pub fn pass(&mut self, output: &[u8]) -> String {
        let mut kept = Kept(String::with_capacity(output.len()));
        self.0.advance(&mut kept, output);
        kept.0
    }
}

struct Kept(String);

impl Kept {
    fn csi<'a>(&mut self, marker: &str, params: impl Iterator<Item = &'a [u16]>, end: &str) {
        let written = |param: &[u16]| match param {
            // The parser gives 0 for one that is left out, and a terminal takes both for the default.
            [0] if end != "m" => String::new(),
            parts => parts.iter().map(u16::to_string).collect::<Vec<_>>().join(":"),
        };
        self.0.extend(["\x1b[", marker, &params.map(written).collect::<Vec<_>>().join(";"), end]);
    }
}

impl Perform for Kept {
    fn print(&mut self, character: char) {
        self.0.extend(Some(character).filter(|it| !it.is_control()));
    }

    fn execute(&mut self, byte: u8) {
        self.0.extend((7..=15).contains(&byte).then_some(char::from(byte)));
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], ignore: bool, action: char) {
        let end = action.to_string();
        match (intermediates, action) {
            _ if ignore => {}
            ([], _) if DRAWING.contains(action) => self.csi("", params.iter(), &end),
            // Of the ANSI modes only inserting, since others lock the keyboard or change what Return sends.
            ([], 'h' | 'l') if params.iter().any(|mode| mode == [4]) => self.0.extend(["\x1b[4", &end]),
            (b"?", 'J' | 'K') => self.csi("?", params.iter(), &end),
            (b"?", 'h' | 'l') => {
                for mode in params.iter().filter(|mode| matches!(mode, [mode] if MODES.contains(mode))) {
                    self.csi("?", [mode].into_iter(), &end);
                }
            }
            (b" ", 'q') => self.csi("", params.iter(), " q"),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _: bool, byte: u8) {
        if let ([], b'7' | b'8' | b'=' | b'>' | b'D' | b'E' | b'H' | b'M' | b'c') | (b"(" | b")", b'0' | b'B') =
            (intermediates, byte)
        {
            self.0.push('\x1b');
            self.0.extend(intermediates.iter().chain([&byte]).map(|byte| char::from(*byte)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_mode_passes_that_a_detach_would_leave_set() {
        assert_eq!(Filter::default().pass(b"\x1b[2h\x1b[20h\x1b[?1007h\x1b[2;4hx\x1b[4l"), "\x1b[4hx\x1b[4l");
    }
}
