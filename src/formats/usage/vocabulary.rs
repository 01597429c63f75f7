//! The values of Content-Usage and Content-Signal.

use sfv::visitor::{DictionaryVisitor, EntryVisitor, Ignored, InnerListVisitor, ItemVisitor};
use sfv::{BareItemFromInput, KeyRef};

use super::{Permission, Purpose, Usage};

/// What Content-Usage calls each of [`Purpose::ALL`].
pub(crate) const USAGE_LABELS: [&str; 3] = ["train-ai", "ai-use", "search"];

/// What Content-Signal calls them.
pub(crate) const SIGNAL_LABELS: [&str; 3] = ["ai-train", "ai-input", "search"];

/// Reads an RFC 9651 Dictionary of the aipref vocabulary. One that does not parse says nothing.
pub(crate) fn content_usage(value: &[u8]) -> Usage {
    sfv::Parser::new(value).parse_dictionary_with_visitor(UsageVisitor(Usage::default())).unwrap_or_default()
}

struct UsageVisitor(Usage);

impl<'de> DictionaryVisitor<'de> for UsageVisitor {
    type Out = Usage;

    fn entry(&mut self, key: &'de KeyRef) -> impl EntryVisitor<'de> {
        let place = USAGE_LABELS.iter().position(|label| *label == key.as_str())?;
        Some(PermissionVisitor(self.0.get_mut(Purpose::ALL[place])))
    }

    fn finish(self) -> Usage {
        self.0
    }
}

/// The last value of a key counts, even if it means nothing.
struct PermissionVisitor<'a>(&'a mut Permission);

impl<'de> EntryVisitor<'de> for PermissionVisitor<'_> {
    fn item(self) -> impl ItemVisitor<'de> {
        move |value: BareItemFromInput<'de>| {
            *self.0 = match value.as_token().map(sfv::TokenRef::as_str) {
                Some("y") => Permission::Allow,
                Some("n") => Permission::Deny,
                _ => Permission::Unknown,
            };
            Ignored
        }
    }

    fn inner_list(self) -> impl InnerListVisitor<'de> {
        *self.0 = Permission::Unknown;
        Ignored
    }
}

/// Reads `key=yes` and `key=no` pairs. The scheme has no grammar, so case and spacing are free.
pub(crate) fn content_signal(value: &[u8]) -> Usage {
    let mut usage = Usage::default();
    let mut purpose_before = None;
    for word in value.split(|&byte| byte != b'-' && !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
        if let Some(purpose) = purpose_before {
            *usage.get_mut(purpose) = signal_value(word);
        }
        let label = SIGNAL_LABELS.iter().position(|label| word.eq_ignore_ascii_case(label.as_bytes()));
        purpose_before = label.map(|at| Purpose::ALL[at]);
    }
    usage
}

/// Sites write a refusal in many ways, and all of them count. Consent counts only in its proper spelling.
fn signal_value(word: &[u8]) -> Permission {
    let is = |known: &str| word.eq_ignore_ascii_case(known.as_bytes());
    if is("yes") {
        Permission::Allow
    } else if ["no", "n", "0", "false", "disallow", "deny"].into_iter().any(is) {
        Permission::Deny
    } else {
        Permission::Unknown
    }
}
