//! Makes the document's schemas say what a later release may add, so that generated clients go on working then.
//!
//! An answer may gain fields, and an enum in it may gain values. A request is checked strictly, so its schema stays
//! closed. Requests are told from answers by that: they are the objects that refuse unknown fields.

use std::collections::BTreeMap;

use utoipa::openapi::schema::{AdditionalProperties, ArrayItems, Object, SchemaType};
use utoipa::openapi::{OpenApi, RefOr, Schema, Type};

/// The one enum that never grows: a client cannot act on a verdict that it does not know. Go puts the values of all
/// enums in one namespace, so a second closed one with a value like `allow` would not compile there.
const CLOSED_ENUM: &str = "Verdict";

/// The enums that may grow, as they are today, by the text of a reference to them.
type Enums = BTreeMap<String, Object>;

pub(super) fn open_answers(document: &mut OpenApi) {
    let schemas = &mut document.components.get_or_insert_default().schemas;
    let mut enums = Enums::new();
    for (name, schema) in schemas.iter_mut().filter(|(name, _)| *name != CLOSED_ENUM) {
        if let RefOr::T(Schema::Object(object)) = schema
            && object.enum_values.is_some()
        {
            enums.insert(format!("#/components/schemas/{name}"), object.clone());
            open_enum(object);
        }
    }
    for schema in schemas.values_mut() {
        match schema {
            RefOr::T(Schema::Object(request)) if request.additional_properties.is_some() => {
                request.properties.values_mut().for_each(|field| close_request_field(field, &enums));
            }
            RefOr::T(Schema::Object(answer)) if !answer.properties.is_empty() => {
                answer.properties.values_mut().for_each(forbid_null);
                answer.additional_properties = Some(Box::new(AdditionalProperties::FreeForm(true)));
            }
            RefOr::T(Schema::AllOf(answer)) => {
                for part in &mut answer.items {
                    if let RefOr::T(Schema::Object(part)) = part {
                        part.properties.values_mut().for_each(forbid_null);
                    }
                }
                // Generators look for this beside `allOf`, where utoipa has no field for it.
                answer.extensions.get_or_insert_default().insert("additionalProperties".into(), true.into());
            }
            _ => {}
        }
    }
    for item in document.paths.paths.values_mut() {
        let operations = [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten();
        for parameter in operations.flat_map(|operation| operation.parameters.iter_mut().flatten()) {
            if let RefOr::T(parameter) = parameter
                && let Some(schema) = &mut parameter.schema
            {
                close_request_field(schema, &enums);
            }
        }
    }
}

/// Moves the values to where people and tools can find them, but no generated client enforces them.
fn open_enum(schema: &mut Object) {
    let values = schema.enum_values.take().unwrap_or_default();
    let names: Vec<String> = values.iter().filter_map(|value| value.as_str()).map(|name| format!("`{name}`")).collect();
    let meaning = schema.description.take().unwrap_or_default();
    schema.description = Some(format!("{meaning}\n\nOne of {}. A later release may add more.", names.join(", ")));
    schema.extensions.get_or_insert_default().insert("x-extensible-enum".into(), values.into());
}

/// Writes out the values of an enum that the field refers to, since a request may hold no others.
fn close_request_field(field: &mut RefOr<Schema>, enums: &Enums) {
    match field {
        RefOr::Ref(reference) => {
            // Go's generator writes the default of an object as code that does not compile.
            reference.default = None;
            if let Some(mut closed) = enums.get(&reference.ref_location).cloned() {
                if !reference.description.is_empty() {
                    closed.description = Some(reference.description.clone());
                }
                *field = RefOr::T(Schema::Object(closed));
            }
        }
        RefOr::T(Schema::OneOf(choices)) => {
            choices.items.iter_mut().for_each(|choice| close_request_field(choice, enums));
        }
        RefOr::T(Schema::Array(array)) => {
            if let ArrayItems::RefOrSchema(item) = &mut array.items {
                close_request_field(item, enums);
            }
        }
        _ => {}
    }
}

/// A request may send null for an optional field, but an answer leaves the field out.
fn forbid_null(field: &mut RefOr<Schema>) {
    let field_type = match field {
        RefOr::T(Schema::Object(object)) => &mut object.schema_type,
        RefOr::T(Schema::Array(array)) => &mut array.schema_type,
        RefOr::T(Schema::OneOf(choices)) => {
            if let Some(reference) = choices.items.iter().find(|choice| matches!(choice, RefOr::Ref(_))) {
                *field = reference.clone();
            }
            return;
        }
        _ => return,
    };
    if let SchemaType::Array(types) = field_type
        && let [only, Type::Null] = &types[..]
    {
        *field_type = SchemaType::Type(only.clone());
    }
}
