//! One signature over some parts of a message (RFC 9421 2.5 and 4).

use sfv::{ItemSerializer, KeyRef, ListSerializer, RefBareItem, string_ref};

use super::SigningKey;

pub(super) type Parameter<'a> = (&'static KeyRef, RefBareItem<'a>);

/// A part of the message that a signature covers.
pub(super) struct Component<'a> {
    pub name: &'static str,
    pub parameter: Option<Parameter<'a>>,
    pub value: &'a str,
}

impl<'a> Component<'a> {
    pub fn new(name: &'static str, value: &'a str) -> Self {
        Self { name, parameter: None, value }
    }
}

/// The members of the headers `Signature-Input` and `Signature`, each with its label.
pub(super) struct Signature {
    pub input: String,
    pub value: String,
}

pub(super) fn sign(
    key: &SigningKey,
    label: &str,
    components: &[Component<'_>],
    parameters: &[Parameter<'_>],
) -> Signature {
    let mut base = String::with_capacity(512);
    let mut list = ListSerializer::new();
    let mut covered = list.inner_list();
    for component in components {
        covered.bare_item(string_ref(component.name)).parameters(component.parameter);
        ItemSerializer::with_buffer(&mut base, string_ref(component.name)).parameters(component.parameter);
        base.extend([": ", component.value, "\n"]);
    }
    covered.finish().parameters(parameters.iter().copied());
    let input = list.finish().expect("the list has a member");
    base.extend(["\"@signature-params\": ", &input]);

    let value = ItemSerializer::new(key.sign(base.as_bytes()).as_ref()).finish();
    Signature { input: format!("{label}={input}"), value: format!("{label}={value}") }
}
