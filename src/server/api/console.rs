//! The web console: the files of `console/`, which hold no data and call the API like any other client.

use std::collections::HashMap;
use std::sync::LazyLock;

use actix_web::http::Method;
use actix_web::http::header::{self, EntityTag};
use actix_web::{HttpRequest, HttpResponse, Resource, web};

use super::{ApiError, document, input};
use crate::base::digest::Digest;

/// Only the service's own files run, and no string can become markup or script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

struct File {
    media_type: &'static str,
    text: &'static str,
    tag: EntityTag,
}

impl File {
    fn new(media_type: &'static str, text: &'static str) -> Self {
        Self { media_type, text, tag: EntityTag::new_strong(Digest::of(text.as_bytes()).to_hex()) }
    }
}

macro_rules! embed {
    ($($media_type:literal: [$($name:literal),+ $(,)?]),+ $(,)?) => {
        [$($((concat!("/console/", $name), File::new($media_type, include_str!(concat!("../../../console/", $name))))),+),+]
    };
}

static FILES: LazyLock<HashMap<&str, File>> = LazyLock::new(|| {
    let mut files = HashMap::from(embed! {
        "image/svg+xml": ["icon.svg"],
        "text/css; charset=utf-8": ["base.css", "views.css"],
        "text/javascript; charset=utf-8": [
            "main.js",
            "core/address.js", "core/api.js", "core/dom.js", "core/failure.js", "core/forms.js", "core/key.js",
            "core/links.js", "core/list.js", "core/panel.js", "core/view.js", "core/words.js",
            "parts/bars.js", "parts/crawler.js", "parts/decision.js", "parts/draft.js", "parts/editor.js",
            "parts/evidence.js", "parts/files.js", "parts/findings.js", "parts/listing.js", "parts/override-form.js",
            "parts/pace-row.js", "parts/permit-row.js", "parts/picker.js", "parts/record-row.js", "parts/records.js",
            "parts/totals.js", "parts/trials.js", "parts/verdict-history.js",
            "views/audit.js", "views/charts.js", "views/edit.js", "views/fleet.js", "views/generate.js",
            "views/overrides.js", "views/report.js", "views/test.js", "views/timeline.js",
        ],
    });
    files.insert("/", File::new("text/html; charset=utf-8", include_str!("../../../console/index.html")));
    files
});

pub(super) fn resource() -> Resource {
    web::resource(["/", "/console/{_:.*}"]).to(serve)
}

async fn serve(request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let Some(file) = FILES.get(request.path()) else { return document::no_route(request).await };
    if !matches!(*request.method(), Method::GET | Method::HEAD) {
        return Err(ApiError::WrongMethod("GET, HEAD".into()));
    }
    let is_held = input::etag_matches(&request, &file.tag);
    let mut response = if is_held { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    // The names carry no version, so browsers must revalidate, or an upgrade would mix old modules with new.
    response
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        .insert_header(header::ETag(file.tag.clone()))
        .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header((header::X_FRAME_OPTIONS, "DENY"))
        .insert_header((header::REFERRER_POLICY, "no-referrer"));
    Ok(if is_held { response.finish() } else { response.content_type(file.media_type).body(file.text) })
}
