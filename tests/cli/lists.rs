//! Lists of URLs as people save them.

use crate::shell::*;

const A: &str = "http://a.localhost/cart?ids=1,2;x";
const B: &str = "http://b.localhost/é";

pub async fn check(list: impl AsRef<[u8]>) -> Outcome {
    Shell::offline().pipe(list, "check --robots robots.txt").await
}

pub fn urls(outcome: &Outcome) -> Vec<&str> {
    outcome.out.lines().map(|line| line.split('\t').nth(1).unwrap()).collect()
}

/// A form of a list, with its two URLs filled in.
fn filled(form: &str) -> String {
    form.replace("@A", A).replace("@B", B)
}

#[tokio::test]
async fn every_way_to_save_a_list_gives_the_same_urls() {
    let forms = [
        "@A\n@B",
        "\u{feff}@A\r\n\r\n  @B\u{a0}\r\n",
        "@A\r@B\r",
        "# to do\n@A\n#http://c.localhost/\n@B\n",
        "```\n// to do\n@A\n@B\n```\n",
        "URL\n@A\nURL\n@B\n",
        "Páginas principales\n@A\n@B\n",
        "Top pages, by clicks\n\n@A\n@B\n",
        "\"@A\"\n\"@B\"\n",
        "@A\tCart, full\n@B\t\n",
        "1,\"@A\"\n2,@B\n",
        "\"@A\",Cart;full\n\"@B\",Home\n",
        "url,title\n\"@A\",\"Cart, \"\"full\"\"\"\n@B,\"Best\" page\n",
        "title,url\n\"two\n\nlines\",\"@A\"\nHome, \"@B\"\n",
        "sep=;\nPages of March;;\n\n#;Page URL;Title\n#1;\"@A\";\"two\nlines\"\n#2;@B;\n",
        "referrer_url\turl\nhttp://c.localhost/\t@A\n\t@B\n",
        "url,\n@A,\nurl,\n@B,\n",
        "url|title\n@A|Cart|\n@B|Home|\n",
        "Address,Website\n12 Main St.,\"@A\"\n1 Side Rd.,@B\n",
        "Redirect URL,Address\nhttp://c.localhost/,\"@A\"\n,@B\n",
        "{\"url\": \"@A\", \"depth\": 1}\n{\"URL\": \"@B\"}\n",
        "{\"enlace\": \"@A\"}\n{\"enlace\": \"@B\", \"desde\": \"http://c.localhost/\"}\n",
    ];
    let forms = forms.map(filled);
    let packed = [utf16(&forms[14]), gzip(&forms[0]), gzip(gzip(&forms[0])), zstd(&forms[0])];
    for list in forms.iter().map(|form| form.clone().into_bytes()).chain(packed) {
        let outcome = check(&list).await;
        assert_eq!((urls(&outcome), outcome.err.as_str()), (vec![A, B], ""), "{}", String::from_utf8_lossy(&list));
    }
}

#[tokio::test]
async fn the_url_column_is_known_by_its_values_in_any_language() {
    for list in [
        "Die häufigsten Seiten,Klicks,CTR\n@1,5,5%\n@2,7,1%\n",
        "Rang;Seite;Pos., im Mittel\n1;@1;3,2\n2;@2;4,1\n",
        "上位のページ,クリック数\n@1,5\n@2,7\n",
        "Informe de marzo\nPropiedad,Web\n\nClics/día,Página,Título\n5,@1,Uno\n7,@2,Dos\n",
    ] {
        let outcome = check(list.replace("@1", "http://a.localhost/1").replace("@2", B)).await;
        assert_eq!((urls(&outcome), outcome.err.as_str()), (vec!["http://a.localhost/1", B], ""), "{list}");
    }
}

#[tokio::test]
async fn a_list_that_could_be_read_two_ways_names_the_option_that_decides() {
    let shell = Shell::offline();
    let run = async |list: &str, option: &str| shell.pipe(list, &format!("check --robots robots.txt{option}")).await;
    for rest in [",5,100", ";short", ";", "|x", " 200"] {
        let lines = [format!("http://a.localhost/1{rest}"), format!("http://a.localhost/2{rest}")];
        let list = lines.join("\n");
        assert_eq!(run(&list, "").await.says(2, "--format lines").says(2, "--format table").out, "");
        assert_eq!(urls(&run(&list, " --format lines").await), lines);
        assert_eq!(urls(&run(&list, " --format table").await), ["http://a.localhost/1", "http://a.localhost/2"]);
    }
    let first_ends_in_separator = ["http://a.localhost/a;", B];
    assert_eq!(urls(&check(first_ends_in_separator.join("\n")).await), first_ends_in_separator);

    let links = format!("Quelle,Ziel\nhttp://a.localhost/,{B}\n");
    assert_eq!(run(&links, "").await.says(2, "--column url=\"Quelle\"").out, "");
    for option in [" --column ziel", " --column 2", " --column url=Ziel"] {
        assert_eq!(urls(&run(&links, option).await), [B]);
    }
    run(&links, " --column Anker").await.says(2, "no column `Anker`");
}

#[tokio::test]
async fn the_logs_and_indexes_of_crawlers_give_the_pages_and_nothing_else() {
    let logs = [
        "2025-03-03T09:00:00.100Z     1         60 dns:a.localhost P @A text/dns #001 - - - -\n\
         2025-03-03T09:00:00.250Z   200        512 @A L http://c.localhost/ text/html #001 - - - -\n\
         2025-03-03T09:00:01.250Z   404          - @B LL @A text/html #002 - - - 3t\n",
        "2025-03-03 09:00:00 [scrapy.utils.log] INFO: Scrapy started\n{'BOT_NAME': 'owl',\n 'HOME': 'http://c.localhost/'}\n\
         2025-03-03 09:00:01 [scrapy.downloadermiddlewares.redirect] DEBUG: Redirecting (301) to <GET @B> from <GET @A>\n\
         2025-03-03 09:00:02 [scrapy.core.engine] DEBUG: Crawled (200) <GET @B> (referer: http://c.localhost/)\n\
         2025-03-03 09:00:02 [scrapy.core.scraper] DEBUG: Scraped from <200 @B>\n{\"url\": \"@B\"}\n",
        " CDX N b a m s k r M S V g\nlocalhost,a)/cart 20250303090000 @A text/html 302 X http://c.localhost/ - 1 0 a.warc\n\
         dns:b.localhost 20250303090000 dns:b.localhost text/dns - X - - 1 0 a.warc\n\
         localhost,b)/ 20250303090001 @B text/html 200 X - - 1 0 a.warc\n",
        "localhost,a)/cart 20250303090000 {\"url\": \"@A\"}\nlocalhost,b)/ 20250303090001123 {\"mime\": \"a b\", \"url\": \"@B\"}\n",
        "{\"format\":\"json-pages-1.0\",\"id\":\"pages\"}\n{\"id\":\"1\",\"url\":\"@A\",\"favIconUrl\":\"http://c.localhost/i\"}\n\
         {\"id\":\"2\",\"url\":\"@B\",\"text\":\"@T\"}\n",
    ];
    for log in logs {
        let outcome = check(filled(log).replace("@T", &"word ".repeat(50_000))).await;
        assert_eq!((urls(&outcome), outcome.err.as_str()), (vec![A, B], ""), "{log}");
    }
}

#[tokio::test]
async fn a_bad_line_is_reported_with_its_number_and_the_rest_are_answered() {
    let long = format!("{B}{}", "x".repeat(3 << 20));
    let cases: [(&str, &[u8], &str); 9] = [
        ("", b"a.localhost/page", "must be absolute"),
        ("", b"not a url", "must be absolute"),
        ("", b"http://a.localhost/caf\xe9", "not UTF-8"),
        ("", b"http://a.localhost/a.pdf # the report", "holds a blank"),
        ("", long.as_bytes(), "1 MiB"),
        ("url,title", b"http://a.localhost/1,2,Title", "3 fields and the table 2"),
        ("url,title", b"http://a.localhost/1,2,", "3 fields and the table 2"),
        ("url,title", b"http://a.localhost/,\"Title", "never closed"),
        ("url,title", b",page", "has no url"),
    ];
    for (header, line, cause) in cases {
        let outcome =
            check([format!("{header}\r\n\"{A}\"\r\n").as_bytes(), line, format!("\r\n\"{B}\"").as_bytes()].concat())
                .await;
        assert_eq!(urls(outcome.says(2, "stdin:3: ").says(2, cause)), [A, B]);
    }
    for top in ["a.localhost", "/private/link"] {
        assert_eq!(urls(check(format!("{top}\n{B}")).await.says(2, "stdin:1: ")), [B]);
    }
    assert_eq!(urls(check(filled("1,@A\n2,@B\n")).await.says(2, "stdin:1: the line has 3 fields")), [B]);
    let without_url = filled("{\"url\": \"@B\"}\n{\"referrer\": \"@A\"}");
    assert_eq!(urls(check(without_url).await.says(2, "stdin:2: the object has no \"url\"")), [B]);
}

#[tokio::test]
async fn a_file_that_is_cut_or_of_another_format_is_refused() {
    check(b"\xD0\xCF\x11\xE0\0\0\0").await.says(2, "not a text file");
    check(b"PK\x03\x04\x14\0\0\0").await.says(2, "workbook");
    check(b"\xFD7zXZ\0").await.says(2, "compressed with xz; pipe it through `xz -dc`");
    check(format!("[\n\"{A}\"\n]")).await.says(2, "JSON array");
    let whole = gzip(format!("{B}\n{A}\n"));
    check(&whole[..whole.len() - 12]).await.says(2, "cannot read stdin");
}
