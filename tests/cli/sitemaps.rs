//! Sitemaps as files, and fetched.

use std::time::Duration;

use crate::lists::{check, urls};
use crate::shell::*;
use crate::support::*;

const FIRST: &str = "http://a.localhost/cart";
const LAST: &str = "http://a.localhost/z";

fn urlset(urls: &[&str]) -> String {
    let entries: String = urls.iter().map(|url| format!("<url><loc>{url}</loc></url>\n")).collect();
    format!(
        "<?xml version=\"1.0\"?>\n<urlset xmlns=\"http://www.sitemaps.org/schemas/sitemap/0.9\">\n{entries}</urlset>"
    )
}

fn index(urls: &[&str]) -> String {
    urlset(urls).replace("urlset", "sitemapindex").replace("url>", "sitemap>")
}

/// A sitemap with this markup between two sound entries.
fn around(middle: &str) -> String {
    urlset(&[FIRST, "@", LAST]).replace("<url><loc>@</loc></url>", middle)
}

#[tokio::test]
async fn whatever_surrounds_or_wraps_the_entries_loses_none() {
    let sound = urlset(&[FIRST, LAST]);
    let texts = [
        format!("\u{feff}\n\n  {sound}"),
        format!("<br />\n<b>Warning</b>: it's line 3<br />{sound}"),
        format!("Warning: fopen(/var/www/a.txt)\nNotice: x {sound}"),
        format!("{sound}<script>if (a<b) alert('x)</script>"),
        format!("<html><body>{sound}</body></html>"),
        sound.replace("<urlset", "<!DOCTYPE urlset>\n<urlset"),
        sound.replace("<url", "<sm:url").replace("</url", "</sm:url").replace("loc>", "sm:loc>"),
        sound.replace("loc>", "LOC>"),
        sound.replace("</url>", ""),
        sound.replace("<loc>", "<lastmod>2025<loc>"),
        sound.replace('\n', "").replace("</url><url>", &format!("</url>{}<url>", " ".repeat(2 << 20))),
        urlset(&[FIRST]) + &urlset(&[LAST]),
        around("<!-- <url><loc>http://a.localhost/old</loc></url> -->"),
        sound.replace("<loc>", "<image:image><image:loc>http://i.localhost/</image:loc></image:image><loc>"),
        sound.replace("</loc>", "</loc><image xmlns=\"i\"><loc>http://i.localhost/</loc></image>"),
        format!(
            "<rss><channel><link>http://a.localhost/</link><image><url>http://i.localhost/</url></image>\
             <item><guid>http://a.localhost/?p=1</guid><link>{FIRST}</link></item><item><guid>{LAST}</guid></item>\
             </channel></rss>"
        ),
        format!(
            "<feed><link href=\"http://a.localhost/\"/><entry><link rel=\"edit\" href=\"http://e.localhost/\"/>\
             <link href=\"{FIRST}\"/></entry><entry><link rel=\"alternate\" href=\"{LAST}\"/></entry></feed>"
        ),
    ];
    let latin_caption =
        sound.replace("</loc>", "</loc><title>@</title>").bytes().map(|b| if b == b'@' { 0xE9 } else { b }).collect();
    let bytes =
        [gzip(&sound), gzip(gzip(&sound)), utf16(&sound.replace("?>", " encoding=\"UTF-16\"?>")), latin_caption];
    for sitemap in texts.map(String::into_bytes).into_iter().chain(bytes) {
        let outcome = check(&sitemap).await;
        let start = String::from_utf8_lossy(&sitemap[..sitemap.len().min(400)]);
        assert_eq!((urls(&outcome), outcome.err.as_str()), (vec![FIRST, LAST], ""), "{start}");
    }
}

#[tokio::test]
async fn a_url_is_read_as_its_author_meant_it() {
    for (written, meant) in [
        ("http://a.localhost/?a=1&amp;b=&#50;&#x33;", "http://a.localhost/?a=1&b=23"),
        ("http://a.localhost/?a=1&b=2&c", "http://a.localhost/?a=1&b=2&c"),
        ("http://a.localhost/?a=1&b=2;c&copy;", "http://a.localhost/?a=1&b=2;c&copy;"),
        ("\n <![CDATA[http://a.localhost/?a&amp;b]]>\u{a0}", "http://a.localhost/?a&amp;b"),
        ("http://a.localhost/<!-- -->a.pdf&nbsp;\x01", "http://a.localhost/a.pdf"),
    ] {
        assert_eq!(urls(&check(urlset(&[FIRST, written, LAST])).await), [FIRST, meant, LAST]);
    }
    let latin =
        b"<?xml version='1.0' encoding='ISO-8859-1'?><urlset><url><loc>http://a.localhost/\xE9</loc></url></urlset>";
    assert_eq!(urls(&check(latin).await), ["http://a.localhost/é"]);
}

#[tokio::test]
async fn an_entry_that_cannot_be_read_is_reported_and_no_url_is_invented() {
    for (entry, cause) in [
        ("<url><loc>/relative</loc></url>", "must be absolute"),
        ("<url><loc> </loc></url>", "has no URL"),
        ("<url><image:loc>http://i.localhost/</image:loc></url>", "has no URL"),
        ("<url><loc>http://a.localhost/<b>Warning</b>x</loc></url>", "markup"),
        ("<url><loc>http://a.localhost/</url>", "markup"),
        (&format!("<url><loc>http://a.localhost/{}</loc></url>", "x".repeat(70_000)), "16 KiB"),
    ] {
        assert_eq!(urls(check(around(entry)).await.says(2, "stdin, entry 2: ").says(2, cause)), [FIRST, LAST]);
    }
    let whole = urlset(&[FIRST, LAST]);
    for cut_at in [whole.rfind("/z").unwrap(), whole.rfind("oc>").unwrap()] {
        assert_eq!(urls(check(&whole[..cut_at]).await.says(2, "entry 2: ")), [FIRST]);
    }
    let hiding = whole.replace("</loc>", "</loc><title>a <b it's</title>");
    assert_eq!(urls(check(hiding).await.says(2, "hides the entries")), [FIRST]);
    check("<!DOCTYPE html><a href=\"http://a.localhost/\">x</a>").await.says(2, "not a sitemap");
    assert_eq!(urls(check(around(&"x".repeat(9 << 20))).await.says(2, "8 MiB")), [FIRST]);
}

/// A site whose `/index.xml` leads to three pages, by way of gzip, a redirect, a text sitemap and itself.
fn site_with_index(robots_txt: &str) -> Site {
    let site = Site::new(robots_txt);
    let children = ["/a.xml.gz", "/index.xml", "/a.xml.gz", "/old.xml", "/again.xml"].map(|path| site.url(path));
    site.serve_at("/index.xml", Reply::ok(index(&children.each_ref().map(String::as_str))));
    site.serve_at("/a.xml.gz", Reply::ok(gzip(urlset(&[&site.url("/cart"), "/relative"]))));
    site.serve_at("/old.xml", Reply::redirect("/b.txt")).serve_at("/b.txt", Reply::ok(site.url("/a,b")));
    site.serve_at("/again.xml", Reply::redirect("/a.xml.gz"));
    site
}

async fn assert_walks_politely(shell: &Shell, command: &str, site: &Site) {
    let outcome = shell.run(&format!("{command} --sitemap {}", site.url("/index.xml"))).await;
    assert_eq!((outcome.code, outcome.err.as_str()), (1, ""));
    assert_eq!(urls(&outcome), ["/cart", "/relative", "/a,b"].map(|path| site.url(path)));
    let mut requests = site.requests();
    requests.retain(|request| request.path != "/robots.txt");
    assert_eq!(requests.len(), 5);
    assert!(requests.windows(2).all(|pair| pair[1].at - pair[0].at >= Duration::from_millis(100)));

    site.serve_at("/cart/s.xml", Reply::ok(urlset(&[FIRST]))).serve_at("/to.xml", Reply::redirect("/cart/s.xml"));
    shell.run(&format!("{command} --sitemap {}", site.url("/to.xml"))).await.says(2, "Disallow: /cart");
    assert!(site.requests().iter().all(|request| request.path != "/cart/s.xml"));
    shell.run(&format!("{command} --sitemap {}", site.url("/none.xml"))).await.says(2, "answers 404");
}

const PACED: &str = "User-agent: *\nCrawl-delay: 0.1\nDisallow: /cart\n";

#[tokio::test]
async fn an_index_is_walked_once_by_the_rules_and_pace_of_a_file() {
    let shell = Shell::offline();
    shell.write("robots.txt", PACED);
    assert_walks_politely(&shell, "check --robots robots.txt", &site_with_index(PACED)).await;
}

#[tokio::test]
async fn an_index_is_walked_with_permits_from_the_service() {
    let (site, service) = (site_with_index(PACED), Service::start(&[]).await);
    let shell = Shell::at(&service.url);
    assert_walks_politely(&shell, "check", &site).await;

    site.serve_at("/busy.xml", Reply::new(429, "").header("Retry-After", "3600"));
    shell.run(&format!("check --sitemap {}", site.url("/busy.xml"))).await.says(2, "answers 429");
    let hits = site.hits();
    shell.run(&format!("check --sitemap {}", site.url("/index.xml"))).await.says(2, "paced");
    assert_eq!(site.hits(), hits);
}

#[tokio::test]
async fn the_children_of_an_index_reach_no_private_address_that_the_user_did_not_name() {
    let (shell, site, other) = (Shell::offline(), Site::new(""), Site::at("127.0.0.2", None));
    shell.write("robots.txt", PACED);
    other.serve_at("/s.xml", Reply::ok(urlset(&[LAST])));
    let to_other = index(&[&format!("http://127.0.0.2:{}/s.xml", other.port)]);
    site.serve_at("/index.xml", Reply::ok(&to_other));
    let fetched = format!("check --robots robots.txt --sitemap {}", site.url("/index.xml"));
    shell.run(&fetched).await.says(2, "not a public address");
    shell.pipe(&to_other, "check --robots robots.txt").await.says(2, "not a public address");
    assert_eq!(other.hits(), 0);

    let shell = shell.with("ROBOTSD_ALLOW_NETWORKS", "127.0.0.2");
    assert_eq!(urls(&shell.pipe(&to_other, "check --robots robots.txt").await), [LAST]);
}

#[tokio::test]
async fn the_url_of_a_sitemap_as_an_argument_is_judged_and_not_fetched() {
    let site = site_with_index("");
    let url = site.url("/index.xml");
    assert_eq!(urls(&Shell::offline().run(&format!("check --robots robots.txt {url}")).await), [&url]);
    assert_eq!(site.hits(), 0);
}
