//! Which tags are part of the document. `@` stands for a `noindex` meta tag.

use proptest::prelude::*;
use scraper::{Html, Selector};

use crate::{html, seeded};

fn expand(markup: &str) -> String {
    markup.replace('@', "<meta name=robots content=noindex>")
}

fn counts(markup: &str) -> bool {
    !html(&expand(markup)).index
}

fn is_in_dom(markup: &str) -> bool {
    let document = Html::parse_document(&expand(markup));
    let selector = Selector::parse("meta[name=robots][content=noindex]").unwrap();
    document.select(&selector).any(|meta| meta.ancestors().all(|node| !node.value().is_fragment()))
}

#[test]
fn a_tag_counts_anywhere_in_the_document() {
    for markup in [
        "\u{feff}<!DOCTYPE html>\r\n<head>@",
        "<body><table><tr><td>text@",
        "</body></html>@",
        "<!-->@",
        "<!-- a --!>@",
        "<?xml version='1.0'?>@",
        "<![CDATA[ a > @ ]]>",
        "<script>if (a <b) {}</SCRIPT >@",
        "<title>a <!-- b</title>@",
        "<template><template></template></template>@",
        "<template><svg></template>@",
        "<svg>@",
        "<svg><title/><style/><script/></svg>@",
        "<svg><path/></path><style/></svg>@",
        "<svg><template></svg>@",
        "<svg><title>@</title></svg>",
        "<math><style>@",
        "<svg><svg></svg><title/></svg>@",
        "<svg><desc><p>a</p></desc><title/></svg>@",
        "<math><mtext><b>a</b></mtext><style/></math>@",
        "<svg><foreignObject><p>a</p></foreignObject><title/></svg>@",
    ] {
        assert!(counts(markup) && is_in_dom(markup), "{markup}");
    }
}

#[test]
fn a_tag_does_not_count_where_a_browser_sees_text_or_a_template() {
    for markup in [
        "<!-- @ -->",
        "<!--[if IE]>@<![endif]-->",
        "<!-- never closed @",
        "<script>'</scripts>@'</script>",
        "<script><!-- <script></script> @ --></script>",
        "<script src=a.js />@",
        "<STYLE>@</STYLE>",
        "<title>@</title>",
        "<textarea>@</textarea>",
        "<iframe>@</iframe><xmp>@</xmp><noembed>@</noembed><noframes>@</noframes>",
        "<plaintext></plaintext>@",
        "<a title='@'>",
        "<template><template></template>@</template>",
        "<div><template></div>@",
        "<svg><![CDATA[ a > @ ]]></svg>",
        "<svg/><script>@</script>",
        "<svg></svg><script>@</script>",
        "<svg><p><script>@</script>",
        "<button><svg><g></button><script>@</script>",
        "<svg><foreignObject><div><textarea>@</textarea></div></foreignObject></svg>",
        "</meta name=robots content=noindex>",
        "<meta name=robots content=noindex",
        "<metadata name=robots content=noindex>",
    ] {
        assert!(!counts(markup) && !is_in_dom(markup), "{markup}");
    }
}

#[test]
fn noscript_is_read_as_by_a_client_that_runs_no_scripts() {
    assert!(counts("<head><noscript>@</noscript>"));
}

#[test]
fn attributes_are_read_as_a_browser_reads_them() {
    for (markup, expected) in [
        ("<MeTa\r\nCONTENT = noindex\tNaMe = robots />", true),
        ("<meta/name=\"robots\"/content=\"noindex\">", true),
        ("<meta name='r&#111;bots' content='nofollow&comma;no&#x69;ndex'>", true),
        ("<meta name=robots content=noindex content=all name=other>", true),
        ("<meta name=robots content=all content=noindex>", false),
        ("<meta name name=robots content=noindex>", false),
        ("<meta name=robots><meta content=noindex>", false),
        ("<meta data-name=robots content=noindex>", false),
        ("<meta name=description content=noindex>", false),
    ] {
        assert_eq!(counts(markup), expected, "{markup}");
    }
}

#[test]
fn markup_that_covers_part_of_a_page_restricts_nothing() {
    assert_eq!(html("<div data-nosnippet><a rel='nofollow ugc' href=/a>link</a></div>"), html(""));
}

#[rustfmt::skip]
const PIECES: [&str; 31] = [
    "@", "@", "@", "<!--", "-->", "<script>", "</script>", "<style>", "</style>", "<style/>", "<title>", "</title>",
    "<textarea>", "</textarea>", "<template>", "</template>", "<![CDATA[ >", "]]>", "<p>", "<br>", "<a b='", "'>", "<",
    ">", "&", "<?a", "text", "<svg/>",
    "<i><svg><svg><title>a</title></svg><style/><![CDATA[ a ]]></svg>",
    "<i><svg><foreignObject><p>a</p></foreignObject></svg>",
    "<i><math><mi>x</mi></math>",
];

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn tag_soup_is_read_as_html5ever_builds_it(pieces in prop::collection::vec(prop::sample::select(&PIECES), 0..12)) {
        let markup = pieces.concat();
        prop_assert_eq!(counts(&markup), is_in_dom(&markup), "{}", markup);
    }
}
