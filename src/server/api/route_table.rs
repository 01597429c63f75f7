//! The routes of the API document, for the code that runs before the router or after it has found nothing.

use std::sync::LazyLock;

use actix_web::HttpRequest;
use actix_web::dev::ResourceDef;
use actix_web::http::Method;

use super::document;

struct Route {
    method: Method,
    pattern: ResourceDef,
    /// Such as `GET /v1/fetches/{id}`.
    name: String,
}

/// In the document's order, so the single check comes first and is found by one comparison.
static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    let mut routes = Vec::new();
    for (path, item) in &document::openapi().paths.paths {
        let operations = [
            (Method::GET, &item.get),
            (Method::HEAD, &item.head),
            (Method::POST, &item.post),
            (Method::DELETE, &item.delete),
        ];
        for (method, _) in operations.into_iter().filter(|(_, operation)| operation.is_some()) {
            routes.push(Route { name: format!("{method} {path}"), method, pattern: ResourceDef::new(path) });
        }
    }
    routes
});

/// A place in the table. The one past its end stands for all other requests, such as those for the console's files.
#[derive(Clone, Copy)]
pub(super) struct RouteId(usize);

impl RouteId {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..=ROUTES.len()).map(Self)
    }

    #[inline]
    pub fn of(request: &HttpRequest) -> Self {
        let path = routed_path(request);
        let is_match = |route: &Route| route.method == request.method() && route.pattern.is_match(path);
        Self(ROUTES.iter().position(is_match).unwrap_or(ROUTES.len()))
    }

    pub fn index(self) -> usize {
        self.0
    }

    /// It holds nothing that the caller wrote.
    pub fn name(self) -> &'static str {
        ROUTES.get(self.0).map_or("other", |route| &route.name)
    }
}

/// The path as the router sees it, with needless percent escapes undone.
#[inline]
pub(super) fn routed_path(request: &HttpRequest) -> &str {
    request.match_info().as_str()
}

/// The methods that the request's path takes.
pub(super) fn methods_of(request: &HttpRequest) -> Vec<&'static str> {
    // `/v1/overrides/bulk` also matches `/v1/overrides/{id}`, so only the first pattern counts.
    let Some(first) = ROUTES.iter().find(|route| route.pattern.is_match(routed_path(request))) else {
        return Vec::new();
    };
    ROUTES.iter().filter(|route| route.pattern == first.pattern).map(|route| route.method.as_str()).collect()
}
