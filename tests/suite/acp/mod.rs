//! Agents that speak the Agent Client Protocol: the real Gemini CLI and OpenCode, and any other program.

mod any;
mod presets;
mod running;
mod trust;
