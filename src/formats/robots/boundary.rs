//! Where one group of a file ends and the next begins.

use super::Key;

/// What the next User-agent line does. A rule ends a group (RFC 9309 2.2.1); a delay or the like ends only a block,
/// which is the User-agent lines that it applies to.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NextAgentLine {
    JoinsBlock,
    StartsBlock,
    #[default]
    StartsGroup,
}

impl NextAgentLine {
    /// The state after a line with this key.
    #[inline]
    pub fn after(self, key: Key) -> Self {
        match key {
            Key::UserAgent => Self::JoinsBlock,
            Key::Allow | Key::Disallow => Self::StartsGroup,
            // These are about the whole site, wherever they stand.
            Key::Sitemap | Key::Host | Key::CleanParam => self,
            // Above the first User-agent line there is no group to continue.
            _ => self.max(Self::StartsBlock),
        }
    }
}
