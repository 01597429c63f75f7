//! The OpenAPI document.

use std::sync::LazyLock;

use actix_web::{App, HttpRequest, HttpResponse};
use utoipa::OpenApi as _;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, Response};
use utoipa_actix_web::AppExt;

use super::{ApiError, Problem, access, open_schemas, problem, route_table};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "robotsd",
        description = "May this agent fetch this URL, and when? Only `allow` permits a fetch. `defer` means \
            \"not now\": keep the URL and ask again. Times are RFC 3339 and durations are milliseconds. A later \
            release may add fields to an answer, and values to any of its enums but `verdict`."
    ),
    tags(
        (name = "decisions", description = "Ask about URLs and pages."),
        (name = "pacing", description = "Keep one pace per host across a fleet."),
        (name = "files", description = "See and refresh what a site serves."),
        (name = "overrides", description = "Deny, allow or slow down by order of an operator."),
        (name = "history", description = "Prove what the rules were."),
        (name = "site owners", description = "Check and write robots.txt files."),
        (name = "crawlers", description = "Publish the keys with which crawlers sign their requests."),
        (name = "proxy", description = "Set up a client of the forward proxy."),
        (name = "operations", description = "Watch the service."),
    ),
    components(schemas(Problem, crate::model::totals::ReportBy, crate::service::history::Format))
)]
struct ApiDoc;

/// The document of every route.
pub fn openapi() -> &'static OpenApi {
    static DOCUMENT: LazyLock<OpenApi> = LazyLock::new(|| {
        let (_, mut document) =
            App::new().into_utoipa_app().openapi(ApiDoc::openapi()).configure(super::routes).split_for_parts();
        let mut bearer = Http::new(HttpAuthScheme::Bearer);
        bearer.description = Some("The secret of an API key. A service without keys needs none.".into());
        document.components.get_or_insert_default().add_security_scheme("key", SecurityScheme::Http(bearer));
        for (path, item) in &mut document.paths.paths {
            for operation in [&mut item.get, &mut item.post, &mut item.delete].into_iter().flatten() {
                add_errors(operation, access::is_public(path));
            }
        }
        open_schemas::open_answers(&mut document);
        document
    });
    &DOCUMENT
}

/// Adds the errors that routes have in common, and gives every error its body.
fn add_errors(operation: &mut Operation, is_public: bool) {
    let has_body = operation.request_body.is_some();
    let common = [
        ("400", has_body || operation.parameters.is_some(), "The request is malformed or past a limit."),
        ("401", !is_public, "The API key is missing or unknown."),
        ("403", true, "The key may not make this call, or the service has no keys and refuses the caller."),
        ("408", has_body, "The body took over 30 s to arrive."),
        ("413", has_body, "The body is over 16 MiB after decompression."),
        ("415", has_body, "The body is not `application/json`, plain or gzipped."),
        ("503", has_body, "Too many large requests or answers are in progress."),
    ];
    let responses = &mut operation.responses.responses;
    for (status, _, description) in common.into_iter().filter(|(_, applies, _)| *applies) {
        responses.entry(status.into()).or_insert_with(|| Response::new(description).into());
    }
    for (_, response) in responses.iter_mut().filter(|(status, _)| status.as_str() >= "400") {
        if let RefOr::T(response) = response {
            response
                .content
                .insert(problem::CONTENT_TYPE.into(), Content::new(Some(Ref::from_schema_name("Problem"))).into());
        }
    }
    operation.security = (!is_public).then(|| vec![SecurityRequirement::new("key", [""; 0])]);
}

/// Tells a wrong method from a wrong path.
pub(super) async fn no_route(request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let methods = route_table::methods_of(&request);
    Err(if methods.is_empty() {
        ApiError::NotFound("there is no such route; /docs lists them".into())
    } else if methods.contains(&request.method().as_str()) {
        bad_id()
    } else {
        ApiError::WrongMethod(methods.join(", "))
    })
}

pub(super) fn bad_id() -> ApiError {
    ApiError::NotFound("the id in the path must be a whole number".into())
}
