//! The HTTP interface. Handlers only translate; their doc comments are the public API text.

mod access;
mod access_log;
mod audits;
mod body;
mod changes;
mod checks;
mod console;
mod document;
mod fetches;
mod files;
mod input;
mod key_directory;
mod memory;
mod middleware;
mod open_schemas;
mod operations;
mod overrides;
mod owners;
mod paces;
mod pages;
mod paging;
mod parameters;
mod permit_history;
mod permits;
mod problem;
mod proxy;
mod reports;
mod request_metrics;
mod response_budget;
mod route_table;

use std::rc::Rc;
use std::sync::Arc;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceFactory, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::{self, HeaderValue};
use actix_web::web::{self, Bytes, Data};
use actix_web::{App, HttpResponse};
use prometheus_client::registry::Registry;
use serde::Serialize;
use utoipa_actix_web::AppExt;
use utoipa_actix_web::service_config::ServiceConfig;
use utoipa_swagger_ui::{Config, SwaggerUi};

pub use access::Access;
pub use access_log::ACCESS_LOG;
pub use checks::MAX_BATCH;
pub use document::openapi;
pub use memory::MemoryBudget;
pub use problem::Problem;
pub use proxy::ProxyLocation;

use super::connections::Connections;
use crate::server::proxy::ProxyContact;
use crate::service::Service;
use access_log::AccessLine;
use problem::ApiError;
use request_metrics::RequestMetrics;

/// What all HTTP workers share.
#[derive(Clone)]
pub struct Api {
    service: Data<Service>,
    access: Arc<Access>,
    proxy: Data<Option<ProxyContact>>,
    registry: Data<Registry>,
    memory: Data<MemoryBudget>,
    metrics: RequestMetrics,
    has_access_log: bool,
}

impl Api {
    pub fn new(
        service: Arc<Service>,
        access: Arc<Access>,
        proxy: Option<ProxyContact>,
        memory: MemoryBudget,
        mut registry: Registry,
        has_access_log: bool,
    ) -> Self {
        let metrics = RequestMetrics::new(&mut registry);
        Self {
            service: Data::from(service),
            access,
            proxy: Data::new(proxy),
            registry: Data::new(registry),
            memory: Data::new(memory),
            metrics,
            has_access_log,
        }
    }
}

/// Every route of the document. They are tried in this order, so the busiest come first.
fn routes(routes: &mut ServiceConfig<'_>) {
    routes.service(checks::check_url).service(checks::check_urls);
    routes.service(permits::take_permits).service(permits::release_permits);
    routes.service(checks::evaluate_urls).service(pages::read_page);
    routes.service(files::get_robots).service(files::get_raw_robots).service(files::refresh_robots);
    routes.service(paces::get_pace).service(paces::list_paces).service(paces::clear_pace);
    routes.service(overrides::create_override).service(overrides::create_overrides).service(overrides::list_overrides);
    routes.service(overrides::get_override).service(overrides::end_override);
    routes.service(fetches::list_fetches).service(fetches::get_fetch).service(fetches::get_fetch_body);
    routes.service(fetches::get_fetch_diff).service(fetches::export_fetches);
    routes.service(permit_history::list_permits).service(permit_history::export_permits).service(reports::get_report);
    routes.service(changes::list_changes).service(audits::audit_visits);
    routes.service(owners::lint_robots).service(owners::generate_robots).service(owners::list_agents);
    routes.service(key_directory::get_key_directory);
    routes.service(proxy::get_proxy).service(proxy::get_proxy_certificate);
    routes.service(operations::get_health).service(operations::get_readiness).service(operations::get_metrics);
    routes.service(operations::head_health).service(operations::head_readiness);
}

/// One worker's application.
pub fn app(
    api: &Api,
    connections: Connections,
) -> App<
    impl ServiceFactory<
        ServiceRequest,
        Config = (),
        Response = ServiceResponse<impl MessageBody + use<>>,
        Error = actix_web::Error,
        InitError = (),
    > + use<>,
> {
    let Api { service, access, proxy, registry, memory, metrics, has_access_log } = api.clone();
    let metrics = Rc::new(metrics.add_worker());
    let access_for_handlers = access.clone();
    let access_for_log = has_access_log.then(|| access.clone());
    let swagger = SwaggerUi::new("/docs/{_:.*}").config(Config::from("../openapi.json").validator_url("none"));
    App::new()
        .app_data(service.clone())
        .app_data(proxy)
        .app_data(registry)
        .app_data(memory)
        .app_data(web::PathConfig::default().error_handler(|_, _| document::bad_id().into()))
        .into_utoipa_app()
        .configure(routes)
        .into_app()
        .service(
            web::resource("/openapi.json")
                .route(web::get().to(async || json(openapi())))
                .default_service(web::to(document::no_route)),
        )
        .service(web::redirect("/docs", "docs/"))
        .service(swagger)
        .service(console::resource())
        .default_service(web::to(document::no_route))
        // The last one wraps all the others, and so runs first.
        .wrap_fn(middleware::limit_response)
        .wrap_fn(move |request, next| middleware::attach_key(&access_for_handlers, request, next))
        .wrap_fn(move |request, next| middleware::cached_fast_path(&service, request, next))
        .wrap_fn(move |request, next| middleware::check_access(&access, request, next))
        .wrap_fn(move |request, next| {
            let line = access_for_log.as_ref().map(|access| Box::new(AccessLine::new(access, &request)));
            middleware::observe(metrics.clone(), line, request, next)
        })
        .wrap_fn(move |request, next| middleware::close_if_crowded(&connections, request, next))
}

/// A 200 with a JSON body.
fn json(value: &impl Serialize) -> HttpResponse {
    json_response(to_json(value, 512))
}

fn to_json(value: &impl Serialize, expected_bytes: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(expected_bytes);
    serde_json::to_writer(&mut bytes, value).expect("replies are plain data");
    bytes
}

fn json_response(bytes: Vec<u8>) -> HttpResponse {
    const JSON: HeaderValue = HeaderValue::from_static("application/json");
    let mut response = HttpResponse::with_body(StatusCode::OK, Bytes::from(bytes).boxed());
    response.headers_mut().insert(header::CONTENT_TYPE, JSON);
    response
}
