//! How long a silent worker keeps its leases.

use std::time::Duration;

/// Ten and a half minutes by default, so that workers which are cut off stop their agents first.
const IN_A_BLACKOUT: u32 = 21;
const IN_A_CROWD: u32 = 3;

/// The workers that have been silent for half a lease time, beside those that have not.
#[derive(Clone, Copy, Debug)]
pub struct Census {
    /// Those that hold leases, and idle ones that fell silent no earlier than they did.
    pub silent: usize,
    pub heard: usize,
}

impl Census {
    /// Machines seldom die together. More likely, they cannot reach the control plane and are still at work.
    fn is_crowd(self) -> bool {
        self.silent >= 2 && self.silent > self.heard
    }

    /// Nobody is left to take their work over, either.
    pub fn is_blackout(self) -> bool {
        self.is_crowd() && self.heard == 0
    }

    /// The first worker to be heard again does not end a blackout: the others get a lease time to follow it.
    pub fn allowance(self, lease_time: Duration, since_blackout: Option<Duration>) -> Duration {
        if self.is_blackout() || since_blackout.is_some_and(|since| since < lease_time) {
            lease_time * IN_A_BLACKOUT
        } else if self.is_crowd() {
            lease_time * IN_A_CROWD
        } else {
            lease_time
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_more_workers_fall_silent_together_the_longer_they_are_waited_for() {
        let seconds = |silent, heard, since: Option<u64>| {
            Census { silent, heard }.allowance(Duration::from_secs(30), since.map(Duration::from_secs)).as_secs()
        };
        assert_eq!([seconds(1, 0, None), seconds(1, 9, None), seconds(2, 2, None)], [30, 30, 30]);
        assert_eq!([seconds(3, 2, None), seconds(2, 0, None)], [90, 630]);
        assert_eq!([seconds(1, 3, Some(29)), seconds(1, 3, Some(30))], [630, 30]);
    }
}
