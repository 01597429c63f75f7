//! Lists of URLs as people save them.

use crate::shell::*;

const A: &str = "http://a.localhost/cart?ids=1,2;x";
const B: &str = "http://b.localhost/é";

async fn check(list: impl AsRef<[u8]>) -> Outcome {
    Shell::offline().pipe(list, "check --robots robots.txt").await
}

fn urls(outcome: &Outcome) -> Vec<&str> {
    outcome.out.lines().map(|line| line.split('\t').nth(1).unwrap()).collect()
}

#[tokio::test]
async fn every_way_to_save_a_list_gives_the_same_urls() {
    let forms = [
        "@A\n@B",
        "\u{feff}@A\r\n\r\n  @B\u{a0}\r\n",
        "@A\r@B\r",
        "# to do\n@A\n#http://c.localhost/\n@B\n",
        "```\n// to do\n@A\n@B\n```\n",
        "URL\n@A\n@B\n",
        "\"@A\"\n\"@B\"\n",
        "@A;;\n;;\n@B;;\n",
        "@A\tCart, full\n@B\t\n",
        "1,@A\n2,@B\n",
        "\"@A\",Cart\n\"@B\",Home\n",
        "url,title\n\"@A\",\"Cart, \"\"full\"\"\"\n@B,\"Best\" page\n",
        "sep=;\nPages of March;;\n\n#;Page URL;Title\n#1;\"@A\";\"two\nlines\"\n#2;@B;\n",
        "referrer_url\turl\nhttp://c.localhost/\t@A\n\t@B\n",
        "url,\n@A,\nurl,\n@B,\n",
        "{\"url\": \"@A\", \"depth\": 1}\n{\"URL\": \"@B\"}\n",
    ];
    let forms = forms.map(|form| form.replace("@A", A).replace("@B", B));
    for list in forms.iter().map(|form| form.clone().into_bytes()).chain([utf16(&forms[10]), gzip(&forms[0])]) {
        let outcome = check(&list).await;
        assert_eq!((urls(&outcome), outcome.err.as_str()), (vec![A, B], ""), "{}", String::from_utf8_lossy(&list));
    }
}

#[tokio::test]
async fn a_bad_line_is_reported_with_its_number_and_the_rest_are_answered() {
    let long = format!("{B}{}", "x".repeat(300_000));
    let cases: [(&str, &[u8], &str); 8] = [
        ("", b"a.localhost/page", "must be absolute"),
        ("", b"not a url", "must be absolute"),
        ("", b"http://a.localhost/caf\xe9", "not UTF-8"),
        ("", b"{\"url\": ", "JSON"),
        ("", long.as_bytes(), "64 KiB"),
        ("url,title", b"http://a.localhost/1,2,Title", "3 fields and the header 2"),
        ("url,title", b"http://a.localhost/,\"Title", "never closed"),
        ("url,title", b",page", "must be absolute"),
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
}

#[tokio::test]
async fn a_file_that_is_cut_or_of_another_format_is_refused() {
    check(b"PK\x03\x04\x14\0\0\0").await.says(2, "not a text file");
    check(format!("[\n\"{A}\"\n]")).await.says(2, "JSON array");
    let whole = gzip(format!("{A}\n{B}\n"));
    check(&whole[..whole.len() - 12]).await.says(2, "cannot read stdin");
}
